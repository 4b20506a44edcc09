"""The histogram-based outlier score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats, Ints, kernel
from detectors.inductive import InductiveDetector
from detectors.tabular._spread import Standardiser


@dataclass(eq=False, repr=False)
class HBOS(InductiveDetector):
    """Sums -log2(density + `alpha`) over one histogram for each field (Goldstein and Dengel, 2012).

    A value more than `tol` bins outside the range scores as the emptiest bin. With
    ``n_bins="auto"`` each field gets its own number, by PyOD's form of Birgé and Rozenholc's rule.
    A value on an edge is looked up in the bin that counted it; PyOD looks in the one below.

    Cost: one look-up for each field.
    Blind spots: broken correlations, and how far outside the range a value is. `alpha` drowns
    fields with a wide range, so standardise first.

    >>> rows = np.random.default_rng(0).normal(size=(500, 2))
    >>> HBOS().fit(rows).predict([[0, 0], [3, -3]]).tolist()
    [0, 1]
    """

    n_bins: int | str = 10
    alpha: float = 0.1
    tol: float = 0.5
    contamination: float = 0.1

    def learn(self, rows: Floats) -> None:
        automatic = str(self.n_bins).lower() == "auto"
        if not automatic:
            checks.whole_number("n_bins", self.n_bins, least=2)
        for name, value in (("alpha", self.alpha), ("tol", self.tol)):
            if not 0 < value < 1:
                raise ValueError(f"{name} must be between 0 and 1, got {value}")
        histograms = [
            _histogram(values, None if automatic else int(self.n_bins), spread)
            for values, spread in zip(rows.T.copy(), Standardiser.of(rows).spread, strict=True)
        ]
        densities, edges = map(list, zip(*histograms, strict=True))
        self.hist_: Any = densities if automatic else np.column_stack(densities)
        self.bin_edges_: Any = edges if automatic else np.column_stack(edges)
        costs = [-np.log2(density + self.alpha) for density in densities]
        # One cost for each edge: that of the bin above it, or of being outside for the last.
        self._costs = np.concatenate([np.append(cost, cost.max()) for cost in costs])
        self._edges = np.concatenate(edges)
        self._starts = np.cumsum([0, *map(len, edges)])

    def score(self, rows: Floats) -> Floats:
        return _look_up(rows, self._starts, self._edges, self._costs, self.tol)


def _histogram(values: Floats, bins: int | None, spread: float) -> tuple[Floats, Floats]:
    if np.ptp(values) < spread:  # A constant: it gets the middle of a bin, with empty ones beside.
        bins = bins or 3
        edges = values[0] + spread * (np.arange(bins + 1) - bins // 2 - 0.5)
        return (np.arange(bins) == bins // 2).astype(np.float64), edges
    return np.histogram(values, bins or _best_bin_count(values), density=True)


def _best_bin_count(values: Floats) -> int:
    ordered = np.sort(values)

    def penalised_likelihood(bins: int) -> float:
        inner_edges = np.linspace(ordered[0], ordered[-1], bins + 1)[1:-1]
        counts = np.diff(ordered.searchsorted(inner_edges), prepend=0, append=len(values))
        penalty = bins * (bins - 1 + np.log(bins) ** 2.5)
        return counts @ np.log1p(bins * counts / len(values)) - penalty

    return max(range(1, max(2, int(len(values) ** 0.5))), key=penalised_likelihood)


@kernel
def _look_up(rows: Floats, starts: Ints, edges: Floats, costs: Floats, tolerance: float) -> Floats:
    scores = np.zeros(len(rows))
    for field in range(len(starts) - 1):
        first, last = starts[field], starts[field + 1] - 1
        bins, low = last - first, edges[first]
        scale = bins / (edges[last] - low)
        for row in range(len(rows)):
            value = rows[row, field]
            position = (value - low) * scale
            place = last
            if -tolerance <= position <= bins + tolerance:
                place = first + min(int(position), bins - 1)
                # Rounding can miss the bin by one.
                place -= (place > first) & (value < edges[place])
                place += (place < last - 1) & (value >= edges[place + 1])
            scores[row] += costs[place]
    return scores
