"""The model of an event monitor: `AutoTabular`, which always explains, or another in its place."""

import numpy as np

from detectors.arrays import Floats, Mask
from detectors.tabular._auto.blame import Blame
from detectors.tabular._auto.scale import Scale
from detectors.tabular.auto_tabular import AutoTabular
from stream.errors import InputError
from stream.monitors.inductive.foreign import Model

ENTITY, ENTITY_NATS = -2, -1
"""Where a row has profiles behind it, these two cells follow its fields."""


class EventModel:
    """Rows have `width` fields. `in_unit_range` is for River, whose trees assume 0 to 1."""

    def __init__(self, width: int, detector: Model, in_unit_range: bool = False) -> None:
        self._width = width
        self._detector = detector
        self._in_unit_range = in_unit_range
        self.auto = detector if isinstance(detector, AutoTabular) else AutoTabular(ordered=True)
        self._entity_scale: Scale | None = None
        self._excused: tuple[Floats, Floats] | None = None

    def learn(self, rows: Floats) -> None:
        self.auto.learn(rows[:, : self._width])
        if self._detector is not self.auto:
            features = self.auto.space.features(rows)
            self._low, self._span = features.min(axis=0), np.maximum(np.ptp(features, axis=0), 1)
            try:
                self._detector.learn(_without_constants(self._features(rows)))
            except (ValueError, TypeError) as error:
                raise InputError(f"the detector cannot be fitted: {error}") from error
        elif rows.shape[1] > self._width:
            self._entity_scale = Scale.of_sample(rows[:, ENTITY_NATS], (1.0, 1.0))

    def score(self, rows: Floats) -> Floats:
        if self._detector is not self.auto:
            return self._detector.score(self._features(rows))
        if self._entity_scale is None:
            return self.auto.score(rows)
        return np.maximum(self.auto.score(rows), self.entity_nats(rows))

    def entity_nats(self, rows: Floats) -> Floats:
        nats = np.full(len(rows), -np.inf, np.float32)
        if self._entity_scale is not None:
            handicap = self.auto.fusion.distance_handicap + 1
            self._entity_scale.raise_to(np.ascontiguousarray(rows[:, ENTITY_NATS]), nats, handicap)
        return nats

    def blame(self, rows: Floats) -> Blame:
        return Blame(self.auto.space, np.ascontiguousarray(rows[:, : self._width]))

    def excused(self, rows: Floats, examples: Floats) -> Mask:
        """The cells that are strange in the same way as some example's, for each row."""
        if self._excused is None or self._excused[0] is not examples:
            self._excused = examples, self._tolerances(examples)
        excused = np.zeros(rows.shape, bool)
        for example, tolerance in zip(examples, self._excused[1], strict=True):
            fields = np.flatnonzero(tolerance >= 0)
            alike = (np.abs(rows[:, fields] - example[fields]) <= tolerance[fields]).all(axis=1)
            excused[np.ix_(alike, fields)] = True
        return excused

    def _tolerances(self, examples: Floats) -> Floats:
        """How far from each example's cell a like one may lie; -1 where the cell is not strange."""
        blame, numbers = self.blame(examples), self.auto.space.numbers
        strengths = np.abs(blame.strengths)
        strange = strengths >= 0.6 * strengths.max(axis=1, keepdims=True)
        rows, fields = np.nonzero(strange & (blame.partners >= 0))
        strange[rows, blame.partners[rows, fields]] = True
        tolerances = np.zeros(strange.shape)
        offsets = np.abs(examples[:, numbers.fields] - numbers.centre)
        tolerances[:, numbers.fields] = np.fmax(offsets / 2, numbers.unit)
        return np.where(strange & ~np.isnan(examples[:, : self._width]), tolerances, -1)

    def _features(self, rows: Floats) -> Floats:
        features = self.auto.space.features(rows)
        return (features - self._low) / self._span if self._in_unit_range else features


def _without_constants(features: Floats) -> Floats:
    """Many detectors divide by a feature's spread, so a constant one is given a little."""
    constant = np.ptp(features, axis=0) == 0
    features[:, constant] += np.random.default_rng(0).normal(
        0, 0.01, (len(features), constant.sum())
    )
    return features
