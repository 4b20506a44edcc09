"""The entities that a series monitor follows, and which make way when there are too many."""

import numpy as np
import pyarrow.compute as pc

from detectors.arrays import Ints, kernel
from detectors.series._table import Records, Table, record
from detectors.state import Stateful
from stream.batch import Batch
from stream.column import Column
from stream.keys import KeyTable
from stream.units import WEEK

UNNAMED = "(none)"
"""The series of the events that lack the entity's fields."""


@kernel
def _note(lives: Records, slots: Ints, times: Ints) -> None:
    for row in range(len(slots)):
        life = lives[slots[row]]
        if not life.known:
            life.first, life.known = times[row], True
        life.last = times[row]


class Entities(Stateful):
    saved = ("table", "evicted", "_lives")

    def __init__(self, fields: list[str], limit: int) -> None:
        self.table = KeyTable(limit)
        self.evicted = 0
        self._fields = fields
        self._lives = Table(record(first="i8", last="i8", known="?"))

    def of(self, events: Batch) -> Column:
        """Each event's series."""
        names = events.entity(self._fields)
        if names is None:
            return Column(np.zeros(len(events)))
        return names if names.present.all() else Column(pc.fill_null(names.text, UNNAMED))

    def seat_all(self, names: Column) -> Ints | None:
        """Each name's slot, if there is room for every one."""
        newcomers = np.unique(names.keys[self.table.find(names) < 0])
        fits = len(self.table) + len(newcomers) <= self.table.limit
        return self.table.add(names) if fits else None

    def names(self, slots: Ints) -> Column | None:
        return self.table.names(slots) if self._fields else None

    def slot(self, name: str) -> int:
        return int(self.table.find(Column.of([name if self._fields else 0]))[0])

    def note(self, slots: Ints, times: Ints) -> None:
        self._lives.reserve(self.table.size)
        _note(self._lives.rows, np.array(slots), np.array(times))

    def weakest(self) -> Ints:
        """The sixteenth of them to evict: the longest unseen, less credit for having been known.

        So a flood of passing names displaces its own kind, not the established entities.
        """
        slots = self.table.used()
        lives = self._lives.rows[slots]
        claim = lives["last"] + np.minimum(lives["last"] - lives["first"], WEEK)
        return slots[np.lexsort((self.table.keys[slots], claim))[: -(-len(slots) // 16)]]

    def remove(self, slots: Ints) -> None:
        self.table.remove(slots)
        self._lives.clear(slots)
