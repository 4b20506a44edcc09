"""When a run of events ends, and when the model is refitted."""

import numpy as np

from detectors.arrays import Floats
from detectors.state import Stateful
from stream.monitors.inductive.reference import Reference
from stream.units import HOUR, NEVER

SHORTEST_RUN, LONG_RUN = 128, 4096
_SPARE_REFITS, _EVENTS_PER_SPARE = 32.0, 32_768
_WHILE_DRIFTING = 65_536


def too_many_high(surprise: Floats) -> bool:
    """Far more mild surprises than chance gives: the model is falling behind."""
    return any(
        np.count_nonzero(surprise > level) > 6 + 3 * len(surprise) * 10**-level
        for level in (1.5, 2.5)
    )


class Rhythm(Stateful):
    """Refits come often while the reference fills; then on signs of change, or `refit_every`.

    Each fit has a tail of its own, so a model that still suits is best left alone. Early refits
    are rationed, so that a stream that never settles cannot slow its monitor down.
    """

    saved = ("run_length", "seen", "unfitted", "_started", "_spare")

    def __init__(self, first_run: int, refit_every: int) -> None:
        self.run_length = first_run
        self.seen = self.unfitted = 0
        self._refit_every = refit_every
        self._started = -NEVER
        self._spare = _SPARE_REFITS

    def is_refit_due(self, reference: Reference, restless: bool, drifting: bool) -> bool:
        """`restless`: the model scores badly. `drifting`: the input has only moved."""
        due = self._refit_every
        if reference.is_young:
            due = min(due, len(reference) // 3)
        if drifting:
            due = min(due, self.seen // 4, _WHILE_DRIFTING)
        if self.unfitted >= max(due, 1):
            return True
        is_early = restless and self._spare >= 1 and self.unfitted >= len(reference) // 16
        self._spare -= is_early
        return is_early

    def plan(self, clock: int, new_normal: int, eventful: bool, rows: Floats) -> None:
        """Long runs are cheap; short ones let a change be followed, or accepted, on time."""
        longest = 4 * LONG_RUN if rows.shape[1] <= 32 else LONG_RUN
        length = min(2 * len(rows), longest, self._refit_every, self.seen // 4)
        elapsed = max(clock - self._started, 1) if self._started > -NEVER else 1
        length = min(length, len(rows) * min(new_normal, HOUR) // elapsed)
        earned = max(len(rows) / _EVENTS_PER_SPARE, elapsed / HOUR)
        self._spare = min(self._spare + earned, _SPARE_REFITS)
        self._started = clock
        if eventful:
            length = min(length, max(self.seen // 256, SHORTEST_RUN), 1024)
        self.run_length = max(SHORTEST_RUN, length)
