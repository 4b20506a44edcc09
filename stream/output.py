"""What the engine gives back."""

from dataclasses import dataclass, field
from typing import Any

from detectors.arrays import Floats, Ints
from stream.batch import Batch
from stream.column import Column

Alert = dict[str, Any]


@dataclass(frozen=True)
class DeadLetter:
    """An event that could not be used. `event` is its bytes, or the fields that a monitor got."""

    reason: str
    origin: dict[str, Any]
    event: bytes | dict[str, Any]
    monitor: str | None = None


@dataclass(frozen=True)
class Scored:
    """A run of surprises, NaN during warm-up. `events` is None for intervals and nodes."""

    monitor: str
    time: Ints
    surprise: Floats
    entity: Column | None
    events: Batch | None
    incident: Ints
    """The serial number of each item's incident, or -1."""


@dataclass
class Output:
    """Notices tell of drift or a missing field. They page nobody."""

    alerts: list[Alert] = field(default_factory=list)
    notices: list[dict[str, Any]] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    scored: list[Scored] = field(default_factory=list)

    def extend(self, other: "Output") -> "Output":
        for name, items in vars(other).items():
            getattr(self, name).extend(items)
        return self
