"""What is known apart from the events: records of nodes, and edges that always stand."""

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import Stateful
from stream.batch import Batch
from stream.column import Column
from stream.keys import Keys, KeyTable, grown
from stream.monitors.graph.edges import LARGEST, node_names, pair_keys
from stream.monitors.graph.settings import GraphSettings
from stream.units import NEVER

UNDATED = -NEVER
"""The time of loaded records, which any record from the stream replaces."""


class Records(Stateful):
    """Each node's newest record. When it is full, the oldest records make room."""

    saved = ("_table", "_times", "_numbers", "_words", "evicted")

    def __init__(self, settings: GraphSettings) -> None:
        nodes, self._types = settings.nodes, settings.type_names()
        self.fields = nodes.fields if nodes else []
        self.evicted = 0
        self._id = nodes.id if nodes else ""
        self._type = (nodes and nodes.type) or self._types[0]
        self._table = KeyTable(settings.max_nodes)
        self._times = np.zeros(0, np.int64)
        self._numbers = np.zeros((0, len(self.fields)))
        self._words = np.zeros((0, len(self.fields)), np.uint32)

    def __len__(self) -> int:
        return len(self._table)

    def update(self, records: Batch, times: Ints) -> None:
        named = np.flatnonzero(records.column(self._id).present)
        rows = named[np.argsort(times[named], kind="stable")]
        while len(rows):
            names = node_names(records.column(self._id)[rows], self._type, self._types)
            # Room is made at the very record that needs it, wherever batches are cut.
            slots = self._table.add(names)
            fitting = int(np.argmax(slots < 0)) if slots.min() < 0 else len(slots)
            self._write(slots[:fitting], records[rows[:fitting]], times[rows[:fitting]])
            rows = rows[fitting:]
            if len(rows):
                self._evict()

    def attributes(self, names: Column) -> tuple[Floats, list[bool]]:
        """Numbers as they are, and categories as their rarity in bits; and which are categories."""
        values = np.full((len(names), len(self.fields)), np.nan)
        slots = self._table.find(names)
        known = np.flatnonzero(slots >= 0)
        values[known] = self._numbers[slots[known]]
        categorical = []
        for number, words in enumerate(self._words[slots[known]].T):
            worded = words > 0
            categorical.append(bool(worded.sum() > np.isfinite(values[:, number]).sum()))
            if categorical[-1]:
                _, which, counts = np.unique(words[worded], return_inverse=True, return_counts=True)
                values[:, number] = np.nan
                values[known[worded], number] = np.log2(len(which) / counts[which])
        return values, categorical

    def _write(self, slots: Ints, records: Batch, times: Ints) -> None:
        size = self._table.size
        self._times = grown(self._times, size, UNDATED)
        self._numbers, self._words = grown(self._numbers, size), grown(self._words, size)
        newer = times >= self._times[slots]
        slots = slots[newer]
        self._times[slots] = times[newer]
        for number, name in enumerate(self.fields):
            column = records.column(name)
            worded = column.words | column.identifiers
            numbers = np.where(worded, np.nan, np.clip(column.numbers, -LARGEST, LARGEST))
            self._numbers[slots, number] = numbers[newer]
            self._words[slots, number] = ((column.keys.astype(np.uint32) | 1) * worded)[newer]

    def _evict(self) -> None:
        used = self._table.used()
        order = np.lexsort((self._table.keys[used], self._times[used]))
        oldest = used[order[: len(used) // 8 + 1]]
        self._table.remove(oldest)
        self._times[oldest] = UNDATED
        self.evicted += len(oldest)


class StandingEdges(Stateful):
    """Edges that join their ends in every window that has both."""

    saved = ("_source", "_target", "dropped")

    def __init__(self, limit: int) -> None:
        self.dropped = 0
        self._limit = limit
        self._source = self._target = np.zeros(0, np.uint64)

    def __len__(self) -> int:
        return len(self._source)

    def replace(self, source: Keys, target: Keys) -> None:
        _, rows = np.unique(pair_keys(source, target), return_index=True)
        self.dropped = max(len(rows) - self._limit, 0)
        self._source, self._target = source[rows[: self._limit]], target[rows[: self._limit]]

    def among(self, keys: Keys) -> tuple[Ints, Ints]:
        """Those whose ends are both among the keys, as positions there."""
        order = np.argsort(keys)
        source, target = (
            order[np.minimum(np.searchsorted(keys, ends, sorter=order), len(keys) - 1)]
            for ends in (self._source, self._target)
        )
        inside = (keys[source] == self._source) & (keys[target] == self._target)
        return source[inside], target[inside]
