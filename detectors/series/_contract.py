"""What every series detector takes and gives."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.base import Detector
from detectors.series._episodes import DAY, EPISODE, HOUR, Policy
from detectors.series._table import Records, Table, record
from detectors.state import State, Stateful

POINT = record(
    slot="i8",
    time="i8",  # Microseconds since the epoch.
    local="i8",  # The same on the local wall clock, which is what cycles follow.
    limit="f8",  # The surprise at which the point is an anomaly, and so is not learned.
    grain="f8",  # The least noise that the value can have, such as part of one event in a count.
    frozen="?",  # Scored and not learned, whatever its surprise.
    outage="?",  # Nothing at all came, which never becomes the new normal.
)
VERDICT = record(
    surprise="f8",
    actual="f8",
    expected="f8",
    low="f8",
    high="f8",
    change="f8",  # How far the series is from its baseline, over the span that `cause` looks at.
    field="i2",
    cause="i1",
    patience="i1",  # Quiet points that end the anomaly.
    settled="?",  # The anomaly has lasted, and from this point on it is the baseline.
)
LARGEST = 1e25
"""Values are cut to this size, so that squares and single-precision profiles stay finite."""


def no_verdicts(count: int) -> Records:
    verdicts = np.zeros(count, VERDICT)
    for name in ("surprise", "expected", "low", "high"):
        verdicts[name] = np.nan
    return verdicts


class SeriesDetector(Detector, Stateful, ABC):
    """Follows any number of series, each known by a slot. It scores each point, then learns it.

    Monitors call `follow`. Alone, `fit` takes one series and `decision_function` what comes next.
    Scores are surprises: −log10 of the chance of so strange a point; NaN during warm-up.
    """

    warm_up = 20
    """Points of a series before its first score."""
    multivariate = False
    slow = False
    most_series = 1_000_000
    """How many series a monitor keeps by default: about 1.5 GB of state."""

    _episodes: Table
    _models: Table

    def start(self, fields: int = 1) -> None:
        """Checks the parameters, and forgets every series."""
        if fields > 1 and not self.multivariate:
            raise ValueError(f"{type(self).__name__} follows one value, not {fields}")
        self._episodes, self._models = Table(EPISODE), Table(self._model(fields))

    def follow(self, points: Records, values: Floats, policy: Policy) -> Records:
        """A verdict on each point. `values` has a row for each; a series' points are in order."""
        self._reserve(points["slot"])
        verdicts = no_verdicts(len(points))
        verdicts["actual"] = values[:, 0]
        self._follow(points, np.clip(values, -LARGEST, LARGEST), policy, verdicts)
        return verdicts

    def seen(self, slots: Ints) -> Ints:
        """How many points of each series it has learned."""
        self._reserve(slots)
        return self._models.rows["seen"][slots]

    def needed(self, slots: Ints) -> Ints:
        """How many it needs before it scores each."""
        return np.full(len(slots), self.warm_up)

    def holding(self, slots: Ints) -> Mask:
        """Which of these series are in an anomaly."""
        self._reserve(slots)
        return self._episodes.rows["points"][slots] > 0

    def forget(self, slots: Ints) -> None:
        self._episodes.clear(slots)
        self._models.clear(slots)

    def accept(self, slots: Ints) -> None:
        """The present anomaly of these series is their new normal, if it goes on."""
        self._episodes.rows["accepted"][slots] = self.holding(slots)

    def refuse(self, slots: Ints) -> None:
        """The present anomaly of these series must never be learned."""
        self._episodes.rows["refused"][slots] = self.holding(slots)

    def unlearned_cycles(self, slots: Ints) -> dict[str, int]:
        """For each cycle that it can learn, how many of these series are too young for it."""
        return {}

    def fit(self, X: Any, y: Any = None, times: Any = None) -> Self:
        """Learns one series. `times` are epoch seconds; without them points are a minute apart."""
        values = self._checked(X)
        self.start(values.shape[1])
        self._last_time = 0
        scores = self._extend(values, times)
        self._record_training_scores(scores[~np.isnan(scores)])
        self.decision_scores_, self.labels_ = scores, (scores > self.threshold_).astype(int)
        return self

    def decision_function(self, X: Any, times: Any = None) -> Floats:
        """Scores the points that follow the fitted ones, and leaves the detector as it was."""
        if not hasattr(self, "threshold_"):
            raise ValueError(f"call fit before scoring with {type(self).__name__}")
        before = self._episodes.rows.copy(), self._models.rows.copy(), self._last_time
        try:
            return self._extend(self._checked(X), times)
        finally:
            self._episodes.rows, self._models.rows, self._last_time = before

    def predict(self, X: Any, times: Any = None) -> Ints:
        return (self.decision_function(X, times) > self.threshold_).astype(int)

    def state(self) -> State:
        return {"episodes": self._episodes.state(), "models": self._models.state()}

    def restore(self, state: State) -> None:
        self._episodes.restore(state["episodes"])
        self._models.restore(state["models"])

    @abstractmethod
    def _model(self, fields: int) -> np.dtype:
        """The record that holds one series' state. It has a field named `seen`."""

    @abstractmethod
    def _follow(self, points: Records, values: Floats, policy: Policy, verdicts: Records) -> None:
        """Fills in the verdicts."""

    def _reserve(self, slots: Ints) -> None:
        size = int(slots.max(initial=-1)) + 1
        self._episodes.reserve(size)
        self._models.reserve(size)

    def _checked(self, X: Any) -> Floats:
        values = np.asarray(X, np.float64)
        if values.ndim not in (1, 2) or not values.size:
            raise ValueError(f"expected a series or a table of series, got shape {values.shape}")
        return values.reshape(len(values), -1)

    def _extend(self, values: Floats, times: Any) -> Floats:
        points = np.zeros(len(values), POINT)
        if times is None:
            points["time"] = self._last_time + np.arange(1, len(values) + 1) * (HOUR // 60)
        elif np.shape(times) == (len(values),) and (np.diff(times) >= 0).all():
            points["time"] = np.asarray(times, np.float64) * (DAY / 86_400)
        else:
            raise ValueError("times must have one entry for each point, in ascending order")
        points["local"], points["limit"] = points["time"], 4.0
        self._last_time = int(points["time"][-1])
        known = np.isfinite(values).all(axis=1)
        scores = np.full(len(values), np.nan)
        scores[known] = self.follow(points[known], values[known], Policy())["surprise"]
        return scores
