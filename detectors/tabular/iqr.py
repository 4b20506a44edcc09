"""Tukey's fences."""

from dataclasses import dataclass

import numpy as np

from detectors.arrays import Floats
from detectors.tabular._fences import FenceDetector
from detectors.tabular._spread import spread_or_fallback


@dataclass(eq=False, repr=False)
class IQR(FenceDetector):
    """Scores a row by how many interquartile ranges its farthest field lies outside the quartiles.

    Rows inside every box score below 0. `fence=1.5` flags what a box plot would. A field whose
    quartiles are equal is measured in standard deviations.

    Cost: one pass over the fields.
    Blind spots: broken correlations, gaps between modes. Long tails are flagged too often.

    >>> IQR().fit([[1], [2], [3], [4], [5]]).decision_function([[3], [7]]).tolist()
    [-0.5, 1.5]
    """

    contamination: float = 0.1
    fence: float | None = None

    def learn(self, rows: Floats) -> None:
        lower, upper = np.quantile(rows, [0.25, 0.75], axis=0)
        self.centre_, self.spread_ = (lower + upper) / 2, spread_or_fallback(upper - lower, rows)

    def score(self, rows: Floats) -> Floats:
        return super().score(rows) - 0.5
