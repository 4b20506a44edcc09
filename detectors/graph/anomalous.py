"""ANOMALOUS (Peng, Luo, Li, Liu and Zheng, 2018)."""

import numpy as np

from detectors.arrays import Floats
from detectors.graph._graph import Graph
from detectors.graph._residuals import ResidualDetector, Smoother, lengths, principal, shrinkage

_STEP = 0.001


class ANOMALOUS(ResidualDetector):
    """Scores the residual of a CUR decomposition, R = shrink((I + γL)⁻¹(X − XWX)).

    As in PyOD, columns have unit length and W takes clipped gradient steps, where the paper solves
    for it. Those steps keep W = BXᵀ with B as wide as the features, so one sparse solve serves all
    iterations. The score is a row's length before shrinking: PyOD's plus `lambda_r`/2, and still a
    ranking where PyOD's are all zero. Smoothing leaves nodes with few edges the highest scores.

    >>> features, edges = [[0.0], [0.1], [0.2], [9.0]], [[0, 1, 2, 3], [1, 2, 3, 0]]
    >>> int(ANOMALOUS().fit(features, edge_index=edges).decision_scores_.argmax())
    3
    """

    def __init__(
        self,
        alpha: float = 1.0,
        gamma: float = 1.0,
        lambda_r: float = 0.01,
        max_iter: int = 100,
        contamination: float = 0.1,
        random_state: object = None,
    ) -> None:
        self.alpha = alpha
        self.gamma = gamma
        self.lambda_r = lambda_r
        self.max_iter = max_iter
        self.contamination = contamination
        self.random_state = random_state

    def score_nodes(self, graph: Graph) -> Floats:
        features: Floats = graph.required_features(self).astype(np.float64)
        features, squares = principal(features / np.maximum(lengths(features.T), 1e-10))
        smoothed = Smoother(graph, self.gamma)(features)
        identity = np.eye(len(squares))
        mixing = np.zeros_like(identity)  # BΛ, so that XWX is X times this.
        overlap = np.zeros_like(identity)  # XᵀR.
        for _ in range(self.max_iter):
            gradient = 2 * (overlap - squares[:, None] * (identity - mixing))
            gradient += 2 * self.alpha * mixing / squares
            size = np.sqrt((gradient**2 @ squares).sum())
            mixing -= _STEP / max(size, 1) * gradient * squares
            residuals = smoothed @ (identity - mixing)
            norms = lengths(residuals)
            kept = shrinkage(norms, self.lambda_r)
            residuals *= kept[:, None]
            overlap = features.T @ residuals if kept.any() else np.zeros_like(identity)
        return norms
