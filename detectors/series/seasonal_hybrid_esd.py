"""STL, and the seasonal hybrid ESD test on what it leaves."""

import math

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.checks import whole_number
from detectors.series._contract import SeriesDetector
from detectors.series._episodes import DAY, HELD, SETTLED, Policy, follow_episode
from detectors.series._statistics import least_noise, ranked, student_reach, student_surprise
from detectors.series._stl import decompose
from detectors.series._table import Record, Records, inner, record

_LONGEST_PERIOD = 1_440
_FEWEST = SeriesDetector.warm_up
_FIRST_GAPS = 5
_MAD = 1.4826


def esd_outliers(residuals: Floats, alpha: float, most: int) -> Ints:
    """Rosner's generalised ESD test, with the median and MAD for the mean and deviation."""
    order = np.argsort(residuals)
    ranked, low, high = residuals[order], 0, len(residuals)
    removed, found = [], 0
    for _ in range(most):
        rest, count = ranked[low:high], high - low
        median = rest[count // 2]
        spread = _MAD * np.median(np.abs(rest - median))
        lowest = median - rest[0] > rest[-1] - median
        removed.append(order[low if lowest else high - 1])
        low, high = low + lowest, high - (not lowest)
        t = student_reach(math.log10(count / alpha), count - 2.0)
        critical = (count - 1) * t / math.sqrt((count - 2 + t * t) * count)
        if abs(rest[0 if lowest else -1] - median) > critical * spread > 0:
            found = len(removed)
        elif len(removed) > found + 3:
            break  # Medians are not masked by the outliers still left, so none will follow.
    return np.array(removed[:found], np.int64)


@inner
def _position(model: Record, local: int) -> int:
    """Points are placed by their time, so that a missing one does not shift the season."""
    return int((local - model.start + model.step // 2) // model.step)


@inner
def _find_step(model: Record, local: int, period: int) -> None:
    """The median of the first gaps, evened out to fit a day if it nearly does."""
    if model.seen and local <= model.start:
        return
    model.values[model.seen], model.start = local - model.start, local
    model.seen += 1
    if model.seen > _FIRST_GAPS:
        gap = ranked(model.values[1 : _FIRST_GAPS + 1], _FIRST_GAPS // 2)
        per_day = max(round(DAY / gap), 1)
        model.step = DAY // per_day if abs(per_day * gap / DAY - 1) < 0.05 else int(gap)
        model.period = period or min(per_day if per_day > 1 else 7, _LONGEST_PERIOD)
        model.due, model.seen, model.values[0] = max(2 * model.period, _FEWEST), 0, np.nan


@inner
def _keep(model: Record, position: int, value: float, length: int) -> None:
    for skipped in range(model.position + 1, min(position, model.position + 1 + length)):
        model.values[skipped % length] = np.nan
    model.position = max(model.position, position)
    model.values[position % length] = value


@inner
def _take(
    model: Record,
    episode: Record,
    point: Record,
    value: float,
    length: int,
    policy: Policy,
    verdict: Record,
) -> None:
    position = _position(model, point.local)
    if model.freedom:
        ahead = min(position - model.fitted, 2 * model.period)
        expected = model.level + model.slope * ahead + model.season[position % model.period]
        spread = max(
            model.spread, least_noise(expected, point.grain, model.spread < 1e-9 * abs(expected))
        )
        reach = spread * student_reach(point.limit, model.freedom)
        verdict.expected, verdict.change = expected, value - expected
        verdict.low, verdict.high = expected - reach, expected + reach
        verdict.surprise = student_surprise(verdict.change / spread, model.freedom)
    model.departure += (verdict.change - model.departure) / min(episode.points + 1, 16)
    status = follow_episode(episode, point, verdict, model.departure, point.time, policy)
    if status == SETTLED:
        model.level += model.departure
        for at in range(length):
            model.values[at] += model.departure
    if status != HELD and not point.frozen:
        _keep(model, position, value, length)
        model.seen += 1


@kernel
def _follow(
    models: Records,
    episodes: Records,
    points: Records,
    values: Floats,
    first: int,
    period: int,
    cycles: int,
    policy: Policy,
    verdicts: Records,
) -> int:
    """Returns the first row whose series must be refitted before it is scored."""
    for row in range(first, len(points)):
        point, model = points[row], models[points[row].slot]
        if not model.step:
            _find_step(model, point.local, period)
            continue
        if model.seen >= model.due:
            return row
        length = min(max(cycles * model.period, 64), len(model.values))
        _take(model, episodes[point.slot], point, values[row, 0], length, policy, verdicts[row])
    return len(points)


class SeasonalHybridESD(SeriesDetector):
    """After Hochenbaum, Vallis and Kejariwal (2017), turned from a batch test into a forecast.

    Four times a period it splits the last `cycles` periods into trend, season and residuals.
    The ESD test, at level `alpha`, removes up to `max_anomalies` of the residuals; the rest give
    the spread against which new points are scored, by Student's t. Unlike the paper it keeps
    STL's trend rather than the median, so that steady growth is not flagged.

    `period` is in points: by default a day's worth up to 1,440, or 7 for daily data. It
    takes its step from a series' first points, scores nothing for two periods, knows one cycle,
    and assumes independent residuals. About 60 kB a series with the default period.

    >>> hours = np.arange(24 * 7)
    >>> values = 10 * np.sin(hours * np.pi / 12) + np.random.default_rng(0).normal(size=len(hours))
    >>> detector = SeasonalHybridESD(period=24).fit(values)
    >>> (detector.decision_function([0.0, -8.0]) > 4).tolist()
    [False, True]
    """

    slow = True
    most_series = 20_000

    def __init__(
        self,
        period: int | None = None,
        cycles: int = 4,
        alpha: float = 0.05,
        max_anomalies: float = 0.1,
        contamination: float = 0.01,
    ) -> None:
        self.period = period
        self.cycles = cycles
        self.alpha = alpha
        self.max_anomalies = max_anomalies
        self.contamination = contamination

    def needed(self, slots: Ints) -> Ints:
        self._reserve(slots)
        return np.maximum(2 * self._models.rows["period"][slots], _FEWEST)

    def _model(self, fields: int) -> np.dtype:
        period = whole_number("period", self.period or _LONGEST_PERIOD, 2, 20_160)
        length = max(whole_number("cycles", self.cycles, 2, 100) * period, 64)
        for name in ("alpha", "max_anomalies"):
            share = getattr(self, name)
            if not isinstance(share, float) or not 0 < share < 0.5:
                raise ValueError(f"{name} must be between 0 and 0.5, got {share!r}")
        counts = ("seen", "due", "start", "step", "period", "position", "fitted")
        numbers = ("level", "slope", "spread", "freedom", "departure")
        return record(
            **dict.fromkeys(counts, "i8"),
            **dict.fromkeys(numbers, "f8"),
            values=("f8", length),
            season=("f8", period),
        )

    def _follow(self, points: Records, values: Floats, policy: Policy, verdicts: Records) -> None:
        models, episodes, row = self._models.rows, self._episodes.rows, 0
        shape = (self.period or 0, self.cycles, policy)
        while (row := _follow(models, episodes, points, values, row, *shape, verdicts)) < len(
            points
        ):
            self._refit(models[points["slot"][row]])

    def _refit(self, model: Record) -> None:
        period, last = int(model["period"]), int(model["position"])
        length = min(max(self.cycles * period, 64), len(model["values"]))
        first = max(last + 1 - length, 0)
        values = model["values"][np.arange(first, last + 1) % length]
        known = np.flatnonzero(~np.isnan(values))
        model["due"] = model["seen"] + max(period // 4, 8)
        if len(known) < max(1.5 * period, _FEWEST / 2):
            return  # After a gap the old fit serves until there is enough for a new one.
        trend, season = decompose(values, period)
        residuals = (values - trend - np.resize(season, len(values)))[known]
        outliers = esd_outliers(residuals, self.alpha, int(self.max_anomalies * len(known)))
        residuals = np.delete(residuals, outliers)
        back = min(period, len(trend) - 1)
        model["level"], model["slope"] = trend[-1], (trend[-1] - trend[-1 - back]) / back
        model["season"][:period], model["fitted"] = np.roll(season, first), last
        # A season fitted to few cycles hugs them, and misses the next by more.
        freedom = max(len(residuals) - period - 2, 2)
        model["spread"] = math.sqrt(
            residuals @ residuals / freedom * (1 + (period + 8) / len(known))
        )
        model["freedom"] = freedom
