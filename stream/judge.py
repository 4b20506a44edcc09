"""From surprises to incidents and their alerts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.state import Stateful
from stream.alerts import Describer, is_due, next_alert
from stream.anomalies import Anomaly, Flagged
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

QUIET = "quiet"
NEW_NORMAL = "new normal"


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
        self._quiet_items = None if settings.resolve_after else monitor.resolve_after_items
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
            rows = np.flatnonzero(flagged)
            patience = np.broadcast_to(self._settings.resolve_after or scores.patience, count)
            take = self._take_window if scores.events is None else self._take_events
            serials[rows] = take(Flagged(scores, rows, clock, per_second, patience), limits)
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

    def _take_events(self, flagged: Flagged, limits: Floats) -> Ints:
        """Returns the incident of each flagged item."""
        scores, anomalies = flagged.scores, flagged.anomalies(self.controls, self.muted)
        serials = []
        for anomaly in anomalies:
            # Up to the first item it stands for: the others kept its own incident going.
            self._resolve_quiet(flagged.clock, anomaly.row - anomaly.stands_for + 1)
            incident = self._place(anomaly, scores, limits)
            serials.append(incident.serial)
            if not anomaly.silenced and is_due(incident, anomaly.time):
                self.output.alerts.append(next_alert(incident, int(scores.time[anomaly.row])))
        return np.repeat(serials, [anomaly.stands_for for anomaly in anomalies])

    def _take_window(self, flagged: Flagged, limits: Floats) -> Ints:
        """As `_take_events`, but an alert tells of all that the window added to its incident."""
        scores, anomalies = flagged.scores, flagged.anomalies(self.controls, self.muted)
        self._resolve_quiet(flagged.clock, 0)
        known = self.incidents.about
        # Known entities go first, so that their group stays in the incident that it had.
        ranked = sorted(
            anomalies, key=lambda each: (not known(each.entity), -each.surprise, each.entity or "")
        )
        placed = {each.row: self._place(each, scores, limits) for each in ranked}
        for anomaly in ranked:
            incident = placed[anomaly.row]
            if not anomaly.silenced and is_due(incident, anomaly.time):
                self.output.alerts.append(next_alert(incident, anomaly.time))
        serials = [placed[anomaly.row].serial for anomaly in anomalies]
        return np.repeat(serials, [anomaly.stands_for for anomaly in anomalies])

    def _place(self, anomaly: Anomaly, scores: Scores, limits: Floats) -> Incident:
        row, count, entity, lead, surprise, time, ends, silenced, critical = anomaly
        incident = self.incidents.matching(entity, lead) or self.incidents.start(
            self._describer.incident_id(scores, row, entity, lead), time
        )
        last_item = self._items + row + self._quiet_items if self._quiet_items else NEVER
        self.incidents.add(incident, entity, lead, (ends, last_item))
        incident.count += count
        incident.last_time = time
        if not silenced:
            incident.critical |= critical
            # Explaining costs much, so a worse item is shown only if it is a whole level worse.
            if not incident.worst or surprise // 1 > incident.worst["score"] // 1:
                incident.worst = self._describer.describe(scores, row, entity, float(limits[row]))
        return incident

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
