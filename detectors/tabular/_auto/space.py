"""Rows of numbers, categories and gaps as points in one space."""

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.tabular._auto.categories import Categories
from detectors.tabular._auto.geometry import STEP, Ellipsoids
from detectors.tabular._auto.numbers import Numbers
from detectors.tabular._forest import blank_tiles, untiled

_RIDGE, _TIED_RIDGE = 1e-3, 2e-2


class Space:
    """A feature for each numeric field, then two for each categorical one, then padding.

    A missing value takes the place that the row's other fields suggest, so it breaks no
    correlation. Correlations are learned from the rows numbered in `fitting`.
    """

    def __init__(self, rows: Floats, categorical: Mask, fitting: Ints, ordered: bool) -> None:
        self.numbers = numbers = Numbers(rows, np.flatnonzero(~categorical), ordered)
        self.categories = None
        self.owners = np.append(np.flatnonzero(~categorical), np.flatnonzero(categorical).repeat(2))
        if categorical.any():
            context = numbers.standardised(rows).clip(-4, 4).astype(np.float32)
            self.categories = Categories(rows, np.flatnonzero(categorical), context)
        self._width = -(-len(self.owners) // STEP) * STEP
        # A field that is mostly one value would otherwise have no variance in the core.
        ridge = np.full(self._width, _TIED_RIDGE)
        ridge[: len(numbers.fields)] = np.where(numbers.tied, _TIED_RIDGE, _RIDGE)
        ridge[: len(numbers.fields)] += 1 - numbers.wander**-2
        own = ridge[: len(self.owners)]
        self.steady = np.flatnonzero(own <= max(own.min(), 0.5))
        self.ellipsoids = Ellipsoids(untiled(self._place(rows[fitting])[0], len(fitting)), ridge)

    def place(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """The tiled points, and each row's farthest reach into a tail and highest rarity."""
        tiles, reach, rarest, has_gaps = self._place(rows)
        if has_gaps:
            self.ellipsoids.impute(tiles)
        return tiles, reach, rarest

    def features(self, rows: Floats) -> Floats:
        """Finite, standardised and unbent, for a detector that takes only numbers."""
        features = untiled(self.place(rows)[0], len(rows))[:, : len(self.owners)].astype(np.float64)
        present = np.isfinite(rows[:, self.numbers.fields])
        numeric = features[:, : present.shape[1]]
        numeric[present] = self.numbers.standardised(rows)[present]
        return features

    def _place(self, rows: Floats) -> tuple[Floats, Floats, Floats, bool]:
        tiles = blank_tiles(len(rows), self._width)
        reach, has_gaps = self.numbers.place(rows, tiles)
        if self.categories is None:
            return tiles, reach, np.zeros(len(rows), np.float32), has_gaps
        first = len(self.numbers.fields)
        rarest = self.categories.place(rows, tiles, first)
        return tiles, reach, rarest, has_gaps or bool(np.isnan(tiles[:, first:].sum()))
