"""Events as columns, before they have a time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from connectors.decoding.times import UNREADABLE, TimeField
from detectors.arrays import Ints
from stream.batch import Batch, Source, origin_of
from stream.column import Column
from stream.output import DeadLetter


@dataclass(frozen=True)
class Decoded:
    """`raw` gives a row's original bytes, where the format has them."""

    columns: dict[str, Column]
    source: Source
    positions: Ints
    dead_letters: list[DeadLetter] = field(default_factory=list)
    raw: Callable[[int], bytes] | None = None

    def dated(self, time: TimeField | Ints) -> tuple[Batch, list[DeadLetter]]:
        """An event whose time cannot be read becomes a dead letter."""
        count = len(self.positions)
        if not isinstance(time, TimeField):
            return self._batch(time), self.dead_letters
        column = self.columns.get(time.name) or Column.missing(count)
        events = self._batch(time.read(column))
        undated = events.time == UNREADABLE
        if not undated.any():
            return events, self.dead_letters
        dead_letters = [
            DeadLetter(
                time.complaint(column.string(row)),
                origin_of(self.source, int(self.positions[row])),
                self.raw(row) if self.raw else events.record(row, self.columns),
            )
            for row in np.flatnonzero(undated).tolist()
        ]
        return events[~undated], self.dead_letters + dead_letters

    def _batch(self, times: Ints) -> Batch:
        source = np.zeros(len(times), np.int32)
        return Batch(times, self.columns, [self.source], source, self.positions)
