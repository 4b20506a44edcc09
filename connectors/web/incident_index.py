"""Incidents, put back together from their alerts."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from stream.incidents import MAX_KEYS
from stream.output import Alert
from stream.units import to_instant

MAX_INCIDENTS = 20_000
MAX_NOTICES = 100
NEAR = timedelta(minutes=5)
"""How far apart two incidents can be and still have moved together."""
_OUTLINED = (
    *("incident", "status", "severity", "monitor", "kind", "entity", "opened", "last_seen"),
    *("time", "score", "threshold", "summary", "count", "reason"),
)


class IncidentIndex:
    """Holds the latest alert of each incident, and reads only what is new in the log."""

    def __init__(self, recent_alerts: Callable[[], Sequence[Alert]]) -> None:
        self._recent_alerts = recent_alerts
        self._lock = threading.Lock()
        self._last: Alert | None = None
        self._all: dict[str, Alert] = {}
        self._open: dict[str, Alert] = {}
        self._notices: deque[dict[str, Any]] = deque(maxlen=MAX_NOTICES)

    def get(self, incident: str) -> Alert | None:
        with self._lock:
            self._catch_up()
            return self._all.get(incident) or self._open.get(incident)

    def newest(self, open_only: bool = False) -> list[Alert]:
        with self._lock:
            self._catch_up()
            return list(reversed((self._open if open_only else self._all).values()))

    def notices(self) -> list[dict[str, Any]]:
        with self._lock:
            self._catch_up()
            return list(reversed(self._notices))

    def _catch_up(self) -> None:
        alerts = self._recent_alerts()
        unseen = list(itertools.takewhile(lambda each: each != self._last, reversed(alerts)))
        for alert in reversed(unseen):
            self._last = alert
            if "incident" not in alert:
                if alert not in self._notices:
                    self._notices.append(alert)
                continue
            self._all[alert["incident"]] = alert
            if alert["status"] == "resolved":
                self._open.pop(alert["incident"], None)
            else:
                self._open[alert["incident"]] = alert
        for held in (self._all, self._open):
            for oldest in list(itertools.islice(held, max(len(held) - MAX_INCIDENTS, 0))):
                del held[oldest]


def outline(alert: Alert) -> dict[str, Any]:
    """An incident without its evidence, for lists."""
    return {key: alert.get(key) for key in _OUTLINED} | {"entity_count": len(entities_of(alert))}


def entities_of(alert: Alert) -> set[str]:
    names = (alert.get("entity"), *alert.get("entities", ()), *alert.get("nodes", ())[:MAX_KEYS])
    return {name for name in names if isinstance(name, str)}


def by_entity(incidents: Sequence[Alert], latest: Iterable[Alert]) -> list[dict[str, Any]]:
    """Groups open incidents around the entities that several monitors agree on; the gravest first.

    Event monitors resolve quickly, so those of `latest` that ended just before are grouped too.
    """
    remaining = {each["incident"]: each for each in incidents}
    sharing: dict[str, list[Alert]] = {}
    for alert in remaining.values():
        for entity in sorted(entities_of(alert)):
            sharing.setdefault(entity, []).append(alert)
    for ended in itertools.filterfalse(_is_open, latest):
        for entity in entities_of(ended) & sharing.keys():
            first = sharing[entity][0]
            is_near = datetime.fromisoformat(ended["last_seen"]) >= surroundings(first)[0]
            if is_near and all(each["monitor"] != ended["monitor"] for each in sharing[entity]):
                sharing[entity].append(ended)
                remaining[ended["incident"]] = ended
    groups: list[tuple[str | None, list[Alert]]] = []
    for entity, alerts in sorted(sharing.items(), key=lambda item: -len(item[1])):
        free = [each for each in alerts if each["incident"] in remaining]
        if len({each["monitor"] for each in free}) > 1 and any(map(_is_open, free)):
            groups.append((entity, [remaining.pop(each["incident"]) for each in free]))
    groups += [(alert.get("entity"), [alert]) for alert in filter(_is_open, remaining.values())]
    groups.sort(
        key=lambda group: (all(each["severity"] != "critical" for each in group[1]), -len(group[1]))
    )
    return [{"entity": entity, "incidents": list(map(outline, each))} for entity, each in groups]


def surroundings(alert: Alert) -> tuple[datetime, datetime]:
    opened, last = (datetime.fromisoformat(alert[key]) for key in ("opened", "last_seen"))
    return opened - NEAR, last + NEAR


def related(alert: Alert, others: Iterable[Alert], limit: int) -> list[dict[str, Any]]:
    """The incidents around this one, earliest first. Those on its entities are kept first."""
    start, end = (moment.strftime("%Y-%m-%dT%H:%M:%S") for moment in surroundings(alert))
    own, opened = entities_of(alert), _opened(alert)
    near = [
        (other, not own.isdisjoint(entities_of(other)))
        for other in others
        if other["opened"][:19] <= end
        and (other["last_seen"][:19] >= start or _is_open(other))
        and other["incident"] != alert["incident"]
    ]
    near.sort(key=lambda pair: (not pair[1], abs(_opened(pair[0]) - opened)))
    kept = sorted(near[:limit], key=lambda pair: _opened(pair[0]))
    return [outline(other) | {"shares_entity": shares} for other, shares in kept]


def _is_open(alert: Alert) -> bool:
    return alert["status"] != "resolved"


def _opened(alert: Alert) -> int:
    return to_instant(datetime.fromisoformat(alert["opened"]))
