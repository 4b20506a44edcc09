"""What a monitor is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from detectors.arrays import Floats, Ints, Mask
from detectors.state import Stateful
from stream.batch import Batch
from stream.column import Column
from stream.units import HOUR, MINUTE

if TYPE_CHECKING:
    from stream.judge import Judge

Standing = Literal["warming up", "evicted", "never seen", "no edges in the window"]


@dataclass(frozen=True)
class Finding:
    """Why one item is anomalous, in plain JSON values of bounded size.

    Each piece of `evidence` has ``field`` and ``actual`` and, where there is one, ``expected``.
    `details` adds keys to the alert, such as a graph's ``nodes``.
    """

    summary: str
    evidence: list[dict[str, Any]]
    details: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Scores:
    """A run of scored items: events, points, or the entities or nodes of one window.

    `leads` and `explain` are called only during `Judge.assess`, and change nothing. `leads` is
    also asked about the highest unflagged items, so that a preview can group them.
    """

    time: Ints
    surprise: Floats
    """NaN for an item that has no score yet."""
    entity: Column | None
    leads: Callable[[Ints], Sequence[str | None]]
    """Given every flagged index, each one's leading evidence. Equal leads share an incident."""
    explain: Callable[[int], Finding]
    events: Batch | None = None
    """The event behind each item. None for windows; one with a flagged item comes alone."""
    patience: int | Ints = 5 * MINUTE
    """How long an incident outlives this item, unless `resolve_after` is set."""
    forced: Mask | None = None
    """Items that alert whatever the threshold."""
    per_second: Floats | None = None
    """The pace at each item, from a monitor that needs its thresholds before it scores."""


@dataclass
class Progress:
    """What a monitor shows of itself. Counters and gauges become metrics."""

    learning: tuple[int, int] | None = None
    """Seen and needed, until the first score."""
    counters: dict[str, int] = field(default_factory=dict)
    gauges: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Monitor(Stateful, ABC):
    """Scores, has the judge assess the scores, then learns.

    Its results depend on its ordered input alone: not on where batches are cut, and not on
    whether it was restored from `state` in between.
    """

    ordered: bool = False
    """Whether it needs events in time order. The lane then sorts them and drops late ones."""
    every: int | None = None
    """The length of its intervals, counted from the epoch. Events within one come in any order."""
    slow: bool = False
    """Whether a call can take long enough that a service should make it off its loop."""
    resolve_after_items: int | None = None
    """Quiet items that resolve an incident, if they pass before `Scores.patience` does."""
    new_normal: int = HOUR
    """How long an incident lasts before `Judge.settle` accepts it, unless configured."""

    @abstractmethod
    def process(self, events: Batch, judge: "Judge") -> None: ...

    @abstractmethod
    def progress(self) -> Progress: ...

    def advance(self, watermark: int, judge: "Judge") -> None:
        """No event before `watermark` is still to come: close what ends at or before it."""

    def finish(self, judge: "Judge") -> None:
        """The input has ended: score what is still open."""

    def standing(self, entity: str) -> Standing | None:
        """Why this entity has no score now, if the model knows."""
        return None

    def accept(self, serial: int, entities: Sequence[str], judge: "Judge") -> None:
        """An operator says that this incident was normal: learn it, so its like stops alerting."""

    def refuse(self, serial: int, entities: Sequence[str]) -> None:
        """An operator confirmed this incident: never learn it."""
