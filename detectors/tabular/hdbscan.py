"""Membership of density-based clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import cluster

from detectors.arrays import Floats
from detectors.tabular._neighbors.index import Neighbors
from detectors.tabular._sklearn import SklearnDetector

_TOUCHING = 1e-10


@dataclass(eq=False, repr=False)
class HDBSCAN(SklearnDetector):
    """Scores a row by how weakly it belongs to any cluster (Campello et al., 2013).

    A clustered training row scores 1 less its membership, and a new row takes the mean score of
    its `min_cluster_size` neighbours, weighted by closeness. PyOD stops there, so that all noise
    ties at 1 and a row far from everything can score 0. Here a term that grows with distance is
    added among noise, and beyond the reach of the sparsest clustered row.

    Cost: as `KNN` for each score; the fit grows with rows².
    Blind spots: `min_cluster_size` anomalies together are a cluster. In a single blob, or in many
    dimensions, most rows are noise, and it ranks as `KNN` does.

    >>> rows = np.random.default_rng(0).normal(size=(200, 2)) + [[-9], [9]] * 100
    >>> HDBSCAN().fit(rows).predict([[9, 9], [0, 0]]).tolist()
    [0, 1]
    """

    min_cluster_size: int = 5
    min_samples: int | None = None
    metric: Any = "euclidean"
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int = 1
    contamination: float = 0.1

    def learn(self, rows: Floats) -> None:
        min_samples = min(self.min_samples or self.min_cluster_size, len(rows))
        estimator = self._estimator(cluster.HDBSCAN, min_samples=min_samples, copy=True)
        self.detector_ = estimator.fit(rows)
        self.cluster_labels_ = self.detector_.labels_
        self._weakness = 1 - np.nan_to_num(self.detector_.probabilities_, nan=1.0)
        self._noise = self.cluster_labels_ < 0
        self.neighbors_ = Neighbors(rows, self.metric)
        self._radii = self.neighbors_.nearest_others(self.min_cluster_size)[0][:, -1]
        self._reach = self._radii[~self._noise].max(initial=0)
        self._unit = float(np.median(self._radii) or self._radii.mean() or 1)

    def score(self, rows: Floats) -> Floats:
        distances, indices = self.neighbors_.nearest(rows, self.min_cluster_size)
        weights = 1 / (distances + _TOUCHING)
        weights /= weights.sum(axis=1, keepdims=True)
        weakness = np.einsum("ij,ij->i", weights, self._weakness[indices])
        noise = np.einsum("ij,ij->i", weights, self._noise[indices])
        return weakness + self._remoteness(distances[:, -1], noise)

    def _training_scores(self, rows: Floats) -> Floats:
        return self._weakness + self._remoteness(self._radii, self._noise)

    def _remoteness(self, radii: Floats, noise: Any) -> Floats:
        return np.log1p((noise * radii + np.maximum(radii - self._reach, 0)) / self._unit)
