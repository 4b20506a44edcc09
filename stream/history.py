"""What a lane remembers of its recent scores, for those who watch it."""

from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import Stateful
from stream.monitors.base import Scores


class History(Stateful):
    saved = ("scored", "surprise", "limit")

    def __init__(self) -> None:
        self.scored = 0
        self.surprise: float | None = None
        self.limit: float | None = None

    def record(self, scores: Scores, per_second: Floats, limits: Floats, serials: Ints) -> None:
        """Sees every run of scores, with each item's pace, threshold and incident (-1 if none)."""
        self.limit = float(limits[-1])
        scored = scores.surprise[~np.isnan(scores.surprise)]
        if len(scored):
            self.scored += len(scored)
            self.surprise = float(scored.max())

    def summary(self) -> dict[str, Any]:
        return {"scored": self.scored, "surprise": self.surprise, "limit": self.limit}
