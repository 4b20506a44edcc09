"""Keeps Prometheus Alertmanager told of every open incident, through its v2 API."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from pydantic import Field

from connectors.sinks.base import Alert, Receiver
from connectors.sinks.http import HeaderName, HeaderValue, HttpReceiver, HttpTarget
from stream.settings import Period
from stream.units import MINUTE, SECOND

if TYPE_CHECKING:
    from connectors.deployment import Deployment

_PATH = "/api/v2/alerts"
_MISSED_RESENDS = 4
"""Alertmanager resolves an alert that it stops hearing of. Prometheus allows as many."""


class AlertmanagerTarget(HttpTarget):
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    resend: Period = MINUTE

    def open(self) -> Receiver:
        return Alertmanager(self)


class Alertmanager(HttpReceiver):
    """Times are the wall clock's: by event time, a delayed alert would arrive already over."""

    def __init__(self, target: AlertmanagerTarget) -> None:
        super().__init__(target.address().rstrip("/").removesuffix(_PATH) + _PATH, target.headers)
        self._resend = target.resend / SECOND
        self._open: dict[str, Alert] = {}
        self._next_resend = 0.0

    def send(self, alert: Alert) -> None:
        over = alert["status"] == "resolved"
        posted = [self._postable(alert, over)]
        if alert["severity"] == "critical" and alert["status"] != "firing":
            # Severity is a label, so an incident that turns critical is a new alert there.
            before = self._open.get(alert["incident"])
            if before and before["severity"] != "critical":
                posted.append(self._postable(before, over=True))
        self.post(posted)
        self._note(alert)

    def refresh(self, deployment: "Deployment") -> None:
        if time.monotonic() < self._next_resend:
            return
        # The shared log knows what opened before a restart, or resolved through another worker.
        for alert in deployment.recent_alerts():
            if self.wants(alert):
                self._note(alert)
        if self._open:
            self.post([self._postable(alert, over=False) for alert in self._open.values()])
        self._next_resend = time.monotonic() + self._resend

    def _note(self, alert: Alert) -> None:
        if alert["status"] == "resolved":
            self._open.pop(alert["incident"], None)
        else:
            self._open[alert["incident"]] = alert

    def _postable(self, alert: Alert, over: bool) -> dict[str, Any]:
        lasts = timedelta(seconds=0 if over else _MISSED_RESENDS * self._resend)
        notes = {
            "summary": alert["summary"],
            "entity": alert.get("entity"),
            "runbook_url": alert.get("runbook"),
            **{key: alert.get(key) for key in ("score", "threshold", "opened", "count", "reason")},
        }
        return {
            "labels": {
                **{_label_name(name): value for name, value in alert.get("labels", {}).items()},
                "alertname": alert["monitor"],
                "monitor": alert["monitor"],
                "incident": alert["incident"],
                "severity": alert["severity"],
            },
            "annotations": {name: str(note) for name, note in notes.items() if note is not None},
            "startsAt": datetime.now(UTC).isoformat(),
            "endsAt": (datetime.now(UTC) + lasts).isoformat(),
        }


def _label_name(name: str) -> str:
    return re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)


TARGET = AlertmanagerTarget
