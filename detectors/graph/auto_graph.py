"""The default graph detector."""

import numpy as np

from detectors.arrays import Floats
from detectors.graph._adjacency import Links
from detectors.graph._graph import Graph, GraphDetector
from detectors.graph._shapes import cohesion


class AutoGraph(GraphDetector):
    """Scores a node by how tight a group it is in."""

    def __init__(self, contamination: float = 0.1) -> None:
        self.contamination = contamination

    def score_nodes(self, graph: Graph) -> Floats:
        return np.log1p(cohesion(Links.of(graph.size, graph.source, graph.target)))
