"""One window's graph, with its nodes numbered from 0."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Ints, Mask, kernel
from detectors.graph._adjacency import Links
from stream.column import Column
from stream.keys import Keys
from stream.monitors.graph.background import Records, StandingEdges
from stream.monitors.graph.edges import COUNT, FIELDS, WEIGHT
from stream.monitors.graph.nodes import Acquaintance, Nodes
from stream.monitors.graph.window import Window

RARITY = "rarity of "
"""Starts the name of an attribute that stands for a category."""


class Attribute(NamedTuple):
    """One number for each node, NaN where it has none."""

    name: str
    values: Floats
    counterpart: int
    """The attribute of its neighbours that it should resemble: what they get, for what it sends."""


@dataclass(frozen=True)
class Snapshot:
    """Edges are distinct, and sorted by source and then target."""

    start: int
    end: int
    slots: Ints
    names: Column
    keys: Keys
    types: Ints
    source: Ints
    target: Ints
    count: Floats
    weight: Floats
    attributes: list[Attribute]
    standing: tuple[Ints, Ints] | None
    acquaintance: Acquaintance
    cut_short: bool

    def __len__(self) -> int:
        return len(self.slots)

    @cached_property
    def links(self) -> Links:
        source, target = self.source, self.target
        if self.standing:
            source = np.concatenate([source, self.standing[0]], dtype=np.int32)
            target = np.concatenate([target, self.standing[1]], dtype=np.int32)
        return Links.of(len(self), source, target)

    @cached_property
    def by_type(self) -> list[tuple[int, Ints | slice]]:
        present = np.flatnonzero(np.bincount(self.types)).tolist()
        if len(present) == 1:
            return [(present[0], slice(None))]
        return [(number, np.flatnonzero(self.types == number)) for number in present]

    def strangers(self, edges: Ints) -> Mask:
        """Which of these edges join nodes that had not met before this window."""
        ends = self.keys[self.source[edges]], self.keys[self.target[edges]]
        return self.acquaintance.strangers(*ends)


@dataclass
class Camera:
    """Takes snapshots of a window."""

    window: Window
    nodes: Nodes
    acquaintance: Acquaintance
    records: Records
    standing: StandingEdges

    def __post_init__(self) -> None:
        self._numbers = np.zeros(0, np.int32)

    def take(self, start: int, end: int, fields: list[str]) -> Snapshot:
        """`fields` names the summed fields as alerts should."""
        table, codes, sums = self.nodes.table, self.window.codes, self.window.sums
        if len(self._numbers) < table.size:
            self._numbers = np.zeros(2 * table.size, np.int32)
        slots = np.sort(_distinct_ends(codes, self._numbers))
        source, target = _renumbered(codes, slots, self._numbers)
        names, keys = table.names(slots), table.keys[slots]
        attributes = []
        for number, field in enumerate(fields):
            present, total = sums[:, FIELDS + 2 * number : FIELDS + 2 * number + 2].T
            for ends, way, other in ((source, "sent", 1), (target, "received", 0)):
                means = _means(ends, total, present, len(slots))
                attributes.append(Attribute(f"mean {field} {way}", means, 2 * number + other))
        if self.records.fields:
            values, categorical = self.records.attributes(names)
            for number, field in enumerate(self.records.fields):
                name = RARITY + field if categorical[number] else field
                attributes.append(Attribute(name, values[:, number], len(attributes)))
        return Snapshot(
            *(start, end, slots, names, keys, self.nodes.types[slots], source, target),
            count=sums[:, COUNT],
            weight=_rounded(sums[:, WEIGHT]),
            attributes=attributes,
            standing=self.standing.among(keys) if len(self.standing) else None,
            acquaintance=self.acquaintance,
            cut_short=self.window.cut_at >= start,
        )


def _rounded(sums: Floats) -> Floats:
    """Without the last digits, which depend on the order of adding."""
    return sums.astype(np.float32).astype(np.float64)


def _means(ends: Ints, totals: Floats, present: Floats, size: int) -> Floats:
    counts = np.bincount(ends, present, size)
    return _rounded(np.bincount(ends, totals, size) / np.where(counts > 0, counts, np.nan))


@kernel
def _distinct_ends(codes: Ints, marks: Ints) -> Ints:
    found, count = np.empty(min(2 * len(codes), len(marks)), np.int64), 0
    for code in codes:
        for slot in (code >> 32, code & 0xFFFFFFFF):
            if not marks[slot]:
                marks[slot], found[count] = 1, slot
                count += 1
    return found[:count]


@kernel
def _renumbered(codes: Ints, slots: Ints, numbers: Ints) -> tuple[Ints, Ints]:
    """Leaves `numbers` zeroed, so a small window costs little among millions of known nodes."""
    for number, slot in enumerate(slots):
        numbers[slot] = number
    source, target = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32)
    for at, code in enumerate(codes):
        source[at], target[at] = numbers[code >> 32], numbers[code & 0xFFFFFFFF]
    for slot in slots:
        numbers[slot] = 0
    return source, target
