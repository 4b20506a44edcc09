"""Reading, previewing, changing and undoing thresholds."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from connectors.web.api.models import AuditEntry, Point, Signature, with_readable_times
from connectors.web.monitor_board import limit_under
from connectors.web.view import View, Viewing
from stream.commands import EntityName, SetThreshold, Severity, UndoThreshold
from stream.questions import MAX_LISTED, MAX_PLOTTED
from stream.settings import ThresholdText
from stream.units import SECOND, format_instant

router = APIRouter(prefix="/monitors/{monitor}", tags=["thresholds"])
_SEVERITIES: tuple[Severity, ...] = ("warning", "critical")
_CHANGES_SHOWN = 50


class Choice(BaseModel):
    value: ThresholdText | None = Field(
        description="A budget (1/hour), a share (0.01%) or a surprise (6). Null clears it."
    )
    entity: EntityName | None = Field(None, description="Makes it an override for this entity.")
    severity: Severity = "warning"


class Change(Choice, Signature):
    pass


class Proposal(Choice):
    value: ThresholdText = Field(description="A budget, a share or a surprise.")


class Override(BaseModel):
    entity: str
    severity: Severity
    value: str


class Thresholds(BaseModel):
    monitor: str
    threshold: str
    configured: str = Field(description="What holds once every change is undone.")
    limit: float | None = Field(description="The surprise that the threshold stands for now.")
    pace: float | None = Field(description="Items scored a second of event time.")
    critical: str | None
    overrides: list[Override]
    undoable: int
    changes: list[AuditEntry] = Field(description="The newest first.")


class WouldBe(Point):
    count: int
    change: Literal["new", "kept", "dropped"]


class Preview(BaseModel):
    value: str
    limit: float | None = Field(description="The surprise that the value stands for now.")
    since: str | None
    seconds: float = Field(description="How much event time the preview covers.")
    complete: bool = Field(description="False if lower scores are forgotten or a shard is silent.")
    count: int = Field(description="Incidents with this threshold.")
    current_count: int = Field(description="Incidents with the thresholds now in force.")
    new_count: int
    dropped_count: int
    incidents: list[WouldBe] = Field(description="The newest first, bounded.")
    dropped: list[WouldBe]


@router.get("/threshold", response_model=Thresholds)
def get_threshold(monitor: str, view: Viewing) -> Any:
    """The thresholds in force, and the latest changes."""
    controls = view.controls(monitor)
    lanes = view.monitors.lanes()[monitor]
    threshold, critical = controls.threshold(), controls.threshold("critical")
    changes = [entry for entry in reversed(controls.audit) if entry["do"].endswith("_threshold")]
    return {
        "monitor": monitor,
        "threshold": threshold and threshold.text,
        "configured": controls.configured(),
        "limit": limit_under(controls, lanes),
        "pace": sum(lane["pace"] or 0 for lane in lanes) or None,
        "critical": critical and critical.text,
        "overrides": [
            {"entity": entity, "severity": severity, "value": value}
            for severity in _SEVERITIES
            for entity, value in controls.overrides(severity).items()
        ],
        "undoable": len(controls.changes),
        "changes": list(map(with_readable_times, changes[:_CHANGES_SHOWN])),
    }


@router.put("/threshold", response_model=Thresholds)
def set_threshold(monitor: str, change: Change, view: Viewing, request: Request) -> Any:
    """Takes effect on every worker, ahead of any backlog, and is kept across restarts."""
    view.submit(SetThreshold(monitor=monitor, **change.model_dump()), request)
    return get_threshold(monitor, view)


@router.post("/threshold/undo", response_model=Thresholds)
def undo_threshold(
    monitor: str, view: Viewing, request: Request, signature: Signature | None = None
) -> Any:
    """Takes back the latest change that is still in force."""
    view.submit(UndoThreshold(monitor=monitor, **dict(signature or {})), request)
    return get_threshold(monitor, view)


@router.get("/threshold/preview", response_model=Preview)
def preview_threshold(monitor: str, proposal: Annotated[Proposal, Query()], view: Viewing) -> Any:
    """The incidents that this threshold would have raised in the recent past. Changes nothing."""
    change = SetThreshold(monitor=monitor, **proposal.model_dump())
    answers = view.ask(monitor, ask="preview", change=change.model_dump())
    timed = [each for each in answers if each["since"] is not None]
    since = min((each["since"] for each in timed), default=None)
    counts = ("count", "current_count", "new_count", "dropped_count")
    every_shard = len(answers) >= view.deployment.monitors[monitor].shards
    return {
        "value": change.value,
        "limit": _limit_of(view, change),
        "since": None if since is None else format_instant(since),
        "seconds": max((each["until"] - since for each in timed), default=0) / SECOND,
        "complete": every_shard and all(each["complete"] for each in answers),
        **{key: sum(each[key] for each in answers) for key in counts},
        "incidents": _greatest(answers, "incidents", "time", MAX_LISTED),
        "dropped": _greatest(answers, "dropped", "time", MAX_LISTED),
    }


@router.get("/peaks", response_model=list[Point])
def get_peaks(monitor: str, view: Viewing) -> Any:
    """The monitor's highest recent scores, the highest first."""
    return _greatest(view.ask(monitor, ask="peaks"), "peaks", "score", MAX_PLOTTED)


def _limit_of(view: View, change: SetThreshold) -> float | None:
    as_the_monitors = SetThreshold(monitor=change.monitor, value=change.value)
    controls = view.controls(change.monitor).after(as_the_monitors)
    return limit_under(controls, view.monitors.lanes()[change.monitor])


def _greatest(answers: list[dict[str, Any]], key: str, by: str, limit: int) -> list[Any]:
    items = (item for answer in answers for item in answer[key])
    return sorted(items, key=lambda item: item[by], reverse=True)[:limit]
