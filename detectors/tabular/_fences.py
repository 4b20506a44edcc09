"""Detectors that judge each field alone, by its distance from a centre."""

from typing import Self

import numpy as np

from detectors.arrays import Floats, kernel
from detectors.inductive import InductiveDetector


class FenceDetector(InductiveDetector):
    """A `fence`, when given, is the threshold, in place of the `contamination` share."""

    fence: float | None
    centre_: Floats
    spread_: Floats

    def score(self, rows: Floats) -> Floats:
        return _farthest(rows, self.centre_, self.spread_)

    def _record_training_scores(self, scores: Floats) -> Self:
        super()._record_training_scores(scores)
        if self.fence is not None:
            self.threshold_ = float(self.fence)
            self.labels_ = (scores > self.threshold_).astype(int)
        return self


@kernel
def _farthest(rows: Floats, centre: Floats, spread: Floats) -> Floats:
    scores = np.zeros(len(rows))
    for row in range(len(rows)):
        for field in range(len(centre)):
            scores[row] = max(scores[row], abs(rows[row, field] - centre[field]) / spread[field])
    return scores
