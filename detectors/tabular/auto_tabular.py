"""The default detector for rows of numbers and categories."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats, Mask
from detectors.inductive import InductiveDetector
from detectors.tabular._auto.blame import Blame
from detectors.tabular._auto.fusion import Fusion
from detectors.tabular._auto.geometry import Neighbours
from detectors.tabular._auto.ranks import Ranks
from detectors.tabular._auto.space import Space
from detectors.tabular._auto.words import as_table, is_word
from detectors.tabular._forest import Forest, draw_subsets, untiled

_TREES, _TREE_ROWS = 32, 256
_MAX_ROWS, _BLOCK = 16_384, 8192
"""For each member, the least change of its score that can count as one nat."""


class AutoTabular(InductiveDetector):
    """An ensemble that needs no labels, scaling, encoding or imputation.

    A row scores the highest of seven views of it, each in nats (−ln of a chance): two Mahalanobis
    distances; the distance to sampled neighbours; an isolation forest; the sum of its fields'
    rarities by rank; how far one number lies in its tail; and how rare one value, or pair of
    values, is. Columns with text are categorical, and `categorical` names more, by position or
    data-frame name. If the rows are `ordered` in time, a field that wanders is given more room.

    It fits on at most 16,384 rows. Scoring takes time quadratic in the number of fields. It misses
    anomalies that are over a quarter of the rows and alike, and fine non-linear structure.

    >>> rng = np.random.default_rng(0)
    >>> rows = [[rng.normal(50, 5), rng.choice(["DE", "FR"])] for _ in range(500)]
    >>> AutoTabular().fit(rows).predict([[51, "DE"], [None, "FR"], [95, "DE"], [51, "KP"]]).tolist()
    [0, 0, 1, 1]
    """

    accepts_missing = True

    def __init__(
        self,
        contamination: float = 0.1,
        categorical: Sequence[int | str] | None = None,
        ordered: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.contamination = contamination
        self.categorical = categorical
        self.ordered = ordered
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "AutoTabular":
        vars(self).pop("threshold_", None)
        self._names = checks.column_names(X) or []
        return super().fit(X)

    def learn(self, rows: Floats) -> None:
        rng = np.random.default_rng(checks.seed_of(self.random_state))
        categorical = self._categorical(rows)
        if len(rows) > _MAX_ROWS:
            rows = rows[np.sort(rng.choice(len(rows), _MAX_ROWS, replace=False))]
        rows = np.ascontiguousarray(rows, np.float64)
        # Members are put on one scale by rows that they were not fitted on.
        order = rng.permutation(len(rows))
        gauging, fitting = np.split(order, [min(max(len(rows) // 3, 1), 1024)])
        fitting = fitting[: 2048 + 8 * rows.shape[1]] if len(fitting) else gauging
        self.space = space = Space(rows, categorical, fitting, self.ordered)
        used = np.concatenate([gauging, fitting])
        tiles = space.place(rows[used])[0]
        placed = untiled(tiles, len(used))[len(gauging) :]
        samples = draw_subsets(rng, _TREES, len(placed), min(_TREE_ROWS, len(placed)))
        self._forest = Forest(placed.clip(-3, 3), samples, np.tile(space.steady, (_TREES, 1)), rng)
        self._neighbours = Neighbours(placed, rng)
        self._ranks = Ranks(placed[:, : len(space.numbers.fields)], space.numbers.wander**-2)
        members = [scores[: len(used)] for scores in self._members(tiles)]
        self.fusion = Fusion(members, len(gauging), space, self._ranks)

    def score(self, rows: Floats) -> Floats:
        if len(rows) > _BLOCK:
            blocks = range(0, len(rows), _BLOCK)
            return np.concatenate([self.score(rows[at : at + _BLOCK]) for at in blocks])
        tiles, reach, rarest = self.space.place(np.ascontiguousarray(rows, np.float64))
        return self.fusion.highest(self._members(tiles), reach, rarest)

    def explain(self, X: Any) -> Floats:
        """Each field's part in each row's score, in standard deviations; negative if too low."""
        return Blame(self.space, self._converted(X)).strengths

    def _members(self, tiles: Floats) -> list[Floats]:
        whole, core = self.space.ellipsoids.distances(tiles)
        ranks = self._ranks.total(tiles)
        for feature in range(len(self.space.numbers.fields), len(self.space.owners), 2):
            ranks += 2 * tiles[:, feature].ravel()  # A category's rarity.
        return [whole, core, self._neighbours.distance(tiles), -self._forest.depth(tiles), ranks]

    def _checked(self, X: Any) -> Floats:
        rows = as_table(X)
        if self.__sklearn_is_fitted__() and rows.shape[1] == self.n_features_in_:
            numeric = self.space.numbers.fields[self.space.numbers.active]
            for row, at in np.argwhere(is_word(rows[:, numeric]))[:1]:
                raise ValueError(f"row {row} has text in column {numeric[at]}, which is numeric")
        return rows

    def _categorical(self, rows: Floats) -> Mask:
        categorical = np.asarray(is_word(rows).any(axis=0))
        names = getattr(self, "_names", [])
        for column in () if self.categorical is None else self.categorical:
            at = names.index(column) if column in names else column
            if isinstance(at, str) or not 0 <= at < rows.shape[1]:
                raise ValueError(f"categorical names {column!r}, which is not a column")
            categorical[at] = True
        return categorical
