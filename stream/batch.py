"""A micro-batch of events, as columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detectors.arrays import Ints
from stream.column import Column, Rows
from stream.units import SECOND

Source = dict[str, Any]
"""``{"file": name}`` or ``{"topic": name, "partition": number}``."""


@dataclass(frozen=True)
class Batch:
    """Row i happened at `time[i]`, and is row or offset `position[i]` of `sources[source[i]]`."""

    time: Ints
    columns: dict[str, Column]
    sources: list[Source]
    source: Ints
    position: Ints

    @classmethod
    def of(cls, columns: Mapping[str, Any], time: Any = None, first_row: int = 0) -> "Batch":
        """From lists or arrays, with `time` in epoch seconds (by default, the row number).

        >>> Batch.of({"amount": [3, None]}, first_row=7).origin(1)
        {'file': '-', 'row': 8}
        """
        built = {name: Column.of(cells) for name, cells in columns.items()}
        rows = first_row + np.arange(len(next(iter(built.values())) if time is None else time))
        instants = np.round(np.asarray(rows if time is None else time) * SECOND).astype(np.int64)
        return cls(instants, built, [{"file": "-"}], np.zeros(len(rows), np.int32), rows)

    @classmethod
    def concat(cls, batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        numbers: dict[tuple[Any, ...], int] = {}
        source = []
        for batch in batches:
            keys = (tuple(each.items()) for each in batch.sources)
            renumbered = [numbers.setdefault(key, len(numbers)) for key in keys]
            source.append(np.array(renumbered, np.int32)[batch.source])
        names = dict.fromkeys(name for batch in batches for name in batch.columns)
        return cls(
            np.concatenate([batch.time for batch in batches]),
            {name: Column.concat([batch.column(name) for batch in batches]) for name in names},
            [dict(key) for key in numbers],
            np.concatenate(source),
            np.concatenate([batch.position for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Rows) -> "Batch":
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Batch(self.time[rows], columns, self.sources, self.source[rows], self.position[rows])

    def by_time(self) -> "Batch":
        """Sorted; events of one instant keep their order."""
        if (self.time[1:] >= self.time[:-1]).all():
            return self
        return self[np.argsort(self.time, kind="stable")]

    def column(self, name: str) -> Column:
        """The field, all missing if this batch lacks it."""
        return self.columns[name] if name in self.columns else Column.missing(len(self))

    def entity(self, fields: Sequence[str]) -> Column | None:
        """Who each event is about, or None if no field says."""
        return Column.joined([self.column(name) for name in fields]) if fields else None

    def only(self, names: Iterable[str]) -> "Batch":
        return replace(self, columns={name: self.column(name) for name in names})

    def origin(self, row: int) -> dict[str, Any]:
        return origin_of(self.sources[self.source[row]], int(self.position[row]))

    def record(self, row: int, names: Iterable[str]) -> dict[str, Any]:
        return {name: self.column(name).cell(row) for name in names}


def origin_of(source: Source, position: int) -> dict[str, Any]:
    return {**source, "offset" if "topic" in source else "row": position}
