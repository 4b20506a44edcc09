"""What an operator can tell a running monitor. Commands are input: they replay like events."""

from typing import Annotated, Literal

from pydantic import Field

from stream.schedule import Schedule
from stream.settings import Settings, ThresholdText

Severity = Literal["warning", "critical"]
Verdict = Literal["normal", "confirmed"]
EntityName = Annotated[str, Field(min_length=1, max_length=1000)]
Who = Annotated[str, Field(max_length=200)]
Why = Annotated[str, Field(max_length=2000)]


class Signed(Settings):
    """`at` is the sender's clock, in microseconds since the epoch."""

    monitor: str
    at: int = 0
    by: Who = ""
    why: Why = ""


class SetThreshold(Signed):
    """Without a `value`, the configured threshold (for an entity, the monitor's) holds again."""

    do: Literal["set_threshold"] = "set_threshold"
    value: ThresholdText | None
    entity: EntityName | None = None
    severity: Severity = "warning"


class UndoThreshold(Signed):
    """Takes back the latest change that is still in force."""

    do: Literal["undo_threshold"] = "undo_threshold"


class AddSilence(Signed):
    """Covers event times from `start` up to `until`; either may be left open.

    With a `schedule`, it covers only the scheduled periods between the two.
    """

    do: Literal["add_silence"] = "add_silence"
    id: str
    entity: EntityName | None = None
    start: int | None = None
    until: int | None = None
    schedule: Schedule | None = None
    learn: bool = True
    reached: int | None = None
    """The monitor's event time when this was sent. Silences long over by then are forgotten."""


class RemoveSilence(Signed):
    do: Literal["remove_silence"] = "remove_silence"
    id: str


class Feedback(Signed):
    do: Literal["feedback"] = "feedback"
    incident: str
    verdict: Verdict


Command = Annotated[
    SetThreshold | UndoThreshold | AddSilence | RemoveSilence | Feedback, Field(discriminator="do")
]
