"""Incidents, what moved with them, feedback on them, and the alert feed."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, Field

from connectors.web.api.models import (
    AuditEntry,
    IncidentOutline,
    Point,
    Signature,
    with_readable_times,
)
from connectors.web.incident_index import entities_of, outline, related, surroundings
from connectors.web.view import View, Viewing
from stream.commands import Feedback, Verdict
from stream.output import Alert
from stream.units import to_instant

router = APIRouter(tags=["incidents"])
Limit = Annotated[int, Query(ge=1, le=1000)]
_MAX_RELATED = 30
_ASKED_AT_ONCE = 16


class IncidentPage(BaseModel):
    total: int
    incidents: list[IncidentOutline]


class Incident(BaseModel):
    alert: dict[str, Any] = Field(description="Its latest alert, which tells of its worst item.")
    feedback: AuditEntry | None


class RelatedIncident(IncidentOutline):
    shares_entity: bool


class MovedSeries(Point):
    monitor: str


class Related(BaseModel):
    incidents: list[RelatedIncident]
    series: list[MovedSeries] = Field(description="Series that stirred, short of an incident.")


class Judgement(Signature):
    verdict: Verdict


class AlertPage(BaseModel):
    alerts: list[dict[str, Any]]
    cursor: str = Field(description="Pass it as `after` to get what follows.")
    gap: bool = Field(description="Whether `after` is no longer known, so some may be missed.")


@router.get("/incidents", response_model=IncidentPage)
def list_incidents(
    view: Viewing,
    status: Literal["open", "resolved"] | None = None,
    monitor: str | None = None,
    entity: str | None = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Limit = 50,
) -> Any:
    """The newest first."""
    found = [
        alert
        for alert in view.incidents.newest(open_only=status == "open")
        if (not monitor or alert["monitor"] == monitor)
        and (status != "resolved" or alert["status"] == "resolved")
        and (not entity or entity in entities_of(alert))
    ]
    return {"total": len(found), "incidents": list(map(outline, found[offset : offset + limit]))}


@router.get("/incidents/{incident}", response_model=Incident)
def get_incident(incident: str, view: Viewing) -> Any:
    """One incident, with its evidence."""
    alert = _find(view, incident)
    still_runs = alert["monitor"] in view.deployment.monitors
    audit = view.controls(alert["monitor"]).audit if still_runs else []
    verdicts = [entry for entry in audit if entry.get("incident") == incident]
    return {"alert": alert, "feedback": with_readable_times(verdicts[-1]) if verdicts else None}


@router.get("/incidents/{incident}/related", response_model=Related)
def get_related(incident: str, view: Viewing) -> Any:
    """The incidents and series that moved within five minutes of it, the earliest first."""
    alert = _find(view, incident)
    start, end = map(to_instant, surroundings(alert))
    question = {"ask": "moved", "start": start, "end": end}

    def moved_in(monitor: str) -> list[dict[str, Any]]:
        answers = view.deployment.ask(monitor, question)
        return [point | {"monitor": monitor} for answer in answers for point in answer["moved"]]

    names = [name for name, each in view.deployment.monitors.items() if each.kind == "series"]
    with ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
        moved = list(itertools.chain.from_iterable(pool.map(moved_in, names)))
    own = entities_of(alert)
    moved.sort(key=lambda point: (point["entity"] not in own, -point["score"]))
    return {
        "incidents": related(alert, view.incidents.newest(), _MAX_RELATED),
        "series": sorted(moved[:_MAX_RELATED], key=lambda point: point["time"]),
    }


@router.post("/incidents/{incident}/feedback", response_model=Incident)
def give_feedback(incident: str, judgement: Judgement, view: Viewing, request: Request) -> Any:
    """``normal`` resolves it and teaches the baseline; ``confirmed`` is never learned."""
    monitor = _find(view, incident)["monitor"]
    answers = view.ask(monitor, ask="recall", incident=incident)
    every_shard = len(answers) >= view.deployment.monitors[monitor].shards
    if every_shard and not any(answer["known"] for answer in answers):
        raise HTTPException(409, "the monitor no longer holds this incident, so it cannot learn")
    view.submit(Feedback(monitor=monitor, incident=incident, **judgement.model_dump()), request)
    return get_incident(incident, view)


@router.get("/alerts", response_model=AlertPage)
def list_alerts(
    view: Viewing,
    after: Annotated[str | None, Query(description="A cursor; without it, the latest.")] = None,
    monitor: str | None = None,
    limit: Limit = 100,
) -> Any:
    """Alerts as the sinks get them, the oldest first."""
    newest_first = (each for each in reversed(view.deployment.recent_alerts()) if "id" in each)
    unseen, gap = [], bool(after)
    for alert in newest_first:
        if alert["id"] == after:
            gap = False
            break
        unseen.append(alert)
    wanted = [each for each in reversed(unseen) if not monitor or each["monitor"] == monitor]
    page = wanted[-limit:] if after is None else wanted[:limit]
    last = page[-1] if after is not None and len(wanted) > limit else next(iter(unseen), None)
    return {"alerts": page, "cursor": last["id"] if last else after or "", "gap": gap}


def _find(view: View, incident: str) -> Alert:
    alert = view.incidents.get(incident)
    if alert is None:
        raise HTTPException(404, f"there is no recent incident {incident!r}")
    return alert
