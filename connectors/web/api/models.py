"""What several routes take or give."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from stream.commands import Severity, Who, Why
from stream.schedule import Schedule
from stream.units import format_instant


class Problem(BaseModel):
    detail: str = Field(description="The cause, in words for a person.")


class Signature(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: Who = Field("", description="Who does this; by default, the client's address.")
    why: Why = ""


class AuditEntry(BaseModel):
    """One command. Which of the later keys it has depends on `do`."""

    do: Literal["set_threshold", "undo_threshold", "add_silence", "remove_silence", "feedback"]
    monitor: str
    at: str
    by: str
    why: str
    entity: str | None = None
    severity: Severity | None = None
    before: str | None = Field(None, description="The threshold that was in force.")
    after: str | None = None
    id: str | None = None
    start: str | None = None
    until: str | None = None
    schedule: Schedule | None = None
    incident: str | None = None
    verdict: str | None = None


class Point(BaseModel):
    time: str
    entity: str | None
    score: float


class IncidentOutline(BaseModel):
    incident: str
    status: Literal["firing", "updated", "resolved"]
    severity: Severity
    monitor: str
    kind: str
    entity: str | None
    entity_count: int
    opened: str
    last_seen: str
    time: str = Field(description="Of its latest alert.")
    score: float
    threshold: float | None
    summary: str
    count: int
    reason: str | None


def with_readable_times(entry: dict[str, Any]) -> dict[str, Any]:
    """Commands count microseconds; the API writes RFC 3339."""
    instants = (key for key in ("at", "start", "until") if entry.get(key) is not None)
    return entry | {key: format_instant(entry[key]) for key in instants}
