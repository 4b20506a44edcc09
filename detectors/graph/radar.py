"""Radar (Li, Dani, Hu and Liu, 2017)."""

import numpy as np

from detectors.arrays import Floats
from detectors.graph._graph import Graph
from detectors.graph._residuals import ResidualDetector, Smoother, lengths, principal, shrinkage


class Radar(ResidualDetector):
    """Scores what other nodes' features cannot explain of a node's, smoothed over the graph.

    As PyOD does, it alternates a ridge fit of W with R = shrink((I + γL)⁻¹(X − WX)). In the
    eigenbasis of XᵀX, WX is (X − R) scaled by λ ÷ (λ + α), so W is never formed. The score is a
    row's length before shrinking: PyOD's plus γ/2, and still a ranking where PyOD's are all zero.
    It leans on the features' weakest directions, and so on their scales.

    >>> features, edges = [[0.0], [0.1], [0.2], [9.0]], [[0, 1, 2, 3], [1, 2, 3, 0]]
    >>> int(Radar().fit(features, edge_index=edges).decision_scores_.argmax())
    3
    """

    def __init__(
        self,
        alpha: float = 1.0,
        gamma: float = 0.01,
        max_iter: int = 100,
        contamination: float = 0.1,
        random_state: object = None,
    ) -> None:
        self.alpha = alpha
        self.gamma = gamma
        self.max_iter = max_iter
        self.contamination = contamination
        self.random_state = random_state

    def score_nodes(self, graph: Graph) -> Floats:
        features, squares = principal(graph.required_features(self).astype(np.float64))
        explained = squares / (squares + self.alpha)
        unexplained = features * (self.alpha / (squares + self.alpha))
        smooth = Smoother(graph, self.gamma)
        smoothed = last = smooth(unexplained)
        norms = lengths(smoothed)
        for _ in range(self.max_iter - 1):
            residuals = smoothed * shrinkage(norms, self.gamma)[:, None]
            guess, last = 2 * smoothed - last, smoothed
            smoothed = smooth(unexplained + residuals * explained, guess)
            norms, before = lengths(smoothed), norms
            if np.allclose(norms, before, rtol=1e-8, atol=0):
                break
        return norms
