"""Silences: for a while, until an instant, or on a schedule."""

import secrets
from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, WithJsonSchema, model_validator

from connectors.web.api.models import Signature, with_readable_times
from connectors.web.view import Viewing
from stream.commands import AddSilence, EntityName, RemoveSilence
from stream.schedule import Schedule
from stream.settings import Period
from stream.units import format_instant, to_instant

router = APIRouter(tags=["silences"])


class NewSilence(Signature):
    """Needs `duration`, `until` or `schedule`. Times are event times, in UTC unless they say."""

    entity: EntityName | None = Field(None, description="By default, the whole monitor.")
    start: datetime | None = None
    until: datetime | None = None
    duration: Annotated[Period, WithJsonSchema({"type": "string"})] | None = Field(
        None, description="Such as 2h; from `start`, or from now."
    )
    schedule: Schedule | None = None
    learn: bool | None = Field(
        None, description="Whether the period is learned; by default, only if it is not planned."
    )

    @model_validator(mode="after")
    def _ends(self) -> Self:
        if self.until and self.duration:
            raise ValueError("give a silence either a duration or an end, not both")
        if not (self.until or self.duration or self.schedule):
            raise ValueError("a silence needs a duration, an end or a schedule")
        if any(each and not 1 < each.year < 9000 for each in (self.start, self.until)):
            raise ValueError("a silence starts and ends before the year 9000")
        return self


class Silence(BaseModel):
    id: str
    monitor: str
    entity: str | None
    start: str | None
    until: str | None
    schedule: Schedule | None
    recurs: str | None = Field(description="The schedule, in words.")
    learn: bool
    expired: bool
    at: str
    by: str
    why: str


@router.get("/silences", response_model=list[Silence])
def list_silences(view: Viewing, monitor: str | None = None) -> Any:
    """The newest first. Those that are over stay listed until a later one clears them away."""
    lanes = view.monitors.lanes()
    silences = [
        _described(silence, view.monitors.now(lanes[name]))
        for name in ([monitor] if monitor else lanes)
        for silence in view.controls(name).silences.values()
    ]
    return sorted(silences, key=lambda silence: silence["at"], reverse=True)


@router.post("/monitors/{monitor}/silences", response_model=Silence, status_code=201)
def add_silence(monitor: str, silence: NewSilence, view: Viewing, request: Request) -> Any:
    """Anomalies that it covers are still scored, but raise no alert."""
    lanes = view.monitors.lanes()[view.known(monitor)]
    now = view.monitors.now(lanes)
    reached = min((lane["reached"] for lane in lanes if lane["reached"] is not None), default=None)
    start, until = (to_instant(each) if each else None for each in (silence.start, silence.until))
    if silence.duration:
        until = (now if start is None else start) + silence.duration
    if until is not None and start is not None and until <= start:
        raise HTTPException(422, "a silence must end after it starts")
    if until is not None and reached is not None and until <= reached:
        at = format_instant(reached)
        raise HTTPException(422, f"that silence is already over: {monitor} has reached {at}")
    is_planned = silence.schedule is not None or start is not None
    command = AddSilence(
        **silence.model_dump(include={"entity", "schedule", "by", "why"}),
        monitor=monitor,
        id=secrets.token_hex(4),
        start=start,
        until=until,
        learn=not is_planned if silence.learn is None else silence.learn,
        reached=reached,
    )
    view.submit(command, request)
    return _described(view.controls(monitor).silences[command.id], now)


@router.delete("/silences/{id}", status_code=204)
def remove_silence(
    id: str, view: Viewing, request: Request, signature: Signature | None = None
) -> None:
    """Ends a silence now."""
    for monitor in view.deployment.monitors:
        if id in view.controls(monitor).silences:
            view.submit(RemoveSilence(monitor=monitor, id=id, **dict(signature or {})), request)
            return
    raise HTTPException(404, f"there is no silence {id!r}")


def _described(silence: dict[str, Any], now: int) -> dict[str, Any]:
    return with_readable_times(silence) | {
        "recurs": silence["schedule"] and Schedule(**silence["schedule"]).describe(),
        "expired": silence["until"] is not None and silence["until"] <= now,
    }
