"""What an operator can ask a lane. Answering changes nothing; answers are bounded, plain JSON."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stream.column import Column
from stream.commands import SetThreshold
from stream.controls import Controls
from stream.errors import InputError
from stream.incidents import Incident, Incidents
from stream.judge import Judge
from stream.monitors.base import Monitor
from stream.peaks import Peak
from stream.units import NEVER, format_instant
from stream.wording import plain_number

Message = dict[str, Any]
MAX_LISTED = 200
MAX_PLOTTED = 600
_MOVED = 3.0
"""A surprise that is worth a look beside an incident, though it raised none."""


def answer(question: Message, judge: Judge, monitor: Monitor) -> Message:
    if question.get("ask") not in _ANSWERS:
        raise InputError(f"unknown question {question.get('ask')!r}")
    return _ANSWERS[question["ask"]](question, judge, monitor)


def _open_incidents(question: Message, judge: Judge, monitor: Monitor) -> Message:
    return {"incidents": [incident.id for incident in judge.incidents.open.values()]}


def _recall(question: Message, judge: Judge, monitor: Monitor) -> Message:
    """Whether feedback on this ``incident`` would reach the monitor."""
    return {"known": judge.incidents.recall(question["incident"]) is not None}


def _preview(question: Message, judge: Judge, monitor: Monitor) -> Message:
    """The incidents of the recent past under ``change``, a `SetThreshold`, and as things are."""
    change, past = SetThreshold(**question["change"]), judge.history.peaks
    peaks, proposed = past.all(), judge.controls.after(change)
    before, _ = _replay(peaks, judge.controls, change, monitor)
    after, limits = _replay(peaks, proposed, change, monitor)
    flagged_before, flagged_after = (
        {peak.item for group in groups for peak in group} for groups in (before, after)
    )
    new = [group for group in after if not any(peak.item in flagged_before for peak in group)]
    gone = [group for group in before if not any(peak.item in flagged_after for peak in group)]
    firsts = {group[0].item for group in new}
    return {
        "since": past.since,
        "until": past.latest,
        "complete": bool((limits >= past.floor - 1e-9).all()),
        "count": len(after),
        "current_count": len(before),
        "new_count": len(new),
        "dropped_count": len(gone),
        "incidents": [
            _outline(group, "new" if group[0].item in firsts else "kept")
            for group in after[-MAX_LISTED:]
        ],
        "dropped": [_outline(group, "dropped") for group in gone[-MAX_LISTED:]],
    }


def _replay(
    peaks: list[Peak], controls: Controls, change: SetThreshold, monitor: Monitor
) -> tuple[list[list[Peak]], np.ndarray]:
    """Groups the peaks that these controls flag as the judge would; also gives each one's limit."""
    if not peaks:
        return [], np.zeros(0)
    entity = Column.of([peak.entity for peak in peaks])
    pace = np.array([peak.pace for peak in peaks])
    limits = controls.limits("warning", pace, entity)
    if change.severity == "critical":
        limits = np.maximum(limits, controls.limits("critical", pace, entity))
    flagged = np.array([peak.surprise for peak in peaks]) >= limits
    if change.severity == "warning":
        flagged |= [peak.forced for peak in peaks]
    # Planned periods would be silenced again. A noisy monitor is often silenced while it is tuned.
    times = np.array([peak.time for peak in peaks])
    flagged &= ~controls.silenced(times, entity, unlearned_only=True)

    patience = controls.settings.resolve_after
    quiet_items = None if patience else monitor.resolve_after_items
    incidents = Incidents()
    groups: dict[int, list[Peak]] = {}
    as_it_happened: dict[int, Incident] = {}
    for peak in (peaks[at] for at in np.flatnonzero(flagged)):
        for ended in incidents.over(peak.time, peak.item):
            incidents.close(ended)
        incident = _incident_for(peak, incidents, as_it_happened)
        last_item = peak.last_item + quiet_items if quiet_items else NEVER
        ends = (peak.last_time + (patience or peak.patience), last_item)
        incidents.add(incident, peak.entity, peak.lead, ends)
        groups.setdefault(incident.serial, []).append(peak)
    return list(groups.values()), limits


def _incident_for(
    peak: Peak, incidents: Incidents, as_it_happened: dict[int, Incident]
) -> Incident:
    """Peaks say less than the judge knew, so where it grouped them its word stands."""
    incident = as_it_happened.get(peak.serial)
    if incident is None or incident.serial not in incidents.open:
        incident = incidents.matching(peak.entity, peak.lead)
        if incident is None or (peak.serial >= 0 and incident.id):
            incident = incidents.start("", peak.time)
    if peak.serial >= 0:
        incident.id = str(peak.serial)
        as_it_happened[peak.serial] = incident
    return incident


def _outline(group: list[Peak], change: str) -> Message:
    worst = max(group, key=lambda peak: peak.surprise)
    return {
        "time": format_instant(group[0].time),
        "entity": worst.entity,
        "score": round(worst.surprise, 2),
        "count": sum(peak.count for peak in group),
        "change": change,
    }


def _peaks(question: Message, judge: Judge, monitor: Monitor) -> Message:
    """The highest recent scores, to draw a threshold through."""
    highest = sorted(judge.history.peaks.all(), key=lambda peak: -peak.surprise)[:MAX_PLOTTED]
    return {"peaks": [_point(peak) for peak in highest]}


def _moved(question: Message, judge: Judge, monitor: Monitor) -> Message:
    """Entities that stirred between ``start`` and ``end``, without an incident of their own."""
    during = [
        peak
        for peak in judge.history.peaks.all()
        if question["start"] <= peak.time <= question["end"]
    ]
    in_incidents = {peak.entity for peak in during if peak.serial >= 0}
    firsts: dict[str | None, Peak] = {}
    for peak in during:
        if peak.surprise >= _MOVED and peak.entity not in in_incidents:
            firsts.setdefault(peak.entity, peak)
    highest = sorted(firsts.values(), key=lambda peak: -peak.surprise)[:MAX_LISTED]
    return {"moved": [_point(peak) for peak in highest]}


def _point(peak: Peak) -> Message:
    time = format_instant(peak.time)
    return {"time": time, "entity": peak.entity, "score": round(peak.surprise, 2)}


def _why(question: Message, judge: Judge, monitor: Monitor) -> Message:
    """What this lane knows of one ``entity``."""
    entity = question["entity"]
    recent = judge.history.recent.of(entity)
    own = [peak for peak in judge.history.peaks.all() if peak.entity == entity]
    incident, held = judge.incidents.about(entity), judge.incidents.state()
    names = {serial: name for name, serial, _ in held["closed"]}
    names |= {serial: each.id for serial, each in judge.incidents.open.items()}
    return {
        "incident": incident.id if incident and incident.alerts_sent else None,
        "standing": monitor.standing(entity),
        "learning": monitor.progress().learning,
        "forgets": judge.history.recent.evicted > 0,
        "highest": _point(max(own, key=lambda peak: peak.surprise)) if own else None,
        "scores": [
            {
                "time": format_instant(time),
                "score": plain_number(round(surprise, 2)),
                "threshold": plain_number(round(limit, 2)),
                "flagged": serial >= 0,
                "incident": names.get(serial),
            }
            for time, surprise, limit, serial in recent
        ],
    }


_ANSWERS: dict[str, Callable[[Message, Judge, Monitor], Message]] = {
    "open_incidents": _open_incidents,
    "recall": _recall,
    "preview": _preview,
    "peaks": _peaks,
    "moved": _moved,
    "why": _why,
}
