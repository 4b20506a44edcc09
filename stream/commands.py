"""What an operator can tell a running monitor. Commands are input: they replay like events."""

from typing import Annotated, Literal

from pydantic import Field

from stream.settings import Settings, ThresholdText

Severity = Literal["warning", "critical"]


class Signed(Settings):
    """`at` is the sender's clock, in microseconds since the epoch."""

    monitor: str
    at: int = 0
    by: str = Field("", max_length=200)
    why: str = Field("", max_length=2000)


class SetThreshold(Signed):
    do: Literal["set_threshold"] = "set_threshold"
    value: ThresholdText
    entity: str | None = None
    severity: Severity = "warning"


class UndoThreshold(Signed):
    do: Literal["undo_threshold"] = "undo_threshold"


class AddSilence(Signed):
    """Covers event times from `start` up to `until`; either may be left open."""

    do: Literal["add_silence"] = "add_silence"
    id: str
    entity: str | None = None
    start: int | None = None
    until: int | None = None
    learn: bool = True


class RemoveSilence(Signed):
    do: Literal["remove_silence"] = "remove_silence"
    id: str


class Feedback(Signed):
    do: Literal["feedback"] = "feedback"
    incident: str
    verdict: Literal["normal", "confirmed"]


Command = Annotated[
    SetThreshold | UndoThreshold | AddSilence | RemoveSilence | Feedback, Field(discriminator="do")
]
