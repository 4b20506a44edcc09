"""A monitor's thresholds and silences. They follow its name through any change of settings."""

import copy
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.state import State, Stateful
from stream.column import Column
from stream.commands import (
    AddSilence,
    Command,
    Feedback,
    RemoveSilence,
    SetThreshold,
    Severity,
    UndoThreshold,
)
from stream.schedule import Schedule
from stream.settings import MonitorSettings
from stream.threshold import LOWEST_FOR_A_BUDGET, Threshold
from stream.units import DAY, NEVER

DEFAULT_BUDGET = "1/day"
DEFAULT_SHARE = "0.01%"
"""The default where events have no time."""
MAX_OVERRIDES = 1_000
MAX_SILENCES = 200
MAX_AUDITED = 500
"""Commands kept for the audit trail, and threshold changes that can be undone."""
_MONITOR = ""
"""Stands for the monitor itself where entities are keys; no entity has an empty name."""


class Controls(Stateful):
    """`apply` replaces each collection that it changes, so other threads may read at any time."""

    saved = ("chosen", "changes", "silences", "audit", "applied")

    def __init__(self, settings: MonitorSettings) -> None:
        self.chosen: dict[str, dict[str, str]] = {"warning": {}, "critical": {}}
        """The thresholds set while running, by severity and entity."""
        self.changes: list[dict[str, Any]] = []
        """Those that can be undone, oldest first."""
        self.silences: dict[str, dict[str, Any]] = {}
        self.audit: list[dict[str, Any]] = []
        self.applied: dict[str, int] = {}
        """How many commands of each sort there have been."""
        self.settings = settings
        self._prepare()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._prepare()

    def refusal(self, command: Command) -> str | None:
        """Why `apply` would ignore this command."""
        match command:
            case UndoThreshold() if not self.changes:
                return "there is no threshold change to undo"
            case SetThreshold(entity=str(entity), value=str()):
                chosen = self.chosen[command.severity]
                if entity not in chosen and len(chosen) >= MAX_OVERRIDES:
                    return f"a monitor takes at most {MAX_OVERRIDES:,} overrides; clear one first"
            case AddSilence() if len(self._lasting(command.reached)) >= MAX_SILENCES:
                return f"a monitor takes at most {MAX_SILENCES} silences; remove one first"
            case RemoveSilence() if command.id not in self.silences:
                return f"there is no silence {command.id!r}"
        return None

    def apply(self, command: Command) -> None:
        if self.refusal(command):
            return
        entry = command.model_dump(mode="json")
        match command:
            case SetThreshold():
                entry |= self._choose(command.severity, command.entity, command.value)
                self.changes = [*self.changes, entry][-MAX_AUDITED:]
            case UndoThreshold():
                *self.changes, undone = self.changes
                entry |= self._choose(undone["severity"], undone["entity"], undone["previous"])
            case AddSilence():
                self.silences = {**self._lasting(command.reached), command.id: entry}
            case RemoveSilence():
                self.silences = {
                    name: silence for name, silence in self.silences.items() if name != command.id
                }
        self.audit = [*self.audit, entry][-MAX_AUDITED:]
        self.applied = {**self.applied, command.do: self.applied.get(command.do, 0) + 1}
        if not isinstance(command, Feedback):
            self._prepare()

    def after(self, command: Command) -> "Controls":
        """These controls as they would be."""
        changed = copy.copy(self)
        changed.apply(command)
        return changed

    def configured(self, severity: Severity = "warning") -> str | None:
        settings = self.settings
        return settings.critical if severity == "critical" else settings.threshold or DEFAULT_BUDGET

    def threshold(
        self, severity: Severity = "warning", entity: str | None = None
    ) -> Threshold | None:
        text = self._in_force(severity, entity)
        return Threshold.parse(text) if text else None

    def overrides(self, severity: Severity) -> dict[str, str]:
        """The thresholds of single entities."""
        return {name: text for name, text in self.chosen[severity].items() if name != _MONITOR}

    def limits(self, severity: Severity, per_second: Floats, entity: Column | None) -> Floats:
        """The surprise at which each item alerts, given the pace at each."""
        return self._tables[severity].limits(per_second, entity)

    def silenced(self, time: Ints, entity: Column | None, unlearned_only: bool = False) -> Mask:
        covered = np.zeros(len(time), bool)
        silences = self._unlearned if unlearned_only else self._silences
        if silences and len(time):
            first, last = int(time.min()), int(time.max())
            for silence in silences:
                if first < silence.until and last >= silence.start:
                    silence.mark(covered, time, entity)
        return covered

    def _choose(self, severity: Severity, entity: str | None, value: str | None) -> dict[str, Any]:
        """Returns, for the audit trail, what was chosen and what was in force on either side."""
        before, chosen = self._in_force(severity, entity), dict(self.chosen[severity])
        previous = chosen.pop(entity or _MONITOR, None)
        if value is not None:
            chosen[entity or _MONITOR] = value
        self.chosen = {**self.chosen, severity: chosen}
        change = {"severity": severity, "entity": entity, "value": value, "previous": previous}
        return change | {"before": before, "after": self._in_force(severity, entity)}

    def _in_force(self, severity: Severity, entity: str | None) -> str | None:
        chosen = self.chosen[severity]
        return chosen.get(entity or _MONITOR) or chosen.get(_MONITOR) or self.configured(severity)

    def _lasting(self, reached: int | None) -> dict[str, dict[str, Any]]:
        oldest = -NEVER if reached is None else reached - DAY
        return {
            name: silence
            for name, silence in self.silences.items()
            if silence["until"] is None or silence["until"] > oldest
        }

    def _prepare(self) -> None:
        severities: tuple[Severity, ...] = ("warning", "critical")
        self._tables = {
            each: _Table(self.threshold(each), self.overrides(each), self.settings.shards)
            for each in severities
        }
        self._silences = [_Silence(entry) for entry in self.silences.values()]
        self._unlearned = [silence for silence in self._silences if not silence.learn]


