"""The alerts of an incident: one when it opens, a few as it grows, one when it ends."""

import hashlib
import json
from typing import Any

import numpy as np

from stream.incidents import Incident
from stream.monitors.base import Scores
from stream.output import Alert
from stream.settings import MonitorSettings
from stream.units import MINUTE, format_instant
from stream.wording import shorten

VERSION = 1
MAX_ENTITIES_SHOWN = 100
MAX_VALUE_LENGTH = 1_000


class Describer:
    """Names incidents, and tells of their items."""

    def __init__(self, monitor: str, settings: MonitorSettings) -> None:
        self._monitor = monitor
        self._settings = settings
        self._fingerprint = settings.fingerprint()

    def incident_id(self, scores: Scores, row: int, entity: str | None, lead: str | None) -> str:
        """Names an incident by its first anomaly, so that every replay agrees."""
        origin = scores.events.origin(row) if scores.events is not None else {}
        origin.pop("file", None)
        parts = [self._monitor, self._fingerprint, int(scores.time[row]), entity, lead, origin]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]

    def describe(self, scores: Scores, row: int, entity: str | None, limit: float) -> Alert:
        """The part of an alert that tells of one item."""
        finding = scores.explain(row)
        events, include = scores.events, self._settings.include
        described: Alert = {
            "monitor": self._monitor,
            "kind": self._settings.kind,
            "entity": entity,
            "score": float(np.nan_to_num(scores.surprise[row]).round(2)),
            "threshold": round(limit, 2),
            "summary": finding.summary,
            "evidence": finding.evidence,
            **finding.details,
            **self._settings.model_dump(include={"labels", "runbook"}, exclude_defaults=True),
        }
        if events is not None:
            described["origin"] = events.origin(row)
            if include:
                copied = events.record(row, include)
                described["include"] = {name: _bounded(value) for name, value in copied.items()}
        return described


def is_due(incident: Incident, now: int) -> bool:
    """Updates for new entities thin out as an incident ages; turning critical never waits."""
    if not incident.alerts_sent or incident.critical != incident.sent_critical:
        return True
    pause = max(MINUTE, incident.sent_time - incident.opened)
    return len(incident.entities) > incident.sent_entities and now >= incident.sent_time + pause


def next_alert(incident: Incident, time: int, reason: str | None = None) -> Alert:
    """Writes the incident's next alert, and notes it as sent. A `reason` makes it the last."""
    alert = {
        "version": VERSION,
        "id": f"{incident.id}-{incident.alerts_sent}",
        "incident": incident.id,
        "status": "resolved" if reason else "updated" if incident.alerts_sent else "firing",
        "severity": "critical" if incident.critical else "warning",
        "time": format_instant(time),
        "opened": format_instant(incident.opened),
        "last_seen": format_instant(incident.last_time),
        **incident.worst,
        "count": incident.count,
        "entities": incident.entities[:MAX_ENTITIES_SHOWN],
        **({"reason": reason} if reason else {}),
    }
    incident.alerts_sent += 1
    incident.sent_time = incident.last_time
    incident.sent_entities = len(incident.entities)
    incident.sent_critical = incident.critical
    return alert


def _bounded(value: Any) -> Any:
    return shorten(value, MAX_VALUE_LENGTH) if isinstance(value, str) else value
