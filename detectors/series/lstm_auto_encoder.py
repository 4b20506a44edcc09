"""An LSTM encoder-decoder for sequences of several values."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detectors.arrays import Floats, Ints, kernel
from detectors.checks import whole_number
from detectors.series._contract import SeriesDetector
from detectors.series._episodes import HELD, SETTLED, Policy, follow_episode
from detectors.series._lstm import Network
from detectors.series._statistics import student_reach, student_surprise
from detectors.series._table import Record, Records, record

_CHUNK = 1_024
_LARGEST_INPUT = 10.0


@kernel
def _judge(
    model: Record,
    episode: Record,
    points: Records,
    values: Floats,
    strangeness: Floats,
    policy: Policy,
    verdicts: Records,
) -> int:
    """Scores and keeps one series' points, up to the one after which it is due for a refit."""
    for row in range(len(points)):
        point, verdict = points[row], verdicts[row]
        if model.freedom:
            z = (strangeness[row] - model.usual) / model.spread
            surprise = student_surprise(z, model.freedom)
            # Only large errors are strange, so one tail is all there is.
            chance = 0.5 * 10.0**-surprise
            verdict.surprise = surprise + math.log10(2) if z > 0 else -math.log10(1 - chance)
        status = follow_episode(episode, point, verdict, 0.0, point.time, policy)
        if status == SETTLED:
            model.seen, model.freedom = 0, 0.0  # It learns the new normal from nothing.
        if status != HELD and not point.frozen:
            for field in range(values.shape[1]):
                model.rows[model.seen % len(model.rows), field] = values[row, field]
            model.seen += 1
        if status == SETTLED or (model.seen >= model.due > 0):
            return row + 1
    return len(points)