class _Table:
    """One severity's thresholds as arrays: each override by its entity's key, then the monitor's.

    A limit is the greater of a fixed surprise and what a budget allows at the item's pace.
    """

    def __init__(self, own: Threshold | None, overrides: dict[str, str], shards: int) -> None:
        keys = Column.of(list(overrides)).keys if overrides else np.zeros(0, np.uint64)
        order, texts = np.argsort(keys), list(overrides.values())
        thresholds = [*(Threshold.parse(texts[at]) for at in order), own]
        self._keys = keys[order]
        self._least = np.array(
            [(each.surprise or LOWEST_FOR_A_BUDGET) if each else np.inf for each in thresholds]
        )
        rates = [each.alerts_per_second if each else None for each in thresholds]
        self._seconds = np.array([shards / rate if rate else 0.0 for rate in rates])

    def limits(self, per_second: Floats, entity: Column | None) -> Floats:
        rows: Ints | int = -1
        if entity is not None and len(self._keys):
            found = np.searchsorted(self._keys, entity.keys) % len(self._keys)
            rows = np.where(self._keys[found] == entity.keys, found, -1)
        elif not self._seconds[-1]:
            return np.full(len(per_second), self._least[-1])
        odds = np.maximum(per_second * self._seconds[rows], 1.0)
        return np.maximum(np.log10(odds), self._least[rows])


class _Silence:
    def __init__(self, entry: dict[str, Any]) -> None:
        self.start: int = -NEVER if entry["start"] is None else entry["start"]
        self.until: int = NEVER if entry["until"] is None else entry["until"]
        self.learn: bool = entry["learn"]
        self._key = entry["entity"] and Column.of([entry["entity"]]).keys[0]
        self._schedule = entry["schedule"] and Schedule(**entry["schedule"])

    def mark(self, covered: Mask, time: Ints, entity: Column | None) -> None:
        if self._key is None:
            rows = np.arange(len(time))
        elif entity is not None:
            rows = np.flatnonzero(entity.keys == self._key)
        else:
            return
        if len(rows):
            covered[rows] |= self._during(time[rows])

    def _during(self, time: Ints) -> Mask:
        between = (time >= self.start) & (time < self.until)
        if not self._schedule:
            return between
        first, last = int(time.min() // DAY), int(time.max() // DAY)
        days = range(first, last + 1) if last - first < 7 else np.unique(time // DAY).tolist()
        periods = sorted({period for day in days for period in self._schedule.periods(day)})
        starts, ends = np.array(periods, np.int64).reshape(-1, 2).T
        begun, ended = (np.searchsorted(edges, time, side="right") for edges in (starts, ends))
        return between & (begun > ended)
