"""Bounds the memory of scoring with NumPy."""

from collections.abc import Callable

import numpy as np

from detectors.arrays import Floats


def in_blocks(score: Callable[[Floats], Floats], rows: Floats, size: int = 256) -> Floats:
    """Scores a few rows at a time, so that what is computed on the way stays in the cache."""
    scores = np.empty(len(rows))
    for start in range(0, len(rows), size):
        scores[start : start + size] = score(rows[start : start + size])
    return scores
