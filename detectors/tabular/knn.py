"""Distance to the nearest neighbours."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats
from detectors.tabular._neighbors.detector import NeighborDetector


@dataclass(eq=False, repr=False)
class KNN(NeighborDetector):
    """Scores a row by the ``largest``, ``mean`` or ``median`` distance to its nearest neighbours.

    Ramaswamy et al., 2000. A training row is not its own neighbour in `decision_scores_`.

    Cost: up to rows × features for each score, far less on narrow data. Keeps every row.
    Blind spots: fields on a small scale (standardise first), and groups of more than
    `n_neighbors` anomalies in the training rows.

    >>> KNN(n_neighbors=2).fit([[0], [1], [2], [3]]).decision_function([[1.5], [10]]).tolist()
    [0.5, 8.0]
    """

    contamination: float = 0.1
    n_neighbors: int = 5
    method: str = "largest"
    radius: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 30
    metric: Any = "minkowski"
    p: float = 2
    metric_params: dict[str, Any] | None = None
    n_jobs: int = 1
    device: Any = "cpu"

    def learn(self, rows: Floats) -> None:
        checks.whole_number("n_neighbors", self.n_neighbors)
        checks.one_of("method", self.method, ("largest", "mean", "median"))
        self.neighbors_ = self._index(rows)

    def score(self, rows: Floats) -> Floats:
        return self._summary(self.neighbors_.nearest(rows, self.n_neighbors)[0])

    def _training_scores(self, rows: Floats) -> Floats:
        return self._summary(self.neighbors_.nearest_others(self.n_neighbors)[0])

    def _summary(self, distances: Floats) -> Floats:
        if self.method == "largest":
            return np.ascontiguousarray(distances[:, -1])
        if self.method == "mean":
            return distances.mean(axis=1)
        count = distances.shape[1]
        return (distances[:, (count - 1) // 2] + distances[:, count // 2]) / 2
