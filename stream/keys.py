"""Numbers the names in a column, so that per-entity state can live in plain arrays."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from detectors.arrays import Ints, kernel
from detectors.state import State, Stateful
from stream.cells import Bytes, text_buffers
from stream.column import Column

Keys = NDArray[np.uint64]
MAX_NAME_BYTES = 1_024
"""Longer names are told apart in full, and shown cut to this length."""


@kernel
def _probe(index: Ints, keys: Keys, key: np.uint64) -> int:
    """Where this key is in the index, or the empty place where it would go."""
    mask = len(index) - 1
    place = np.int64(key & np.uint64(mask))
    while index[place] >= 0 and keys[index[place]] != key:
        place = (place + 1) & mask
    return int(place)


@kernel
def _find(index: Ints, keys: Keys, wanted: Keys) -> Ints:
    slots = np.empty(len(wanted), np.int64)
    for row in range(len(wanted)):
        slots[row] = index[_probe(index, keys, wanted[row])]
    return slots


@kernel
def _insert(index: Ints, keys: Keys, wanted: Keys, slots: Ints, vacant: Ints) -> Ints:
    """Gives vacant slots to the rows without one. Returns the rows that took a new slot."""
    rows, taken = np.empty(len(vacant), np.int64), 0
    for row in range(len(wanted)):
        if slots[row] < 0 and wanted[row]:
            place = _probe(index, keys, wanted[row])
            if index[place] < 0 and taken < len(vacant):
                index[place], keys[vacant[taken]], rows[taken] = vacant[taken], wanted[row], row
                taken += 1
            slots[row] = index[place]
    return rows[:taken]


@kernel
def _delete(index: Ints, keys: Keys, slots: Ints) -> None:
    """Moves later entries back over each hole, so that no tombstones pile up."""
    mask = len(index) - 1
    for slot in slots:
        hole = _probe(index, keys, keys[slot])
        place = (hole + 1) & mask
        while index[place] >= 0:
            home = np.int64(keys[index[place]] & np.uint64(mask))
            if (place - home) & mask >= (place - hole) & mask:
                index[hole], hole = index[place], place
            place = (place + 1) & mask
        index[hole], keys[slot] = -1, 0


@kernel
def _gather(data: Bytes, starts: Ints, lengths: Ints) -> tuple[Ints, Bytes]:
    """Those runs of bytes end to end, each cut to a whole character within the limit."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for cell in range(len(starts)):
        length = min(lengths[cell], MAX_NAME_BYTES)
        while length < lengths[cell] and data[starts[cell] + length] & 0xC0 == 0x80:
            length -= 1
        offsets[cell + 1] = offsets[cell] + length
    packed = np.empty(offsets[-1], np.uint8)
    for cell in range(len(starts)):
        for at in range(offsets[cell + 1] - offsets[cell]):
            packed[offsets[cell] + at] = data[starts[cell] + at]
    return offsets, packed


def _packed(data: Bytes, starts: Ints, lengths: Ints) -> tuple[Ints, Bytes]:
    view = data.view()
    view.flags.writeable = False  # One signature, so one compilation.
    return _gather(view, starts.astype(np.int64), lengths.astype(np.int64))


def grown(array: NDArray, length: int, fill: float = 0) -> NDArray:
    """The array with at least `length` rows. It grows by half, so growth takes linear time."""
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger


class KeyTable(Stateful):
    """Up to `limit` names, each with a slot below `size` that is its own until it is removed.

    New names take freed slots first, in order of first appearance, so slots do not depend on
    where batches are cut. Names are told apart by their 64-bit `Column.keys`.

    >>> table = KeyTable(limit=2)
    >>> table.add(Column.of(["a", "b", "a", None, "c"])).tolist()
    [0, 1, 0, -1, -1]
    >>> table.remove(np.array([0]))
    >>> table.names(table.add(Column.of(["c", "b"]))).strings()
    ['c', 'b']
    """

    saved = ("size", "_keys", "_starts", "_lengths", "_text", "_written", "_freed")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.size = 0
        self._keys = np.zeros(0, np.uint64)
        self._starts: Ints = np.zeros(0, np.int64)
        self._lengths = np.zeros(0, np.int16)
        self._text = np.zeros(0, np.uint8)
        self._written = 0
        self._freed = np.zeros(0, np.int64)
        self._reindex(0)

    def __len__(self) -> int:
        return self.size - len(self._freed)

    @property
    def keys(self) -> Keys:
        """Each slot's key, or 0 if it is free. Unlike slots, keys do not depend on arrival."""
        return self._keys[: self.size]

    def used(self) -> Ints:
        return np.flatnonzero(self.keys)

    def find(self, names: Column) -> Ints:
        """Each cell's slot; -1 if it is missing or unknown."""
        return _find(self._index, self._keys, names.keys)

    def add(self, names: Column) -> Ints:
        """Each cell's slot; -1 if it is missing, or new when the table is full."""
        slots = self.find(names)
        unknown = int(np.count_nonzero((slots < 0) & names.present))
        room = min(unknown, self.limit - len(self))
        if room <= 0:
            return slots
        reused = self._freed[:room]
        end = self.size + room - len(reused)
        vacant = np.concatenate([reused, np.arange(self.size, end)])
        self._reserve(end)
        rows = _insert(self._index, self._keys, names.keys, slots, vacant)
        self.size += max(len(rows) - len(reused), 0)
        self._freed = self._freed[len(rows) :]
        offsets, data = text_buffers(names.text)
        self._write(slots[rows], *_packed(data, offsets[rows], offsets[rows + 1] - offsets[rows]))
        return slots

    def remove(self, slots: Ints) -> None:
        slots = np.unique(slots).astype(np.int64)
        slots = slots[self._keys[slots] != 0]
        _delete(self._index, self._keys, slots)
        self._lengths[slots] = 0
        self._freed = np.concatenate([self._freed, slots])

    def names(self, slots: Ints) -> Column:
        offsets, data = _packed(self._text, self._starts[slots], self._lengths[slots])
        buffers = pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)
        return Column(pa.StringArray.from_buffers(len(slots), *buffers))

    def restore(self, state: State) -> None:
        super().restore(state)
        self._reindex(self.size)

    def _reserve(self, size: int) -> None:
        self._keys, self._starts = grown(self._keys, size), grown(self._starts, size)
        self._lengths = grown(self._lengths, size)
        if 2 * size > len(self._index):
            self._reindex(size)

    def _reindex(self, size: int) -> None:
        self._index = np.full(16 << (size // 8).bit_length(), -1, np.int32)
        used = self.used()
        _insert(self._index, self._keys, self._keys[used], np.full(len(used), -1), used)

    def _write(self, slots: Ints, offsets: Ints, data: Bytes) -> None:
        if self._written + len(data) > len(self._text):
            # Growing is the time to drop the names that were removed.
            starts, kept = _packed(self._text, self._starts, self._lengths)
            self._starts, self._written = starts[:-1], len(kept)
            self._text = grown(kept, 2 * (len(kept) + len(data)) + len(self._starts))
        self._starts[slots], self._lengths[slots] = self._written + offsets[:-1], np.diff(offsets)
        self._text[self._written : self._written + len(data)] = data
        self._written += len(data)
