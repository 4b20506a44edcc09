"""The edges of a rolling window: each interval is added once, and later taken away."""

from collections import deque
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.state import State, Stateful
from stream.monitors.graph.edges import COUNT, FIELDS
from stream.monitors.graph.tally import added_up
from stream.units import NEVER


class Pane(NamedTuple):
    """The edges of one interval. A code is the source's slot, shifted, and the target's."""

    start: int
    codes: Ints
    sums: Floats


def ends_of(codes: Ints) -> tuple[Ints, Ints]:
    return codes >> 32, codes & 0xFFFFFFFF


class Window(Stateful):
    """`limit` bounds the rows of all its panes together. Past it, the oldest panes leave early."""

    saved = ("dropped", "cut_at")
    codes: Ints
    sums: Floats

    def __init__(self, fields: int, limit: int) -> None:
        self.dropped = 0
        self.cut_at = -NEVER
        """The start of the latest interval that lost events to a limit."""
        self._limit = limit
        self._width = FIELDS + 2 * fields
        self._panes: deque[Pane] = deque()
        self._rebuild()

    @property
    def start(self) -> int:
        return self._panes[0].start if self._panes else NEVER

    def note_loss(self, start: int, events: int) -> None:
        if events:
            self.dropped += events
            self.cut_at = max(self.cut_at, start)

    def add(self, pane: Pane) -> None:
        if len(pane.codes):
            self._panes.append(pane)
            self._rows += len(pane.codes)
            self.codes, self.sums, _ = _merge(self.codes, self.sums, pane.codes, pane.sums, 1.0)

    def expire(self, start: int, room: int = 0) -> list[Pane]:
        """Takes out the panes from before `start`, and more until `room` rows would fit."""
        gone: list[Pane] = []
        while self._panes and (self.start < start or self._rows + room > self._limit):
            gone.append(pane := self._panes.popleft())
            self._rows -= len(pane.codes)
            if pane.start >= start:
                self.note_loss(pane.start, int(pane.sums[:, COUNT].sum()))
        for pane in gone:
            precise = bool(self._panes)
            if precise:
                merged = _merge(self.codes, self.sums, pane.codes, pane.sums, -1.0)
                self.codes, self.sums, precise = merged
            if not precise:
                self._rebuild()
                break
        return gone

    def state(self) -> State:
        return {**super().state(), "panes": [list(pane) for pane in self._panes]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._panes = deque(Pane(*pane) for pane in state["panes"])
        self._rebuild()

    def _rebuild(self) -> None:
        codes = np.concatenate([np.zeros(0, np.int64), *(pane.codes for pane in self._panes)])
        sums = np.concatenate([np.zeros((0, self._width)), *(pane.sums for pane in self._panes)])
        self._rows = len(codes)
        self.codes, self.sums = added_up(codes, sums)


@kernel
def _merge(
    codes: Ints, sums: Floats, other_codes: Ints, other_sums: Floats, sign: float
) -> tuple[Ints, Floats, bool]:
    """Adds or subtracts sorted tables, and says whether a huge value left the sums precise."""
    most, width = len(codes) + (len(other_codes) if sign > 0 else 0), sums.shape[1]
    new_codes, new_sums = np.empty(most, np.int64), np.empty((most, width))
    mine = theirs = count = 0
    precise = True
    while mine < len(codes) or theirs < len(other_codes):
        one = codes[mine] if mine < len(codes) else NEVER
        other = other_codes[theirs] if theirs < len(other_codes) else NEVER
        new_codes[count] = min(one, other)
        for column in range(width):
            total = sums[mine, column] if one <= other else 0.0
            if other <= one:
                total += sign * other_sums[theirs, column]
            new_sums[count, column] = total
        if new_sums[count, COUNT] > 0:
            if sign < 0 and one == other:
                precise &= _tidy(new_sums[count], other_sums[theirs])
            count += 1
        mine += one <= other
        theirs += other <= one
    return new_codes[:count], new_sums[:count], precise


@kernel
def _tidy(left: Floats, removed: Floats) -> bool:
    """Zeroes the totals of nothing, and says whether the others survived the subtraction."""
    precise = True
    for total in range(1, len(left), 2):
        size = abs(removed[total])
        if left[total - 1] == 0:
            left[total] = 0
        elif abs(left[total]) < 1e-6 * size and (left[total] != 0 or size > 1e9):
            precise = False
    return precise
