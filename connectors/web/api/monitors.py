"""The state of the deployment, and its audit trail."""

import heapq
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from connectors.web.api.models import AuditEntry, IncidentOutline, with_readable_times
from connectors.web.incident_index import by_entity
from connectors.web.view import Viewing

router = APIRouter(tags=["monitors"])
MAX_OPEN_SHOWN = 100
MAX_NOTICES_SHOWN = 20


class Monitor(BaseModel):
    name: str
    kind: str
    state: Literal["starting", "learning", "watching", "lagging", "no data", "stalled"]
    detail: str = Field(description="A few words on the state, such as 120/256.")
    rate: float | None = Field(description="Events a second over the last ten seconds.")
    events: int
    lag: int
    surprise: float | None = Field(description="The highest of the last minute of event time.")
    threshold: str
    limit: float | None = Field(description="The surprise that the threshold stands for now.")
    critical: str | None
    open_incidents: int
    silences: int
    reached: str | None = Field(description="The latest trusted event time.")
    shards: int
    labels: dict[str, str]
    runbook: str | None
    notes: list[str]
    trace: list[Any] = Field(description="Rows of epoch seconds, highest surprise and threshold.")


class Group(BaseModel):
    entity: str | None
    incidents: list[IncidentOutline]


class Status(BaseModel):
    alive: bool
    ready: bool
    problem: str
    monitors: list[Monitor]
    open_incidents: int
    groups: list[Group] = Field(description="The newest open incidents, by shared entity.")
    notices: list[dict[str, Any]]


@router.get("/status", response_model=Status)
def get_status(view: Viewing) -> Any:
    """Everything on the overview page."""
    health, incidents = view.deployment.health(), view.incidents.newest(open_only=True)
    return {
        "alive": health.alive,
        "ready": health.ready,
        "problem": health.problem,
        "monitors": view.monitors.all(),
        "open_incidents": len(incidents),
        "groups": by_entity(incidents[:MAX_OPEN_SHOWN], view.incidents.newest()[:MAX_OPEN_SHOWN]),
        "notices": view.incidents.notices()[:MAX_NOTICES_SHOWN],
    }


@router.get("/monitors", response_model=list[Monitor])
def list_monitors(view: Viewing) -> Any:
    """Every monitor, over all its shards."""
    return view.monitors.all()


@router.get("/monitors/{monitor}", response_model=Monitor)
def get_monitor(monitor: str, view: Viewing) -> Any:
    """One monitor, over all its shards."""
    return view.monitors.describe(monitor, view.monitors.lanes()[view.known(monitor)])


@router.get("/audit", response_model=list[AuditEntry])
def get_audit_trail(
    view: Viewing, monitor: str | None = None, limit: Annotated[int, Query(ge=1, le=5000)] = 100
) -> Any:
    """Who changed what, when and why; the newest first."""
    names = [monitor] if monitor else view.deployment.monitors
    entries = (entry for name in names for entry in reversed(view.controls(name).audit))
    return map(with_readable_times, heapq.nlargest(limit, entries, key=lambda entry: entry["at"]))
