"""How many separate chances of a false alert several measures, or overlapping windows, give."""

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import Stateful

NOTABLE = 2.0
"""A surprise that is common enough to count, and rare enough to behave as an alert does."""
_COMPARED = 1000


class Chances(Stateful):
    """Both numbers are counted from notable nodes, and start at their cautious ends."""

    saved = ("_nodes", "_notable", "_windows", "_starts", "_last")

    def __init__(self, measures: int, overlap: float) -> None:
        self._measures = measures
        self._overlap = overlap
        self._nodes, self._notable = 5 * 10**NOTABLE, 5.0 * measures
        self._windows = self._starts = 10.0
        self._last: Ints = np.zeros(0, np.int64)

    @property
    def repeats(self) -> float:
        """In how many windows in a row a chance anomaly tends to show."""
        return min(self._windows / self._starts, self._overlap)

    def of_any(self, highest: Floats) -> Floats:
        """The surprise that any of the measures is this surprising."""
        # Measures that move together, or never, are fewer chances than their number.
        measures = min(max(self._notable / self._nodes * 10**NOTABLE, 1), self._measures)
        return highest + np.log10((1 + (measures - 1) * 10.0**-highest) / measures)

    def count_measures(self, highest: Floats) -> None:
        notable = min(int(np.count_nonzero(highest > NOTABLE)), len(highest) / 10 + 1)
        self._nodes = 0.98 * self._nodes + len(highest)
        self._notable = 0.98 * self._notable + notable

    def count_repeats(self, slots: Ints, surprise: Floats) -> None:
        if self._overlap <= 1:
            return
        notable = slots[surprise > NOTABLE]
        if now := set(notable[:_COMPARED].tolist()):
            # Each window counts once, so that one large incident does not decide.
            self._windows = 0.999 * self._windows + 1
            self._starts = 0.999 * self._starts + len(now - set(self._last.tolist())) / len(now)
        self._last = notable[: 2 * _COMPARED]
