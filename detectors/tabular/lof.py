"""The local outlier factor."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats, Ints
from detectors.tabular._neighbors.detector import NeighborDetector

_LEAST_REACH = 1e-10
"""Keeps the density of duplicates finite; scikit-learn uses the same value."""


@dataclass(eq=False, repr=False)
class LOF(NeighborDetector):
    """Scores a row by how much denser its neighbours' surroundings are than its own.

    Breunig et al., 2000. About 1 is ordinary. It suits clusters of different densities. New rows
    can always be scored, whatever `novelty` says.

    Cost: as `KNN`, and the fit searches once for every row.
    Blind spots: groups of more than `n_neighbors` anomalies. Beside that many exact duplicates,
    any other row gets a huge score.

    >>> detector = LOF(n_neighbors=2).fit([[0], [1], [2], [3]])
    >>> detector.decision_function([[1.5], [10]]).round(1).tolist()
    [0.7, 5.0]
    """

    n_neighbors: int = 20
    algorithm: str = "auto"
    leaf_size: int = 30
    metric: Any = "minkowski"
    p: float = 2
    metric_params: dict[str, Any] | None = None
    contamination: float = 0.1
    n_jobs: int = 1
    novelty: bool = True
    device: Any = "cpu"

    def learn(self, rows: Floats) -> None:
        checks.whole_number("n_neighbors", self.n_neighbors)
        self.neighbors_ = self._index(rows)
        distances, indices = self.neighbors_.nearest_others(self.n_neighbors)
        self.n_neighbors_ = distances.shape[1]
        self._radii = distances[:, -1].copy()
        self._densities = 1 / _reach(distances, indices, self._radii)
        self._own_factors = self._factors(distances, indices)

    def score(self, rows: Floats) -> Floats:
        return self._factors(*self.neighbors_.nearest(rows, self.n_neighbors_))

    def _training_scores(self, rows: Floats) -> Floats:
        return self._own_factors

    def _factors(self, distances: Floats, indices: Ints) -> Floats:
        around = _row_means(self._densities.take(indices))
        return around * _reach(distances, indices, self._radii)


def _reach(distances: Floats, indices: Ints, radii: Floats) -> Floats:
    return _row_means(np.maximum(distances, radii.take(indices))) + _LEAST_REACH


def _row_means(values: Floats) -> Floats:
    """On short rows, several times faster than `mean`."""
    return np.einsum("ij->i", values) / values.shape[1]
