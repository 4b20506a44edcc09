"""A lane's record: events with only the fields it reads, and news of where they came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from connectors.kafka.horizon import Mark
from stream import snapshot
from stream.batch import Batch
from stream.settings import MonitorSettings
from stream.units import NEVER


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
        stored = snapshot.encode(vars(self))
        if len(stored) <= limit or len(self) <= 1:
            yield self, stored
            return
        assert self.events is not None
        size = -(-len(self) // (len(stored) // limit + 1))
        for start in range(0, len(self), size):
            marks = self.marks if start + size >= len(self) else []
            part = replace(self, events=self.events[start : start + size], marks=marks)
            yield from part.encoded(limit)


def shard_of(events: Batch, settings: MonitorSettings) -> np.ndarray:
    """By entity. Events that have none are dealt out in turn."""
    entity = events.entity(settings.entity)
    keys = events.position if entity is None else entity.keys >> np.uint64(16)
    return keys % settings.shards
