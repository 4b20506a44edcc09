"""Random projections that roughly keep distances (Johnson and Lindenstrauss)."""

import numpy as np

from detectors import checks
from detectors.arrays import Floats


def random_projection(width: int, target: int, method: str, random: np.random.Generator) -> Floats:
    """A width × target matrix: Gaussian (``basic``), of signs, or with constant diagonals."""
    checks.one_of("jl_method", method, ("basic", "discrete", "circulant", "toeplitz"))
    if method == "basic":
        matrix = random.normal(size=(width, target))
    elif method == "discrete":
        matrix = random.choice([-1.0, 1.0], (width, target))
    else:
        diagonals = np.subtract.outer(np.arange(width), np.arange(target))
        values = random.normal(size=width if method == "circulant" else width + target)
        matrix = values[diagonals] * random.choice([-1.0, 1.0], (width, 1))
    return matrix / np.sqrt(target)
