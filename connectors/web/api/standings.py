"""Why an entity did, or did not, alert."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from connectors.web.api.models import Point
from connectors.web.incident_index import IncidentIndex
from connectors.web.view import Viewing
from stream.commands import EntityName
from stream.monitors import base

router = APIRouter(tags=["monitors"])


class RecentScore(BaseModel):
    time: str
    score: float | None
    threshold: float | None
    outcome: Literal["warming up", "below threshold", "silenced", "alerted"]


class Standing(BaseModel):
    monitor: str
    entity: str
    verdict: Literal["alerted", "silenced", "warming up", "evicted", "below threshold", "not seen"]
    explanation: str
    threshold: str
    incident: str | None = Field(description="The incident that it alerted in.")
    highest: Point | None = Field(description="Its highest score among the monitor's peaks.")
    scores: list[RecentScore]


@router.get("/monitors/{monitor}/why", response_model=Standing)
def why_no_alert(monitor: str, entity: Annotated[EntityName, Query()], view: Viewing) -> Any:
    """An entity's last scores, and what became of them."""
    answers = view.ask(monitor, ask="why", entity=entity)
    known = max(answers, key=lambda each: (len(each["scores"]), bool(each["highest"])))
    scores = [score | _outcome(score, view.incidents) for score in known["scores"]]
    verdict, explanation = _verdict(known, scores)
    if verdict == "not seen" and len(answers) < view.deployment.monitors[monitor].shards:
        explanation += " Some shards did not answer."
    threshold = view.controls(monitor).threshold(entity=entity)
    past = (each["incident"] for each in reversed(scores) if each["incident"])
    return {
        "monitor": monitor,
        "entity": entity,
        "verdict": verdict,
        "explanation": explanation,
        "threshold": threshold and threshold.text,
        "incident": known["incident"] or next(past, None),
        "highest": known["highest"],
        "scores": scores,
    }


def _outcome(score: dict[str, Any], incidents: IncidentIndex) -> dict[str, Any]:
    """Silences come and go, so whether its incident was announced says what happened."""
    if not score["flagged"]:
        return {"outcome": "warming up" if score["score"] is None else "below threshold"}
    if score["incident"] and not incidents.get(score["incident"]):
        return {"outcome": "silenced", "incident": None}
    return {"outcome": "alerted"}


def _verdict(known: dict[str, Any], scores: list[dict[str, Any]]) -> tuple[str, str]:
    standing: base.Standing | None = known["standing"]
    flagged = [each for each in scores if each["flagged"]]
    scored = [each for each in scores if each["score"] is not None]
    if known["incident"]:
        return "alerted", "It is part of an open incident, which alerts once however long it lasts."
    if flagged and flagged[-1]["outcome"] == "silenced":
        return "silenced", f"It scored {flagged[-1]['score']}, but a silence covered it."
    if flagged:
        return "alerted", f"It scored {flagged[-1]['score']}, and was counted in an incident."
    if standing == "evicted":
        return "evicted", "It has no baseline: it made room for other entities, or was never seen."
    if standing == "warming up" or known["learning"] or (scores and scores[-1]["score"] is None):
        return "warming up", "There is not yet enough history to score it."
    now = f" Now: {standing}." if standing else ""
    if scored:
        worst = max(scored, key=lambda each: each["score"])
        against = f"{worst['score']}, against a threshold of {worst['threshold']}"
        return "below threshold", f"Its highest recent score is {against}.{now}"
    if known["forgets"] or standing:
        return "not seen", f"It is not among the entities seen last, whose scores are kept.{now}"
    return "not seen", "This monitor has scored nothing under that name."
