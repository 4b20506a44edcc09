"""Distance to the nearest k-means centre."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import cluster, metrics

from detectors import checks
from detectors.arrays import Floats, Ints, Mask
from detectors.inductive import InductiveDetector
from detectors.tabular._neighbors.index import Neighbors

_SILHOUETTE_ROWS = 1000


@dataclass(eq=False, repr=False)
class KMeans(InductiveDetector):
    """Scores a row by its distance to the nearest centre of a large cluster.

    Without `n_clusters` it tries 2 to `max_clusters` on a sample, and keeps the count with the
    best silhouette; `silhouettes_` has them all. A cluster with under `min_cluster_share` of the
    rows is taken for anomalies: it gets no centre, and does not count in the silhouette.

    Cost: clusters × features for each score.
    Blind spots: unscaled fields, long or curved clusters, and a tight cluster beside a loose one.

    >>> rows = np.random.default_rng(0).normal(size=(300, 2)) + [[-9], [0], [9]] * 100
    >>> detector = KMeans(random_state=0).fit(rows)
    >>> detector.n_clusters_, detector.predict([[9, 9], [4, 4]]).tolist()
    (3, [0, 1])
    """

    n_clusters: int | None = None
    max_clusters: int = 10
    min_cluster_share: float = 0.02
    contamination: float = 0.1
    random_state: Any = None

    def learn(self, rows: Floats) -> None:
        checks.whole_number("max_clusters", self.max_clusters, least=2)
        seed = checks.seed_of(self.random_state)
        self.silhouettes_: dict[int, float] = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Number of distinct clusters")
            if self.n_clusters is None:
                start = self._best_centres(rows, seed)
                model = cluster.KMeans(len(start), init=start, n_init=1, random_state=seed)
            else:
                model = cluster.KMeans(self.n_clusters, n_init=3, random_state=seed)
            model.fit(rows)
        self.cluster_centers_ = model.cluster_centers_[self._large(model.labels_, model.n_clusters)]
        self.n_clusters_ = len(self.cluster_centers_)
        self._centres = Neighbors(self.cluster_centers_)

    def score(self, rows: Floats) -> Floats:
        return self._centres.nearest(rows, 1)[0][:, 0]

    def _large(self, labels: Ints, clusters: int) -> Mask:
        sizes = np.bincount(labels, minlength=clusters)
        return sizes >= np.clip(self.min_cluster_share * len(labels), 1, sizes.max())

    def _best_centres(self, rows: Floats, seed: int) -> Floats:
        sample = rows[np.random.default_rng(seed).permutation(len(rows))[:_SILHOUETTE_ROWS]]
        distances = metrics.pairwise_distances(sample - np.median(sample, axis=0))
        centres = {1: sample.mean(axis=0, keepdims=True)}
        for count in range(2, min(self.max_clusters, len(sample) - 1) + 1):
            model = cluster.KMeans(count, n_init=2, random_state=seed).fit(sample)
            large = self._large(model.labels_, count)
            kept = large[model.labels_]
            centres[count] = model.cluster_centers_
            if large.sum() > 1 and kept.sum() > large.sum():
                among = distances if kept.all() else distances[np.ix_(kept, kept)]
                quality = metrics.silhouette_score(among, model.labels_[kept], metric="precomputed")
                self.silhouettes_[count] = float(quality)
        # Without two large clusters, the most centres set the most outliers apart.
        return centres[
            max(self.silhouettes_, key=self.silhouettes_.__getitem__, default=len(centres))
        ]
