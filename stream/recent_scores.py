"""The last few scores of the entities seen most recently, in a table of fixed size."""

import numpy as np
from numpy.typing import NDArray

from detectors.arrays import Floats, Ints, kernel
from detectors.state import State, Stateful
from stream.column import Column

DEPTH = 8
_WAYS = 8
"""An entity may sit in any of this many neighbouring slots, and displaces the stalest."""
Keys = NDArray[np.uint64]
_COLUMNS = {"time": np.int64, "surprise": np.float32, "limit": np.float32, "serial": np.int64}


@kernel
def _place(keys: Keys, owners: Keys, counts: Ints, used: Ints, turn: int) -> tuple[Ints, int]:
    """Where each item goes in the table (-1 if it has no entity), and how many were displaced."""
    places = np.full(len(keys), -1)
    evicted = 0
    last_set = np.uint64(len(owners) // _WAYS - 1)
    for row, key in enumerate(keys):
        if key == 0:
            continue
        first = int(np.int64(key & last_set)) * _WAYS
        slot = first
        for other in range(first, first + _WAYS):
            if owners[other] == key:
                slot = other
                break
            if used[other] < used[slot]:
                slot = other
        if owners[slot] != key:
            evicted += owners[slot] != 0
            owners[slot], counts[slot] = key, 0
        places[row] = slot * DEPTH + counts[slot] % DEPTH
        counts[slot] += 1
        used[slot] = turn + row
    return places, evicted


class RecentScores(Stateful):
    """
    >>> recent, who = RecentScores(16), Column.of(["a", "b", "a"])
    >>> recent.record(who.keys, np.arange(3), np.array([0.5, 1, 9]), 6, np.array([-1, -1, 0]))
    >>> recent.of("a")
    [(0, 0.5, 6.0, -1), (2, 9.0, 6.0, 0)]
    """

    def __init__(self, entities: int) -> None:
        self.evicted = 0
        self._turn = 1
        size = max(_WAYS, 1 << (entities - 1).bit_length())
        self._owners = np.zeros(size, np.uint64)
        self._counts = np.zeros(size, np.int64)
        self._used = np.zeros(size, np.int64)
        # One spare item at the end takes those without an entity.
        self._items = np.zeros(size * DEPTH + 1, list(_COLUMNS.items()))

    def record(self, keys: Keys, *columns: Ints | Floats) -> None:
        """Takes each item's time, surprise, threshold, and incident's serial number or -1."""
        places, evicted = _place(keys, self._owners, self._counts, self._used, self._turn)
        self._turn += len(keys)
        self.evicted += evicted
        for name, values in zip(_COLUMNS, columns, strict=True):
            self._items[name][places] = values

    def of(self, entity: str) -> list[tuple[int, float, float, int]]:
        """The oldest first. A surprise is NaN while warming up."""
        slots = np.flatnonzero(self._owners == Column.of([entity]).keys[0])
        return self._items[self._places(slots)[1]].tolist()

    def state(self) -> State:
        slots = np.flatnonzero(self._owners)
        keys, places = self._places(slots[np.argsort(self._used[slots])])
        columns = {name: self._items[name][places] for name in _COLUMNS}
        return {"evicted": self.evicted, "keys": keys, **columns}

    def restore(self, state: State) -> None:
        for table in (self._owners, self._counts, self._used):
            table[:] = 0
        self.record(state["keys"], *(state[name] for name in _COLUMNS))
        self.evicted = state["evicted"]

    def _places(self, slots: Ints) -> tuple[Keys, Ints]:
        """The owner and place of every item in these slots, each slot's oldest first."""
        numbers = self._counts[slots, None] + np.arange(-DEPTH, 0)
        held = numbers >= 0
        places = slots[:, None] * DEPTH + numbers % DEPTH
        return np.repeat(self._owners[slots], held.sum(axis=1)), places[held]
