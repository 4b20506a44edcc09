"""The classic: how many standard deviations a point is from the recent mean."""

import math

import numpy as np

from detectors.arrays import Floats, kernel
from detectors.checks import whole_number
from detectors.series._contract import SeriesDetector
from detectors.series._episodes import HELD, SETTLED, Policy, follow_episode
from detectors.series._statistics import least_noise, student_reach, student_surprise
from detectors.series._table import Record, Records, inner, record

_MOMENTS = record(mean="f8", variance="f8", seen="i8")
_MODEL = record(normal=_MOMENTS, anomalous=_MOMENTS, last="f8", flatness="f8", seen="i8")
_WARM_UP = SeriesDetector.warm_up


@inner
def _add(moments: Record, value: float, window: int) -> None:
    moments.seen += 1
    gain, error = max(1 / moments.seen, 2 / (window + 1)), value - moments.mean
    moments.mean += gain * error
    moments.variance = (1 - gain) * (moments.variance + gain * error * error)


@inner
def _reach(limit: float, freedom: float, last: Floats) -> float:
    """It costs more than all the rest, and seldom differs from the `last` point's."""
    limit = np.rint(limit * 1000) / 1000
    if limit != last[0] or freedom != last[1]:
        last[0], last[1], last[2] = limit, freedom, student_reach(limit, freedom)
    return last[2]


@inner
def _score(
    model: Record, point: Record, value: float, window: int, last: Floats, verdict: Record
) -> None:
    normal = model.normal
    freedom = max(min(normal.seen, window) - 1.0, 2.0)
    spread = math.sqrt(normal.variance * (1 + 2 / freedom))
    spread = max(spread, least_noise(normal.mean, point.grain, model.flatness))
    reach = spread * _reach(point.limit, freedom, last)
    verdict.expected, verdict.change = normal.mean, value - normal.mean
    verdict.low, verdict.high = normal.mean - reach, normal.mean + reach
    verdict.surprise = student_surprise(verdict.change / spread, freedom)


@kernel
def _follow(
    models: Records,
    episodes: Records,
    points: Records,
    values: Floats,
    window: int,
    policy: Policy,
    verdicts: Records,
) -> None:
    last = np.zeros(3)
    for row in range(len(points)):
        point, verdict, value = points[row], verdicts[row], values[row, 0]
        model, episode = models[point.slot], episodes[point.slot]
        if model.seen >= _WARM_UP:
            _score(model, point, value, window, last, verdict)
        status = follow_episode(episode, point, verdict, verdict.change, point.time, policy)
        if status == HELD:
            if episode.points == 1:
                model.anomalous.seen = 0
            _add(model.anomalous, value, window)
        elif status == SETTLED:
            _add(model.anomalous, value, window)
            model.normal.mean = model.anomalous.mean
            model.normal.variance = max(model.normal.variance, model.anomalous.variance)
        elif not point.frozen:
            _add(model.normal, value, window)
            if model.seen:
                model.flatness += ((value == model.last) - model.flatness) / min(model.seen, window)
            model.seen, model.last = model.seen + 1, value


class MovingZScore(SeriesDetector):
    """Student's t against an exponentially weighted mean and variance of about `window` points.

    It assumes independent, roughly normal noise around a steady level. It knows no cycles, and
    heavy tails make it alert more often than asked. 100 bytes a series.

    >>> noise = np.random.default_rng(0).normal(50, 1, 300)
    >>> (MovingZScore().fit(noise).decision_function([50.5, 58.0]) > 6).tolist()
    [False, True]
    """

    def __init__(self, window: int = 200, contamination: float = 0.01) -> None:
        self.window = window
        self.contamination = contamination

    def _model(self, fields: int) -> np.dtype:
        whole_number("window", self.window, 5, 10**9)
        return _MODEL

    def _follow(self, points: Records, values: Floats, policy: Policy, verdicts: Records) -> None:
        models, episodes = self._models.rows, self._episodes.rows
        _follow(models, episodes, points, values, self.window, policy, verdicts)
