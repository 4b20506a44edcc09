"""A running service as its HTTP side sees it, whether it reads Kafka, a file or the demo."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from stream.commands import Command
from stream.controls import Controls
from stream.output import Alert
from stream.settings import MonitorSettings


@dataclass(frozen=True)
class Health:
    """`problem` says why it is not alive, or not ready. Counters and gauges become metrics."""

    alive: bool
    ready: bool
    problem: str = ""
    counters: dict[str, float] = field(default_factory=dict)
    gauges: dict[str, float] = field(default_factory=dict)


class AlertLog(Protocol):
    """Every alert that is safely stored, in order, for sinks to follow at their own pace."""

    def read(self, reader: str, timeout: float) -> list[Alert]:
        """The next alerts; at first, those after this reader's saved position."""

    def commit(self, reader: str) -> None:
        """Saves the reader's position: all that it has read is delivered."""


class Deployment(Protocol):
    """Every method may be called from any thread, and none waits for a refit."""

    @property
    def monitors(self) -> Mapping[str, MonitorSettings]: ...

    def health(self) -> Health:
        """Of this worker."""

    def statuses(self) -> list[dict[str, Any]]:
        """The latest `Lane.status` of every lane of every worker.

        Each also has ``shard``, ``lag`` (waiting events), ``local`` (whether this worker runs it)
        and ``updated`` (epoch seconds).
        """

    def controls(self, monitor: str) -> Controls:
        """The monitor's thresholds and silences after every command so far. Read only."""

    def submit(self, command: Command) -> None:
        """Returns once the command is stored, and `controls` shows it."""

    def ask(self, monitor: str, question: dict[str, Any]) -> list[dict[str, Any]]:
        """`Lane.answer` from each of the monitor's lanes that answers in time."""

    def recent_alerts(self) -> list[Alert]:
        """The newest alerts and notices of the whole deployment, oldest first, bounded."""
