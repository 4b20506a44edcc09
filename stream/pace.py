"""How many items a monitor scores per second of event time: what turns a budget into a surprise."""

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.state import Stateful
from stream.units import DAY, HOUR, NEVER, SECOND

_FEWEST_ITEMS = 1_000


@kernel
def _follow(clock: Ints, last: int, totals: Floats) -> Floats:
    items, elapsed = totals
    per_second = np.empty(len(clock))
    for row, now in enumerate(clock):
        if now > last:
            step = float(now - last) if last > -NEVER else 0.0
            if items > 100:
                # An outage says nothing about the pace on either side of it.
                step = min(step, elapsed / 2 + HOUR)
            elapsed += step
            if items > _FEWEST_ITEMS:
                fading = DAY / (DAY + step)
                items, elapsed = items * fading, elapsed * fading
            last = now
        items += 1
        per_second[row] = items * SECOND / max(elapsed, SECOND)
    totals[0], totals[1] = items, elapsed
    return per_second


class Pace(Stateful):
    """The mean over about the last day, or the last thousand items if they took longer."""

    saved = ("_totals",)

    def __init__(self) -> None:
        self._totals = np.zeros(2)

    def follow(self, clock: Ints, last: int) -> Floats:
        """The pace at each item, given its clock and the clock before the first."""
        return _follow(clock, last, self._totals)
