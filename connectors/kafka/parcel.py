"""A lane's record: events with only the fields it reads, and news of where they came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from connectors.kafka.horizon import Mark
from stream import snapshot
from stream.batch import Batch
from stream.settings import MonitorSettings
from stream.units import NEVER

_USUAL_BYTES = 2**20
"""Several records of each lane then fit in one fetch."""


@dataclass(frozen=True)
class Parcel:
    events: Batch | None = None
    marks: list[Mark] = field(default_factory=list)
    """They hold once these events have been taken."""
    sources: dict[str, int] | None = None
    history_until: int | None = None
    """Set if the events are history: the time before which nothing may alert."""
    missed_until: int = -NEVER
    """Some earlier events never came to this lane."""
    holds_nodes: bool = False

    def __len__(self) -> int:
        return 0 if self.events is None else len(self.events)

    @classmethod
    def decode(cls, stored: bytes) -> "Parcel":
        fields = snapshot.decode(stored)
        return cls(**{**fields, "marks": [Mark(*mark) for mark in fields["marks"]]})

    def encoded(self, limit: int) -> Iterator[tuple["Parcel", bytes]]:
        """Split to fit. A part is over the limit only if it is a single event."""
        events, usual = self.events, min(limit, _USUAL_BYTES)
        size = 0 if events is None else _size_of(events)
        if events is None or len(events) <= 1 or size <= usual:
            stored = snapshot.encode(vars(self))
            if events is None or len(events) <= 1 or len(stored) <= limit:
                yield self, stored
                return
        rows = -(-len(events) // max(size // usual + 1, 2))
        for start in range(0, len(events), rows):
            marks = self.marks if start + rows >= len(events) else []
            part = replace(self, events=events[start : start + rows], marks=marks)
            yield from part.encoded(limit)


def _size_of(events: Batch) -> int:
    arrays = [events.time, events.source, events.position]
    return sum(it.nbytes for it in [*arrays, *(each.values for each in events.columns.values())])


def interleaved(events: Batch) -> Batch:
    """Merges the runs of several partitions by time, each in its own order.

    A plain sort would put events from a false future side by side, where they confirm one another.
    """
    if len(events.sources) == 1:
        return events
    runs = np.split(events.time, np.flatnonzero(np.diff(events.source)) + 1)
    keys = np.concatenate([np.minimum.accumulate(run[::-1])[::-1] for run in runs])
    return events[np.argsort(keys, kind="stable")] if (keys[1:] < keys[:-1]).any() else events


def shard_of(events: Batch, settings: MonitorSettings) -> np.ndarray:
    """By entity. Events that have none are dealt out in turn."""
    entity = events.entity(settings.entity)
    keys = events.position if entity is None else entity.keys >> np.uint64(16)
    return keys % settings.shards
