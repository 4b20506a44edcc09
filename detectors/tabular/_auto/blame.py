"""Which fields made a row strange, and what was expected of them."""

import numpy as np

from detectors.arrays import Floats
from detectors.tabular._auto.space import Space
from detectors.tabular._forest import untiled

_STRIKING = 4.0
"""Standard deviations from which a value is strange enough in itself to explain a row."""


def deviations(nats: Floats) -> Floats:
    """Roughly the Gaussian standard deviations that are as unlikely."""
    return np.sqrt(2 * np.maximum(nats - np.log1p(nats) * 0.75, 0))


class Blame:
    """`strengths` has a signed number of standard deviations for each row and field.

    Where a value is strange only beside another field's, `partners` has that field, otherwise -1.
    """

    def __init__(self, space: Space, rows: Floats) -> None:
        self._space = space
        self.strengths = np.zeros(rows.shape)
        self.partners = np.full(rows.shape, -1)
        self.strengths[:, space.numbers.fields] = space.numbers.reaches(rows)
        if space.categories is not None:
            slots = space.categories.slots(rows)
            fields = space.categories.fields
            self.strengths[:, fields] = deviations(space.categories.rarities(slots).T)
            pairs = zip(space.categories.pairs, space.categories.pair_rarities(slots), strict=True)
            for (one, other, _), nats in pairs:
                for field, partner in (fields[[one, other]], fields[[other, one]]):
                    stranger = deviations(nats) > self.strengths[:, field] + 0.5
                    self.strengths[stranger, field] = deviations(nats[stranger])
                    self.partners[stranger, field] = partner
        self._blame_correlations(rows)

    def expected(self, row: int, field: int) -> tuple[float, float]:
        """A numeric field's usual range; given the row's other fields, if it has a partner."""
        numbers = self._space.numbers
        at = int(np.searchsorted(numbers.fields, field))
        if self.partners[row, field] < 0:
            return float(numbers.low[at]), float(numbers.high[at])
        spread = self._space.ellipsoids.precision[at, at] ** -0.5
        likeliest = self._points[row, at] - self._residuals[row, at] * spread
        low, high = (numbers.value_at(at, likeliest + side * 2.5 * spread) for side in (-1, 1))
        if numbers.low[at] >= 0:
            return max(low, 0.0), max(high, 0.0)
        return low, high

    def _blame_correlations(self, rows: Floats) -> None:
        space, ellipsoids = self._space, self._space.ellipsoids
        count, features = len(space.numbers.fields), len(space.owners)
        self._points = untiled(space.place(rows)[0], len(rows))
        spreads = np.diag(ellipsoids.precision) ** -0.5
        self._residuals = (self._points - ellipsoids.centre) @ ellipsoids.precision * spreads
        ties = np.abs(ellipsoids.precision * spreads * spreads[:, None])[:count, :features]
        ties[np.arange(count), np.arange(count)] = 0
        fields, residuals = space.numbers.fields, self._residuals[:, :count]
        own = np.abs(self.strengths[:, fields])
        # One wild value breaks every correlation that it is part of, and is the better explanation.
        unexplained = np.abs(self.strengths).max(axis=1, keepdims=True) < _STRIKING
        broken = unexplained & (np.abs(residuals) > own + 1) & (ties.max(axis=1) > 0.1)
        self.strengths[:, fields] = np.where(broken, residuals, self.strengths[:, fields])
        self.partners[:, fields] = np.where(broken, space.owners[ties.argmax(axis=1)], -1)