class LSTMAutoEncoder(SeriesDetector):
    """After Malhotra et al. (2016): it learns to rebuild windows of points, and scores its errors.

    A point's error is the Mahalanobis distance of the last point of its window from the rebuilt
    one. So it finds broken relations between fields, and orders of events never seen, where each
    value is normal by itself. The cube root of that distance is near normal, and is ranked among
    those of a quarter of the windows that training leaves out.

    Each series has its own network. That is trained after `warm_up` points, again each time
    their number doubles, and then every `history` points, in `steps` steps of about 3 ms. It knows
    no clock, so no daily cycle. After a new normal it warms up again.

    >>> turn = np.arange(300) / 3
    >>> circle = np.stack([np.sin(turn), np.cos(turn)], axis=1)
    >>> circle += np.random.default_rng(0).normal(0, 0.03, circle.shape)
    >>> detector = LSTMAutoEncoder(window=4, steps=60).fit(circle[:298])
    >>> (detector.decision_function([circle[298], [0.0, 0.0]]) > 4).tolist()
    [False, True]
    """

    multivariate = slow = True
    most_series = 1_000

    def __init__(
        self,
        window: int = 12,
        hidden: int = 16,
        steps: int = 200,
        warm_up: int = 256,
        history: int = 4_096,
        random_state: int = 0,
        contamination: float = 0.01,
    ) -> None:
        self.window = window
        self.hidden = hidden
        self.steps = steps
        self.warm_up = warm_up
        self.history = history
        self.random_state = random_state
        self.contamination = contamination

    def _model(self, fields: int) -> np.dtype:
        whole_number("window", self.window, 2, 1_000)
        whole_number("steps", self.steps, 1, 100_000)
        whole_number("warm_up", self.warm_up, 4 * self.window + 32, 1_000_000)
        whole_number("history", self.history, self.warm_up, 1_000_000)
        whole_number("random_state", self.random_state, 0, 2**32)
        self._network = Network(fields, whole_number("hidden", self.hidden, 1, 512))
        return record(
            seen="i8",
            due="i8",
            **dict.fromkeys(("usual", "spread", "freedom"), "f8"),
            **dict.fromkeys(("centre", "scale", "bias", "error"), ("f8", (fields,))),
            precision=("f8", (fields, fields)),
            context=("f8", (self.window - 1, fields)),
            rows=("f8", (self.history, fields)),
            weights=("f4", (self._network.size,)),
        )

    def _follow(self, points: Records, values: Floats, policy: Policy, verdicts: Records) -> None:
        order = np.argsort(points["slot"], kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(points["slot"][order])) + 1):
            while len(rows):
                done, found = self._take(
                    points[rows[:_CHUNK]], values[rows[:_CHUNK]], policy, verdicts[rows[:_CHUNK]]
                )
                verdicts[rows[:done]], rows = found[:done], rows[done:]

    def _take(
        self, points: Records, values: Floats, policy: Policy, verdicts: Records
    ) -> tuple[int, Records]:
        slot = points["slot"][0]
        model, episode = self._models.rows[slot], self._episodes.rows[slot]
        if not model["freedom"]:
            model["due"] = self.warm_up
        rows = np.concatenate([model["context"], values])
        strangeness: Floats = np.zeros(len(values))
        if model["freedom"]:
            errors = self._errors(model, self._windows(model, rows)) - model["bias"]
            strangeness = _strangeness(errors, model["precision"])
            _explain(model, values, errors, points["limit"], verdicts)
        done = _judge(model, episode, points, values, strangeness, policy, verdicts)
        model["context"] = rows[done : done + self.window - 1]
        if model["seen"] >= model["due"]:
            self._refit(model)
        return done, verdicts

    def _windows(self, model: Record, rows: Floats) -> Floats:
        scaled = (rows - model["centre"]) / model["scale"]
        return sliding_window_view(scaled, self.window, axis=0).transpose(0, 2, 1)

    def _errors(self, model: Record, windows: Floats) -> Floats:
        bounded = np.clip(windows, -_LARGEST_INPUT, _LARGEST_INPUT)
        return windows[:, -1] - self._network.rebuild(model["weights"], bounded)[:, -1]

    def _refit(self, model: Record) -> None:
        seen = int(model["seen"])
        rows = model["rows"][np.arange(max(seen - self.history, 0), seen) % self.history]
        model["centre"], model["due"] = np.median(rows, axis=0), seen + min(seen, self.history)
        spread, size = rows.std(axis=0), np.abs(model["centre"])
        model["scale"] = np.where(spread > 1e-12 * size, spread, 1e-3 * size) + 1e-30
        windows = self._windows(model, rows)
        left_out = np.arange(len(windows)) // self.window % 4 == 3
        training = np.clip(windows[~left_out], -_LARGEST_INPUT, _LARGEST_INPUT)
        model["weights"] = self._network.fit(training, self.steps, self.random_state)
        errors = self._errors(model, windows[left_out])
        model["bias"] = errors.mean(axis=0)
        errors -= model["bias"]
        covariance = errors.T @ errors / len(errors)
        covariance += np.diag(0.05 * np.diag(covariance) + 1e-4)
        model["precision"], model["error"] = np.linalg.inv(covariance), np.diag(covariance) ** 0.5
        strangeness = _strangeness(errors, model["precision"])
        model["usual"], model["spread"] = strangeness.mean(), max(1.15 * strangeness.std(), 0.1)
        model["freedom"] = len(errors) / 2


def _strangeness(errors: Floats, precision: Floats) -> Floats:
    return np.cbrt(((errors @ precision) * errors).sum(axis=1))


def _explain(
    model: Record, values: Floats, errors: Floats, limits: Floats, verdicts: Records
) -> None:
    """Tells of the field that was rebuilt worst."""
    rows = np.arange(len(values))
    fields: Ints = np.abs(errors / model["error"]).argmax(axis=1)
    change = errors[rows, fields] * model["scale"][fields]
    reach = student_reach(float(limits[0]), 1e3) * (model["error"] * model["scale"])[fields]
    verdicts["field"], verdicts["actual"], verdicts["change"] = fields, values[rows, fields], change
    verdicts["expected"] = verdicts["actual"] - change
    verdicts["low"], verdicts["high"] = verdicts["expected"] - reach, verdicts["expected"] + reach
