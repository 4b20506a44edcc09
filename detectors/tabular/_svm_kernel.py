"""The similarity functions of support vector machines, as matrix products."""

from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats
from detectors.tabular._blocks import in_blocks
from detectors.tabular._spread import squared_lengths

KERNELS = ("rbf", "linear", "poly", "sigmoid")
_UNDERFLOW = -700.0
"""The exponential is slow below this, and as good as zero."""
_LEAST_LEVEL = 1e-300


def seeded(machine: Any) -> Any:
    """A one-class machine uses no chance, yet draws a seed from the global generator."""
    machine.random_state = 0
    return machine


def resolve_gamma(gamma: Any, rows: Floats) -> float:
    """``auto`` and ``scale`` mean what they do in scikit-learn."""
    if isinstance(gamma, str):
        checks.one_of("gamma", gamma, ("auto", "scale"))
        return 1 / rows.shape[1] / ((gamma == "scale" and float(rows.var())) or 1.0)
    if gamma <= 0:
        raise ValueError(f"gamma must be positive, got {gamma}")
    return float(gamma)


class Similarity:
    """A kernel between any rows and a fixed set of vectors."""

    def __init__(self, vectors: Floats, kind: str, gamma: float, degree: int, coef0: float) -> None:
        checks.one_of("kernel", kind, KERNELS)
        self._kind, self._gamma, self._degree, self._coef0 = kind, gamma, degree, coef0
        if kind == "rbf":
            # Centring keeps the expanded square from cancelling on fields far from zero.
            self._centre = np.median(vectors, axis=0)
            centred = vectors - self._centre
            ones = np.ones(len(vectors))
            vectors = -gamma * np.column_stack([-2 * centred, squared_lengths(centred), ones])
        self._columns = np.ascontiguousarray(vectors.T)
        self._block = max(2**16 // len(vectors), vectors.shape[1], 16)

    def to_vectors(self, rows: Floats) -> Floats:
        if self._kind != "rbf":
            return self._from_products(rows @ self._columns)
        return _exponential(self._exponents(rows))

    def to_itself(self, rows: Floats) -> Floats:
        if self._kind == "rbf":
            return np.ones(len(rows))
        return self._from_products(squared_lengths(rows))

    def weighted_sum(self, rows: Floats, weights: Floats) -> Floats:
        return in_blocks(lambda block: self.to_vectors(block) @ weights, rows, self._block)

    def log_shortfall(self, rows: Floats, weights: Floats, level: float) -> Floats:
        """log(level ÷ weighted sum) for ``rbf``. It goes on growing where the sum underflows."""

        def log_sum(block: Floats) -> Floats:
            exponents = self._exponents(block)
            highest = exponents.max(axis=1)
            exponents -= highest[:, None]
            return highest + np.log(_exponential(exponents) @ weights)

        return np.log(max(level, _LEAST_LEVEL)) - in_blocks(log_sum, rows, self._block)

    def _exponents(self, rows: Floats) -> Floats:
        extended = np.ones((len(rows), len(self._columns)))
        extended[:, :-2] = rows - self._centre
        extended[:, -1] = squared_lengths(extended[:, :-2])
        return extended @ self._columns

    def _from_products(self, products: Floats) -> Floats:
        if self._kind == "linear":
            return products
        shifted = self._gamma * products + self._coef0
        if self._kind == "sigmoid":
            return np.tanh(shifted, out=shifted)
        power = np.ones_like(shifted)
        for _ in range(self._degree):  # Many times faster than a general power.
            power *= shifted
        return power


def _exponential(exponents: Floats) -> Floats:
    return np.exp(exponents.clip(_UNDERFLOW, 0, out=exponents), out=exponents)
