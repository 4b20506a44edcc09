"""Marks incidents and threshold changes on Grafana's graphs."""

import html
import json
from datetime import datetime
from typing import Any

from connectors.changes import change_in_words
from connectors.deployment import Deployment
from connectors.grafana.connection import classified, connect
from connectors.sinks.base import Alert, Receiver
from stream.units import to_instant

_MAX_TAG, _MAX_TAGS = 100, 500
"""Characters that Grafana takes in one tag, and by default in all of an annotation's."""


class Annotator(Receiver):
    """Each annotation has a tag of its own, so a repeat, even from another worker, adds none."""

    def __init__(self, url: str, token: str | None) -> None:
        self._annotations = connect(url, token).annotations
        self._marked: dict[str, set[int]] = {}
        self._audits: dict[str, list[dict[str, Any]]] = {}

    def send(self, alert: Alert) -> None:
        """An incident is a region, from its first anomaly to the last that an alert has told of."""
        start, end = (
            to_instant(datetime.fromisoformat(alert[key])) for key in ("opened", "last_seen")
        )
        runbook = f" (runbook: {alert['runbook']})" if alert.get("runbook") else ""
        about = f" {alert['entity']}" if alert.get("entity") else ""
        text = f"{alert['monitor']}{about}: {alert['summary']}{runbook}"
        tags = ["incident", f"monitor:{alert['monitor']}", f"severity:{alert['severity']}"]
        tags += [f"{name}:{value}"[:_MAX_TAG] for name, value in alert.get("labels", {}).items()]
        self._mark(f"id:{alert['incident']}", tags, text, start, end)

    def refresh(self, deployment: Deployment) -> None:
        for name, settings in deployment.monitors.items():
            like_its_alerts = {"monitor": name, "severity": "critical", "labels": settings.labels}
            audit = deployment.controls(name).audit
            if audit is not self._audits.get(name) and self.wants(
                {"incident": "", **like_its_alerts}
            ):
                self._mark_changes(name, audit)
            self._audits[name] = audit

    def _mark_changes(self, monitor: str, audit: list[dict[str, Any]]) -> None:
        changes = {each["at"]: each for each in audit if each["do"].endswith("_threshold")}
        marked = self._marked[monitor] = self._marked.get(monitor, set()) & changes.keys()
        for at in sorted(changes.keys() - marked):
            change = changes[at]
            why = f": {change['why']}" if change["why"] else ""
            text = f"{monitor}: {change_in_words(change)}, by {change['by']}{why}"
            self._mark(f"id:{monitor}-{at}", ["threshold", f"monitor:{monitor}"], text, at, at)
            marked.add(at)

    def _mark(self, own_tag: str, tags: list[str], text: str, start: int, end: int) -> None:
        tags = ["oddwatch", own_tag, *tags]
        while len(json.dumps(tags)) > _MAX_TAGS:
            tags.pop()
        annotation = {
            "time_from": start // 1000,
            "time_to": end // 1000,
            "tags": tags,
            "text": html.escape(text),  # Grafana shows it as HTML.
        }
        with classified():
            if found := self._annotations.find_annotations(tags=[own_tag], limit=1):
                self._annotations.update_annotation(found[0]["id"], **annotation)
            else:
                self._annotations.add_annotation(**annotation)
