"""Puts the dimensions of vectors on one scale."""

import numpy as np

from detectors.arrays import Floats


class Standardiser:
    """Mean 0 and deviation 1. A dimension that is constant but for rounding keeps its scale.

    >>> Standardiser(np.array([[1.0, 5.0], [3.0, 5.0]])).transform(np.array([[4.0, 6.0]])).tolist()
    [[2.0, 1.0]]
    """

    def __init__(self, vectors: Floats) -> None:
        self.mean_ = vectors.mean(axis=0, dtype=np.float64)
        deviation = vectors.std(axis=0, dtype=np.float64)
        self.scale_ = np.where(deviation > 1e-10 * np.abs(self.mean_), deviation, 1.0)

    def transform(self, vectors: Floats) -> Floats:
        return (vectors - self.mean_) / self.scale_
