"""Rows of numbers, categories and gaps as points in one space."""

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.tabular._auto.categories import Categories
from detectors.tabular._auto.geometry import STEP, Ellipsoids
from detectors.tabular._auto.numbers import Numbers
from detectors.tabular._forest import blank_tiles, untiled

_RIDGES, _TIED_RIDGES, _RARITY_RIDGES = (1e-3, 1e-3), (0.02, 0.2), (0.5, 0.5)
"""For the whole and the core. A field that is mostly one value has no variance in the core."""


class Space:
    """A feature for each numeric field, then two for each categorical one, then padding.

    A missing value takes the place that the row's other fields suggest, so it breaks no
    correlation. Correlations are learned from the rows numbered in `fitting`.
    """

    def __init__(self, rows: Floats, categorical: Mask, fitting: Ints, ordered: bool) -> None:
        self.numbers = numbers = Numbers(rows, np.flatnonzero(~categorical), ordered)
        self.categories, count = None, len(numbers.fields)
        self.owners = np.append(np.flatnonzero(~categorical), np.flatnonzero(categorical).repeat(2))
        if categorical.any():
            context = numbers.standardised(rows).clip(-4, 4).astype(np.float32)
            self.categories = Categories(rows, np.flatnonzero(categorical), context)
        self._width = -(-len(self.owners) // STEP) * STEP
        ridges = np.full((self._width, 2), _TIED_RIDGES)
        ridges[count : len(self.owners) : 2] = _RARITY_RIDGES
        ridges[np.flatnonzero(~numbers.tied)] = _RIDGES
        ridges[:count] += 1 - numbers.wander[:, None] ** -2
        wander = np.append(numbers.wander, np.ones(len(self.owners) - count))
        self.steady = np.flatnonzero(wander <= max(wander.min(), 1.5))
        points = untiled(self._place(rows[fitting])[0], len(fitting))
        self.ellipsoids = Ellipsoids(points, ridges.T)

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
