"""Which anomalies belong together, and when they are over."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from detectors.state import State, Stateful
from stream.units import NEVER

MAX_OPEN = 1_000
"""Past this many, a new anomaly joins the newest incident."""
MAX_KEYS = 1_000
"""Entities, and leads, that one incident remembers."""
MAX_CLOSED = 1_000
"""Resolved incidents that still take feedback."""


@dataclass
class Incident:
    serial: int
    id: str
    opened: int
    last_time: int = -NEVER
    ends_after_time: int = -NEVER
    ends_after_item: int = NEVER
    count: int = 0
    entities: list[str] = field(default_factory=list)
    leads: list[str] = field(default_factory=list)
    critical: bool = False
    confirmed: bool = False
    # The worst item so far, as alerts show it. Empty while every item was silenced.
    worst: dict[str, Any] = field(default_factory=dict)
    alerts_sent: int = 0
    sent_time: int = -NEVER
    sent_entities: int = 0
    sent_critical: bool = False


class Incidents(Stateful):
    """The open incidents of one lane, found by entity or by leading evidence."""

    saved = ("opened", "overflowed")

    def __init__(self) -> None:
        self.open: dict[int, Incident] = {}
        self.opened = 0
        self.overflowed = 0
        self._earliest = (NEVER, NEVER)  # No incident ends before this time or this item.
        self._closed: deque[tuple[str, int, list[str]]] = deque(maxlen=MAX_CLOSED)
        self._index()

    def about(self, entity: str | None) -> Incident | None:
        return self._by_entity.get(entity)

    def matching(self, entity: str | None, lead: str | None) -> Incident | None:
        found = self._by_entity.get(entity) or self._by_lead.get(lead)
        if found is None and len(self.open) >= MAX_OPEN:
            self.overflowed += 1
            return next(reversed(self.open.values()))
        return found

    def start(self, incident_id: str, time: int) -> Incident:
        incident = self.open[self.opened] = Incident(self.opened, incident_id, time)
        self.opened += 1
        return incident

    def add(
        self, incident: Incident, entity: str | None, lead: str | None, ends: tuple[int, int]
    ) -> None:
        """`ends` is the time and the item number after which this anomaly no longer holds it."""
        incident.ends_after_time = max(incident.ends_after_time, ends[0])
        incident.ends_after_item = ends[1]
        self._earliest = (min(self._earliest[0], ends[0]), min(self._earliest[1], ends[1]))
        is_new = entity not in self._by_entity
        if entity is not None and is_new and len(incident.entities) < MAX_KEYS:
            incident.entities.append(entity)
            self._by_entity[entity] = incident
        if lead is not None and lead not in self._by_lead:
            if len(incident.leads) == MAX_KEYS:
                del self._by_lead[incident.leads.pop(0)]
            incident.leads.append(lead)
            self._by_lead[lead] = incident

    def over(self, time: int, item: int) -> list[Incident]:
        """Those that have been quiet long enough by this time and item number."""
        if time <= self._earliest[0] and item <= self._earliest[1]:
            return []
        ended: list[Incident] = []
        going: list[Incident] = []
        for incident in self.open.values():
            is_over = time > incident.ends_after_time or item > incident.ends_after_item
            (ended if is_over else going).append(incident)
        self._note_earliest(going)
        return ended

    def close(self, incident: Incident) -> None:
        del self.open[incident.serial]
        for entity in incident.entities:
            del self._by_entity[entity]
        for lead in incident.leads:
            del self._by_lead[lead]
        self._closed.append((incident.id, incident.serial, incident.entities[:20]))

    def recall(self, incident_id: str) -> tuple[int, list[str]] | None:
        """The serial number and entities of an open or recent incident."""
        known = [(each.id, each.serial, each.entities) for each in self.open.values()]
        found = (each[1:] for each in (*known, *self._closed) if each[0] == incident_id)
        return next(found, None)

    def open_state(self) -> State:
        """The small part of the state that says what has been announced."""
        return {**super().state(), "open": [vars(incident) for incident in self.open.values()]}

    def restore_open(self, state: State) -> None:
        super().restore(state)
        self.open = {fields["serial"]: Incident(**fields) for fields in state["open"]}
        self._index()

    def state(self) -> State:
        return {**self.open_state(), "closed": list(self._closed)}

    def restore(self, state: State) -> None:
        self.restore_open(state)
        self._closed = deque(map(tuple, state["closed"]), maxlen=MAX_CLOSED)

    def _index(self) -> None:
        incidents = list(self.open.values())
        self._by_entity: dict[str | None, Incident] = {
            entity: incident for incident in incidents for entity in incident.entities
        }
        self._by_lead: dict[str | None, Incident] = {
            lead: incident for incident in incidents for lead in incident.leads
        }
        self._note_earliest(incidents)

    def _note_earliest(self, incidents: list[Incident]) -> None:
        self._earliest = (
            min((incident.ends_after_time for incident in incidents), default=NEVER),
            min((incident.ends_after_item for incident in incidents), default=NEVER),
        )
