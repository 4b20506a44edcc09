"""From surprises to incidents and their alerts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.state import Stateful
from stream.alerts import MAX_VALUE_LENGTH, Describer, is_due, next_alert
from stream.batch import Batch
from stream.column import Column
from stream.controls import Controls
from stream.front import Front
from stream.history import History
from stream.incidents import Incident, Incidents
from stream.monitors.base import Monitor, Scores
from stream.output import DeadLetter, Output, Scored
from stream.pace import Pace
from stream.settings import MonitorSettings
from stream.units import NEVER, SECOND, format_instant
from stream.wording import shorten

QUIET = "quiet"
NEW_NORMAL = "new normal"
_WORTH_EXPLAINING = 1.0
"""How much worse than the worst so far an item must be to take its place in later alerts."""


class Judge(Stateful):
    """A monitor's only way out: it takes scores, rejected events and notices."""

    saved = ("controls", "incidents", "history", "clock", "_items", "front", "_pace")

    def __init__(self, name: str, settings: MonitorSettings, monitor: Monitor) -> None:
        self.controls = Controls(settings)
        self.incidents = Incidents()
        self.history = History(settings.recall)
        self.front = Front()
        self.clock = -NEVER
        self.output = Output()
        self.muted = False
        """While history is replayed: incidents are kept out of the baselines, but page nobody."""
        self._name = name
        self._settings = settings
        self._monitor = monitor
        self._describer = Describer(name, settings)
        self._items = 0
        self._pace = Pace()

    @property
    def new_normal(self) -> int:
        """How long a change lasts before it is accepted; NEVER if it never is."""
        chosen = self._settings.new_normal
        return NEVER if isinstance(chosen, str) else chosen or self._monitor.new_normal

    def assess(self, scores: Scores) -> Ints:
        """Returns the serial number of each item's incident, or -1 for a normal item."""
        count = len(scores.time)
        serials = np.full(count, -1)
        if not count:
            return serials
        clock, per_second = self._follow_time(scores)
        limits = self.controls.limits("warning", per_second, scores.entity)
        flagged = scores.surprise >= limits
        if scores.forced is not None:
            flagged |= scores.forced
        if flagged.any():
            self._take_anomalies(
                scores, np.flatnonzero(flagged), clock, per_second, limits, serials
            )
        self._resolve_quiet(clock, count - 1)
        self._items += count
        self.clock = int(clock[-1])
        if scores.events is None:
            self.advance(self.clock + 1)
        self.history.record(scores, per_second, limits, serials, clock)
        self.output.scored.append(
            Scored(self._name, scores.time, scores.surprise, scores.entity, scores.events, serials)
        )
        return serials

    def advance(self, time: int) -> None:
        """Resolves the incidents that have been quiet long enough before this instant."""
        ended = self.incidents.over(time, self._items - 1)
        for incident in sorted(ended, key=lambda each: (each.ends_after_time, each.serial)):
            self.resolve(incident, QUIET, incident.ends_after_time)

    def settle(self) -> list[Incident]:
        """Closes the incidents that have lasted into a new normal, for the monitor to learn.

        Call it at fixed counts or times only, or results would depend on batch size.
        """
        lasting = [
            incident
            for incident in self.incidents.open.values()
            if incident.last_time - incident.opened >= self.new_normal and not incident.confirmed
        ]
        for incident in lasting:
            self.resolve(incident, NEW_NORMAL)
        return lasting

    def resolve(self, incident: Incident, reason: str, time: int | None = None) -> None:
        self.incidents.close(incident)
        if incident.alerts_sent:
            ended = max(self.clock if time is None else time, incident.last_time)
            self.output.alerts.append(next_alert(incident, ended, reason))

    def resolve_all(self, reason: str) -> None:
        for incident in list(self.incidents.open.values()):
            self.resolve(incident, reason)

    def unlearned(self, time: Ints, entity: Column | None) -> Mask:
        """Items in a period, such as planned maintenance, that no baseline may learn."""
        return self.controls.silenced(time, entity, unlearned_only=True)

    def reject(self, events: Batch, bad: Mask, reason: Callable[[int], str]) -> Batch:
        """Sends the bad events to dead letters, and returns the rest."""
        if not bad.any():
            return events
        for row in np.flatnonzero(bad).tolist():
            event = events.record(row, events.columns)
            self.output.dead_letters.append(
                DeadLetter(reason(row), events.origin(row), event, self._name)
            )
        return events[~bad]

    def notice(self, kind: str, summary: str, **details: Any) -> None:
        """Tells operators something that is not an incident, such as drift."""
        time = format_instant(self.clock) if self.clock > -NEVER else None
        self.output.notices.append(
            {"notice": kind, "monitor": self._name, "time": time, "summary": summary, **details}
        )

    def _follow_time(self, scores: Scores) -> tuple[Ints, Floats]:
        """The clock at each item, and the items scored per second there."""
        trusted = scores.time if self._monitor.ordered else self.front.follow(scores.time)
        clock = np.maximum.accumulate(np.maximum(trusted, self.clock))
        if scores.per_second is not None:
            return clock, scores.per_second
        if scores.events is not None or self._monitor.every is None:
            return clock, self._pace.follow(clock, self.clock)
        scored = max(int(np.count_nonzero(~np.isnan(scores.surprise))), 1)
        return clock, np.full(len(clock), scored * SECOND / self._monitor.every)

    def _take_anomalies(
        self,
        scores: Scores,
        rows: Ints,
        clock: Ints,
        per_second: Floats,
        limits: Floats,
        serials: Ints,
    ) -> None:
        named = None if scores.entity is None else scores.entity[rows]
        names = [None] * len(rows) if named is None else named.strings()
        entities = [name and shorten(name, MAX_VALUE_LENGTH) for name in names]
        leads = scores.leads(rows)
        surprise = scores.surprise[rows].tolist()
        silenced = (self.controls.silenced(scores.time[rows], named) | self.muted).tolist()
        critical = (surprise >= self.controls.limits("critical", per_second[rows], named)).tolist()
        # Before the first events confirm one another there is no clock yet.
        now = np.where(clock[rows] > -NEVER, clock[rows], scores.time[rows])
        patience = (
            self._settings.resolve_after or np.broadcast_to(scores.patience, len(clock))[rows]
        )
        ends, times = (now + patience).tolist(), now.tolist()
        quiet_items = None if self._settings.resolve_after else self._monitor.resolve_after_items

        order = list(range(len(rows)))
        is_window = scores.events is None
        if is_window:
            # Known entities go first, so that their group stays in the incident that it had.
            self._resolve_quiet(clock, 0)
            known = self.incidents.about
            order.sort(key=lambda at: (not known(entities[at]), -surprise[at], entities[at] or ""))
        touched: dict[int, Incident] = {}
        for at in order:
            row, entity, lead = int(rows[at]), entities[at], leads[at]
            self._resolve_quiet(clock, row)
            incident = self.incidents.matching(entity, lead) or self.incidents.start(
                self._describer.incident_id(scores, row, entity, lead), times[at]
            )
            last_item = self._items + row + quiet_items if quiet_items else NEVER
            self.incidents.add(incident, entity, lead, (ends[at], last_item))
            incident.last_time = times[at]
            serials[row] = incident.serial
            if silenced[at]:
                continue
            incident.critical |= critical[at]
            if not incident.worst or surprise[at] > incident.worst["score"] + _WORTH_EXPLAINING:
                incident.worst = self._describer.describe(scores, row, entity, float(limits[row]))
            if is_window:
                touched[incident.serial] = incident
            elif is_due(incident, times[at]):
                self.output.alerts.append(next_alert(incident, int(scores.time[row])))
        for incident in touched.values():
            if is_due(incident, times[0]):
                self.output.alerts.append(next_alert(incident, times[0]))

    def _resolve_quiet(self, clock: Ints, row: int) -> None:
        """Resolves what was over when this row came, in the order that single items would."""
        ended = []
        for incident in self.incidents.over(int(clock[row]), self._items + row):
            noticed = min(
                int(np.searchsorted(clock, incident.ends_after_time, side="right")),
                max(incident.ends_after_item + 1 - self._items, 0),
            )
            time = min(incident.ends_after_time, int(clock[noticed]))
            ended.append((noticed, time, incident.serial))
        for _, time, serial in sorted(ended):
            self.resolve(self.incidents.open[serial], QUIET, time)
