"""The events since the last cut: scored and judged, not yet learned."""

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.state import State, Stateful

NORMAL, UNLEARNED = -1, -2
"""What stands in place of an incident's serial number."""
_CLEARLY_ODD = 3.0
_FEWEST_IN_A_FLOOD, _FLOOD_SHARE = 16, 0.05

Parts = tuple[Floats, Floats, Floats, Ints]


class Run(Stateful):
    """Rows, raw scores, surprises and incident serials, in order."""

    def __init__(self) -> None:
        self._pieces: list[Parts] = []
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, rows: Floats, raw: Floats, surprise: Floats, serials: Ints) -> None:
        self._pieces.append((rows, raw, surprise, serials))
        self._length += len(rows)

    def whole(self) -> Parts:
        if len(self._pieces) > 1:
            rows, raw, surprise, serials = map(np.concatenate, zip(*self._pieces, strict=True))
            self._pieces = [(rows, raw, surprise, serials)]
        return self._pieces[0]

    def withdraw(self, serial: int) -> Floats | None:
        """Takes an incident's rows out of what will be learned or held, and returns them."""
        if not self._length:
            return None
        rows, raw, surprise, serials = self.whole()
        own = serials == serial
        self._pieces = [(rows, raw, surprise, np.where(own, UNLEARNED, serials))]
        return rows[own]

    def state(self) -> State:
        return {"pieces": [self.whole()] if self._length else []}

    def restore(self, state: State) -> None:
        self._pieces = list(map(tuple, state["pieces"]))
        self._length = sum(len(piece[0]) for piece in self._pieces)


def widen_floods(serials: Ints, surprise: Floats) -> tuple[Ints, Mask]:
    """Gives an incident that floods a stretch of the run the unflagged rows in it as well.

    When much of the traffic alerts, the rest is probably the same change seen less clearly, and
    learning it would end the incident unannounced. Also returns which rows lie in a flood.
    """
    flooded = np.zeros(len(serials), bool)
    odd = np.flatnonzero((serials >= 0) & (surprise >= _CLEARLY_ODD))
    if len(odd) < _FEWEST_IN_A_FLOOD:
        return serials, flooded
    serials = serials.copy()
    incidents, counts = np.unique(serials[odd], return_counts=True)
    for serial in incidents[counts >= _FEWEST_IN_A_FLOOD]:
        own = odd[serials[odd] == serial]
        reach = _FEWEST_IN_A_FLOOD - 1
        dense = own[reach:] - own[:-reach] < _FEWEST_IN_A_FLOOD / _FLOOD_SHARE
        edges = np.zeros(len(serials) + 1, int)
        edges[own[:-reach][dense]] += 1
        edges[own[reach:][dense] + 1] -= 1
        inside = np.cumsum(edges[:-1]) > 0
        serials[inside & (serials == NORMAL)] = serial
        flooded |= inside
    return serials, flooded
