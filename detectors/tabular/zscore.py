"""The largest z-score among a row's fields."""

from dataclasses import dataclass

import numpy as np

from detectors.arrays import Floats
from detectors.tabular._fences import FenceDetector
from detectors.tabular._spread import Standardiser, spread_or_fallback

_MAD_OF_A_GAUSSIAN = 0.6744897501960817


@dataclass(eq=False, repr=False)
class ZScore(FenceDetector):
    """Scores a row by its farthest field, in standard deviations from the mean.

    With `robust`, the median and its absolute deviation stand in, which outliers in the training
    rows cannot inflate. `fence=3` flags what lies beyond three deviations.

    Cost: one pass over the fields.
    Blind spots: broken correlations, gaps between modes. Skewed fields are flagged too often.

    >>> ZScore(fence=3).fit([[9], [11], [9], [11]]).predict([[12], [14]]).tolist()
    [0, 1]
    """

    contamination: float = 0.1
    fence: float | None = None
    robust: bool = False

    def learn(self, rows: Floats) -> None:
        if self.robust:
            self.centre_ = np.median(rows, axis=0)
            deviation = np.median(np.abs(rows - self.centre_), axis=0)
            self.spread_ = spread_or_fallback(deviation / _MAD_OF_A_GAUSSIAN, rows)
        else:
            moments = Standardiser.of(rows)
            self.centre_, self.spread_ = moments.centre, moments.spread
