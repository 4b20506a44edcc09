"""What Radar and ANOMALOUS share: features in their own eigenbasis, and smoothing on the graph."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from detectors.arrays import Floats
from detectors.graph._graph import Graph, GraphDetector

_TOLERANCE = 1e-9


class ResidualDetector(GraphDetector):
    def check_parameters(self) -> None:
        for name, value in self.get_params().items():
            least = int(name == "max_iter")
            if name in ("alpha", "gamma", "lambda_r", "max_iter") and not value >= least:
                raise ValueError(f"{name} must be at least {least}, got {value!r}")


def principal(features: Floats) -> tuple[Floats, Floats]:
    """The features turned so that their columns are orthogonal, and each column's squared length.

    Turning keeps the length of every row, and so every score.
    """
    if features.shape[1] <= len(features):
        squares, basis = np.linalg.eigh(features.T @ features)
        turned = features @ basis
    else:
        squares, basis = np.linalg.eigh(features @ features.T)
        turned = basis * np.sqrt(np.maximum(squares, 0))
    kept = squares > squares[-1] * 1e-18
    return np.ascontiguousarray(turned[:, kept]), squares[kept]


def lengths(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def shrinkage(norms: Floats, penalty: float) -> Floats:
    """What an L2,1 penalty leaves of each row."""
    return np.maximum(1 - penalty / (2 * np.maximum(norms, 1e-10)), 0)


class Smoother:
    """Solves (I + γL) Y = P by Krylov iteration, with L the graph's Laplacian."""

    def __init__(self, graph: Graph, gamma: float) -> None:
        ones = np.full(len(graph.source), float(gamma))
        edges = sparse.csr_array((ones, (graph.source, graph.target)), (graph.size, graph.size))
        matrix = sparse.diags_array(1 + edges.sum(axis=1)) - edges
        # Scaling to a unit diagonal keeps hubs from slowing the iteration, and keeps symmetry.
        scale = sparse.diags_array(matrix.diagonal() ** -0.5)
        self._scale = scale.diagonal()[:, None]
        self._matrix = sparse.csr_array(scale @ matrix @ scale)
        self._solver = linalg.bicgstab if (edges != edges.T).nnz else linalg.cg

    def __call__(self, right: Floats, guess: Floats | None = None) -> Floats:
        size = np.abs(right).max(initial=0)
        if not size:
            return right
        operator = linalg.LinearOperator(
            (right.size, right.size),
            lambda flat: (self._matrix @ flat.reshape(right.shape)).ravel(),
            dtype=float,
        )
        scale = self._scale / size
        start = None if guess is None else (guess / (self._scale * size)).ravel()
        problem = operator, (right * scale).ravel(), start
        solution, failed = self._solver(*problem, rtol=_TOLERANCE, maxiter=1000)
        if failed:  # BiCGSTAB can break down, on a directed cycle for one.
            solution, _ = linalg.lgmres(*problem, rtol=_TOLERANCE)
        return solution.reshape(right.shape) * (self._scale * size)
