"""The nodes that a graph monitor knows, and which of them have met."""

import numpy as np

from detectors.arrays import Ints, Mask, kernel
from detectors.state import Stateful
from stream.column import Column
from stream.keys import Keys, KeyTable, grown
from stream.monitors.graph.edges import pair_keys

_BITS_PER_PAIR = 16
_FIRST_PAIRS = 1 << 14


class Nodes(Stateful):
    """When it is full, the nodes seen longest ago make room, but none that is in the window."""

    saved = ("table", "types", "seen", "evicted")

    def __init__(self, limit: int) -> None:
        self.table = KeyTable(limit)
        self.types = np.zeros(0, np.int8)
        self.seen = np.zeros(0, np.int64)
        self.evicted = 0

    def make_room(self, names: Column, window_start: int) -> Ints:
        """Returns the slots that it freed."""
        table = self.table
        if len(table) + len(names) <= table.limit:
            return np.zeros(0, np.int64)
        slots = table.find(names)
        lacking = len(table) + len(np.unique(names.keys[slots < 0])) - table.limit
        if lacking <= 0:
            return np.zeros(0, np.int64)
        idle = (table.keys != 0) & (self.seen[: table.size] < window_start)
        idle[slots[slots >= 0]] = False
        oldest = np.flatnonzero(idle)[np.argsort(self.seen[: table.size][idle], kind="stable")]
        oldest = oldest[: max(lacking, table.limit // 16)]
        table.remove(oldest)
        self.evicted += len(oldest)
        return oldest

    def admit(self, names: Column, types: Ints, time: int) -> Ints:
        """Each name's slot, or -1 if there is no room."""
        slots = self.table.add(names)
        size, fits = self.table.size, slots >= 0
        self.types, self.seen = grown(self.types, size), grown(self.seen, size)
        self.types[slots[fits]], self.seen[slots[fits]] = types[fits], time
        return slots


class Acquaintance(Stateful):
    """The pairs that have had an edge, either way: at least the last `limit` of them.

    It is a row of Bloom filters of growing size, so a few new pairs in a hundred pass for old.
    """

    saved = ("_filters", "_room")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._filters: list[Ints] = []
        self._room = 0

    def add(self, one: Keys, other: Keys) -> None:
        if len(one) > self._room:
            sizes = [len(bits) * 8 // _BITS_PER_PAIR for bits in self._filters]
            wanted = min(8 * max(sizes, default=0), self._limit)
            self._room = 1 << (max(wanted, len(one), _FIRST_PAIRS) - 1).bit_length()
            if sizes and sizes[-1] >= self._limit:
                del self._filters[:-1]
            self._filters.append(np.zeros(self._room * _BITS_PER_PAIR // 8, np.uint8))
        if len(one):
            self._room -= int(_probe(self._filters[-1], _unordered(one, other), True).sum())

    def strangers(self, one: Keys, other: Keys) -> Mask:
        pairs, strange = _unordered(one, other), np.ones(len(one), bool)
        for bits in self._filters:
            strange &= _probe(bits, pairs, False)
        return strange


def _unordered(one: Keys, other: Keys) -> Keys:
    return pair_keys(np.minimum(one, other), np.maximum(one, other))


@kernel
def _probe(bits: Ints, pairs: Keys, insert: bool) -> Mask:
    """Which pairs were absent."""
    absent = np.zeros(len(pairs), np.bool_)
    mask = len(bits) * 8 - 1
    for at, pair in enumerate(pairs):
        place, stride = np.int64(pair >> np.uint64(16)), np.int64(pair & np.uint64(0xFFFF)) | 1
        for _ in range(3):
            place = (place + stride) & mask
            absent[at] |= not bits[place >> 3] & (1 << (place & 7))
            if insert:
                bits[place >> 3] |= 1 << (place & 7)
    return absent
