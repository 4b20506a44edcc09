"""The state of the deployment, its audit trail, and why an entity did not alert."""

import heapq
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from connectors.web.api.models import AuditEntry, IncidentOutline, Point, with_readable_times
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


class RecentScore(BaseModel):
    time: str
    score: float | None
    threshold: float | None
    flagged: bool
    silenced: bool


class Standing(BaseModel):
    monitor: str
    entity: str
    verdict: Literal["alerted", "silenced", "warming up", "evicted", "below threshold", "not seen"]
    explanation: str
    threshold: str
    incident: str | None = Field(description="The open incident that it belongs to.")
    highest: Point | None = Field(description="Its highest score among the monitor's peaks.")
    scores: list[RecentScore]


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


@router.get("/monitors/{monitor}/why", response_model=Standing)
def why_no_alert(
    monitor: str, entity: Annotated[str, Query(min_length=1, max_length=1000)], view: Viewing
) -> Any:
    """An entity's last scores, and what kept them from alerting."""
    answers = view.ask(monitor, ask="why", entity=entity)
    known = max(answers, key=lambda each: (len(each["scores"]), bool(each["highest"])))
    verdict, explanation = _verdict(known)
    if verdict == "not seen" and len(answers) < view.deployment.monitors[monitor].shards:
        explanation += " Some shards did not answer."
    threshold = view.controls(monitor).threshold(entity=entity)
    return known | {
        "monitor": monitor,
        "entity": entity,
        "verdict": verdict,
        "explanation": explanation,
        "threshold": threshold and threshold.text,
    }


def _verdict(known: dict[str, Any]) -> tuple[str, str]:
    scores, standing = known["scores"], known["standing"] or ""
    flagged = [each for each in scores if each["flagged"]]
    scored = [each for each in scores if each["score"] is not None]
    if known["incident"]:
        return "alerted", "It is part of an open incident, which alerts once however long it lasts."
    if flagged and flagged[-1]["silenced"]:
        return "silenced", f"It scored {flagged[-1]['score']}, but a silence covered it."
    if flagged:
        return "alerted", f"It scored {flagged[-1]['score']}, in an incident that has since ended."
    if standing == "evicted":
        return "evicted", "Its baseline made room for other entities, so it starts afresh."
    if standing == "warming up" or known["learning"] or (scores and scores[-1]["score"] is None):
        return "warming up", "There is not yet enough history to score it."
    if scored:
        worst = max(scored, key=lambda each: each["score"])
        return "below threshold", (
            f"Its highest recent score is {worst['score']}; the threshold was {worst['threshold']}."
        )
    if known["forgets"]:
        return "not seen", "It is not among the entities seen most recently, whose scores are kept."
    return "not seen", "This monitor has scored nothing under that name."
