"""SCAN (Xu, Yuruk, Feng and Schweiger, 2007)."""

import numpy as np

from detectors.arrays import Floats, Ints, Mask, kernel
from detectors.graph._adjacency import Adjacency, common_neighbours, components
from detectors.graph._graph import Graph, GraphDetector


class SCAN(GraphDetector):
    """Clusters nodes whose neighbourhoods overlap, and scores those that fit no cluster.

    An edge's similarity is |N[u] ∩ N[v]| ÷ √(|N[u]| |N[v]|). A core has `mu` edges of at least
    `epsilon`. Scores are PyOD's: cores up to 0.5, nodes beside two clusters up to 1, others up to
    2. Features are ignored, and a planted clique is the most normal thing it can see.

    `clusters_` numbers each node's cluster, or is −1. As in the paper, a cluster has its cores and
    the nodes similar to them; of the rest, `hubs_` touch two clusters and `outliers_` do not.

    >>> edges = np.array([(i, j) for i in range(4) for j in range(4) if i != j]).T
    >>> fitted = SCAN().fit(np.zeros((5, 1)), edge_index=edges)
    >>> fitted.clusters_.tolist(), fitted.outliers_.tolist()
    ([0, 0, 0, 0, -1], [4])
    """

    def __init__(
        self,
        epsilon: float = 0.5,
        mu: int = 2,
        contamination: float = 0.1,
        random_state: object = None,
    ) -> None:
        self.epsilon = epsilon
        self.mu = mu
        self.contamination = contamination
        self.random_state = random_state

    def check_parameters(self) -> None:
        if not (0 <= self.epsilon <= 1 and self.mu >= 0):
            raise ValueError(
                f"epsilon must be from 0 to 1 and mu at least 0, got {self.epsilon} and {self.mu}"
            )

    def score_nodes(self, graph: Graph) -> Floats:
        size = graph.size
        edges = Adjacency(*_with_diagonal(*Adjacency.of(size, graph.source, graph.target)))
        starts, columns, _ = edges
        similar, close, mean = _similarities(*edges, common_neighbours(edges, edges), self.epsilon)
        core = close >= self.mu
        near, far = edges.rows[similar], columns[similar]
        joined, borders = core[near] & core[far], core[near] & ~core[far]
        roots = np.where(core, components(size, near[joined], far[joined]), -1)
        bridges = _touch_two(starts, columns, roots)
        self._record_clusters(edges, roots, near[borders], far[borders])
        if not len(graph.source):
            return np.ones(size)
        central = np.maximum(1 - close / max(2 * self.mu, 1), 0)
        return np.where(core, central, np.where(bridges, 1 - mean / 2, 2 - mean))

    def _record_clusters(self, edges: Adjacency, roots: Ints, cores: Ints, borders: Ints) -> None:
        numbers = np.cumsum(roots == np.arange(len(roots))) - 1
        clusters = np.where(roots >= 0, numbers[roots], -1)
        clusters[borders] = clusters[cores]
        bridges = _touch_two(edges.starts, edges.columns, clusters)
        self.clusters_ = clusters
        self.hubs_ = np.flatnonzero((clusters < 0) & bridges)
        self.outliers_ = np.flatnonzero((clusters < 0) & ~bridges)


@kernel
def _with_diagonal(starts: Ints, columns: Ints, repeats: Ints) -> tuple[Ints, Ints, Ints]:
    """Each node as its own neighbour, with no repeats unless it has a loop."""
    size, count = len(starts) - 1, 0
    new_starts = np.zeros(size + 1, np.int64)
    new_columns = np.empty(len(columns) + size, np.int32)
    new_repeats = np.zeros(len(columns) + size, np.int32)
    for row in range(size):
        placed = False
        for at in range(starts[row], starts[row + 1] + 1):
            column = columns[at] if at < starts[row + 1] else size
            if not placed and column > row:
                new_columns[count] = row
                count += 1
            placed |= column >= row
            if column < size:
                new_columns[count], new_repeats[count] = column, repeats[at]
                count += 1
        new_starts[row + 1] = count
    return new_starts, new_columns[:count], new_repeats[:count]


@kernel
def _similarities(
    starts: Ints, columns: Ints, repeats: Ints, shared: Ints, epsilon: float
) -> tuple[Mask, Ints, Floats]:
    """Which edges are similar; and each node's count of those, and its mean similarity."""
    size = len(starts) - 1
    similar, close, mean = (
        np.zeros(len(columns), np.bool_),
        np.zeros(size, np.int64),
        np.zeros(size),
    )
    scale = np.empty(size)
    for row in range(size):
        scale[row] = 1 / np.sqrt(starts[row + 1] - starts[row])
    for row in range(size):
        total, degree = 0.0, 0
        for at in range(starts[row], starts[row + 1]):
            # As in PyOD, an edge given twice is twice as similar.
            similarity = scale[row] * shared[at] * scale[columns[at]] * repeats[at]
            similar[at] = (similarity >= epsilon) & (similarity > 0)
            close[row] += similar[at]
            total, degree = total + similarity, degree + repeats[at]
        mean[row] = total / max(degree, 1)
    return similar, close, mean


@kernel
def _touch_two(starts: Ints, columns: Ints, clusters: Ints) -> Mask:
    touch = np.zeros(len(clusters), np.bool_)
    for row in range(len(clusters)):
        first = -1
        for at in range(starts[row], starts[row + 1] if clusters[row] < 0 else 0):
            cluster = clusters[columns[at]]
            first = cluster if first < 0 else first
            touch[row] |= cluster >= 0 and cluster != first
    return touch
