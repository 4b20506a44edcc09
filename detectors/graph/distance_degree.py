"""Outliers by their degree in the graph that joins near points."""

from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from detectors.arrays import Floats, Ints
from detectors.checks import one_of
from detectors.graph._adjacency import Links
from detectors.graph._graph import Graph, GraphDetector

METHODS = ("low_degree", "high_degree", "clustering")


class DistanceDegree(GraphDetector):
    """Joins points closer than `radius`, and flags those whose degree is in the lowest
    `contamination`, ties included.

    With `method` ``high_degree`` it flags the highest instead, and with ``clustering`` those whose
    clustering coefficient is furthest from the median. A k-d tree counts the neighbours, so memory
    is linear in the points (for ``clustering``, in the edges). One radius suits one density, and
    features count by their scale. Any edges given with the points are ignored.

    >>> DistanceDegree(radius=0.5).fit([[0.0], [0.1], [0.2], [9.0]]).labels_.tolist()
    [0, 0, 0, 1]
    """

    def __init__(
        self,
        radius: float = 0.5,
        contamination: float = 0.1,
        method: str = "low_degree",
        random_state: object = None,
    ) -> None:
        self.radius = radius
        self.contamination = contamination
        self.method = method
        self.random_state = random_state

    def check_parameters(self) -> None:
        if not self.radius > 0:
            raise ValueError(f"radius must be above 0, got {self.radius!r}")
        one_of("method", self.method, METHODS)

    def fit(self, X: Any, y: Any = None, edge_index: Any = None) -> Self:
        self.check_parameters()
        graph = Graph.of(X, [], np.float64)
        self._record_training_scores(self.score_nodes(graph))
        # Degrees tie often, and a tie at the percentile is flagged: unless all nodes tie.
        scores = self.decision_scores_
        self.labels_ = ((scores >= self.threshold_) & (scores > scores.min())).astype(int)
        return self

    def score_nodes(self, graph: Graph) -> Floats:
        points = graph.required_features(self)
        tree, within = KDTree(points), np.nextafter(self.radius, 0)
        self.degrees_: Ints = tree.query_ball_point(points, within, return_length=True) - 1
        if self.method != "clustering":
            return self.degrees_ * (-1.0 if self.method == "low_degree" else 1.0)
        pairs = tree.query_pairs(within, output_type="ndarray")
        links = Links.of(graph.size, *np.array(pairs.T, np.int32, order="C"))
        possible = np.maximum(self.degrees_ * (self.degrees_ - 1), 1)
        self.clustering_ = links.totals(links.triangles()) / possible
        return np.abs(self.clustering_ - np.median(self.clustering_))
