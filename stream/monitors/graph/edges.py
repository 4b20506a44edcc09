"""Reads events as edges: who, to whom, and what to add up."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detectors.arrays import Floats, Ints
from detectors.state import Stateful
from stream.batch import Batch
from stream.column import Column
from stream.keys import Keys
from stream.monitors.graph.settings import GraphSettings
from stream.wording import shorten

if TYPE_CHECKING:
    from stream.judge import Judge

COUNT, WEIGHT, FIELDS = range(3)
"""Columns of an edge's sums. From `FIELDS` on, each field has its count and its total."""
LARGEST = 1e30
_BUCKETS = 4096


class Edges(NamedTuple):
    source: Column
    target: Column
    types: Ints
    """Of the source and of the target."""
    sums: Floats

    @classmethod
    def concat(cls, parts: "list[Edges]") -> "Edges":
        if len(parts) == 1:
            return parts[0]
        source, target, types, sums = zip(*parts, strict=True)
        ends = Column.concat(source), Column.concat(target)
        return cls(*ends, np.concatenate(types), np.concatenate(sums))


def pair_keys(one: Keys, other: Keys) -> Keys:
    """A hash of each ordered pair of keys."""
    return one * np.uint64(0x9E3779B97F4A7C15) + (other ^ (other >> np.uint64(29)))


def node_names(ids: Column, type_name: str, type_names: list[str]) -> Column:
    """``device:d1``. Ids of the first type stay bare, unless they would read as another's."""
    if len(type_names) == 1:
        return ids
    prefixed = pc.binary_join_element_wise(type_name, ids.text, ":")
    if type_name != type_names[0]:
        return Column(prefixed)
    misleading = pa.scalar(False)
    for name in type_names:
        misleading = pc.or_(misleading, pc.starts_with(ids.text, f"{name}:"))
    return Column(pc.if_else(misleading, prefixed, ids.text))


class EdgeReader(Stateful):
    """A field is numeric or categorical by most of its first values.

    A category is summed as its rarity, in bits, among the intervals that have closed. A weight is
    counted in units of its first median, so that its scale does not matter.
    """

    saved = ("categorical", "_units", "_counts", "_pending", "incomplete")

    def __init__(self, settings: GraphSettings) -> None:
        self._settings = settings
        self._relations = settings.all_relations()
        self._types = settings.type_names()
        self._weights = [each.weight for each in self._relations if isinstance(each.weight, str)]
        self.categorical: dict[str, bool] = {}
        self.incomplete = 0
        self._units: dict[str, float] = {}
        self._counts: dict[str, Any] = {}
        self._pending: dict[str, Any] = {}

    def read(self, events: Batch, judge: "Judge") -> Edges:
        events = self._without_misfits(events, judge)
        sums = np.ones((len(events), FIELDS + 2 * len(self._settings.fields)))
        for number, name in enumerate(self._settings.fields):
            values = self._values(name, events.column(name))
            sums[:, FIELDS + 2 * number] = present = ~np.isnan(values)
            sums[:, FIELDS + 2 * number + 1] = np.where(present, values, 0)
        parts = []
        for relation in self._relations:
            ends = relation.source, relation.target
            types = [self._settings.type_of(end) for end in ends]
            source, target = (events.column(end) for end in ends)
            whole = np.flatnonzero(source.present & target.present)
            if len(whole) < len(events):
                self.incomplete += len(events) - len(whole)
                source, target = source[whole], target[whole]
            own = sums.take(whole, axis=0)
            own[:, WEIGHT] = self._weight(relation.weight, events)[whole]
            numbers = np.empty((len(whole), 2), np.int8)
            numbers[:] = [self._types.index(name) for name in types]
            source = node_names(source, types[0], self._types)
            parts.append(Edges(source, node_names(target, types[1], self._types), numbers, own))
        return Edges.concat(parts)

    def learn(self) -> None:
        """An interval has closed."""
        for name, counts in self._pending.items():
            self._counts[name] = self._counts.get(name, 0) + counts
        self._pending = {}

    def _without_misfits(self, events: Batch, judge: "Judge") -> Batch:
        for name in dict.fromkeys([*self._settings.fields, *self._weights]):
            column = events.column(name)
            if name not in self.categorical and name not in self._weights:
                words = np.count_nonzero(column.words | column.identifiers)
                numbers = np.count_nonzero(~np.isnan(column.numbers) & ~column.identifiers)
                if words or numbers:
                    self.categorical[name] = bool(words > numbers)
            if not self.categorical.get(name):
                events = judge.reject(events, column.words, partial(_not_a_number, name, column))
        return events

    def _values(self, name: str, column: Column) -> Floats:
        if not self.categorical.get(name):
            return np.clip(column.numbers, -LARGEST, LARGEST)
        buckets = (column.keys % _BUCKETS).astype(np.int64)
        seen = np.bincount(buckets, column.present, _BUCKETS)
        self._pending[name] = self._pending.get(name, 0) + seen
        if name not in self._counts:
            return np.full(len(column), np.nan)
        rarity = np.log2((self._counts[name].sum() + 1) / (self._counts[name][buckets] + 1))
        return np.where(column.present, rarity, np.nan)

    def _weight(self, weight: float | str, events: Batch) -> Floats:
        if not isinstance(weight, str):
            return np.full(len(events), weight)
        sizes = np.minimum(np.abs(events.column(weight).numbers), LARGEST)
        if weight not in self._units and (sizes > 0).any():
            self._units[weight] = max(float(np.median(sizes[sizes > 0])), 1 / LARGEST)
        return np.nan_to_num(np.minimum(sizes / self._units.get(weight, 1), 1e20), nan=1)


def _not_a_number(field: str, column: Column, row: int) -> str:
    return f"{field} is a numeric field, but holds {shorten(column.string(row) or '')!r}"
