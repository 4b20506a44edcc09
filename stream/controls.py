"""A monitor's thresholds and silences. They follow its name through any change of settings."""

from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.state import State, Stateful
from stream.column import Column
from stream.commands import (
    AddSilence,
    Command,
    RemoveSilence,
    SetThreshold,
    Severity,
    UndoThreshold,
)
from stream.settings import MonitorSettings
from stream.threshold import LOWEST_FOR_A_BUDGET, Threshold
from stream.units import NEVER

DEFAULT_BUDGET = "1/day"
DEFAULT_SHARE = "0.01%"
"""The default where events have no time."""


class Controls(Stateful):
    saved = ("changes", "silences")

    def __init__(self, settings: MonitorSettings) -> None:
        self.changes: list[dict[str, Any]] = []
        self.silences: dict[str, dict[str, Any]] = {}
        self._settings = settings
        self._fold_changes()

    def restore(self, state: State) -> None:
        super().restore(state)
        self._fold_changes()

    def apply(self, command: Command) -> None:
        match command:
            case SetThreshold():
                self.changes.append(command.model_dump())
            case UndoThreshold() if self.changes:
                self.changes.pop()
            case AddSilence():
                self.silences[command.id] = command.model_dump()
            case RemoveSilence():
                self.silences.pop(command.id, None)
        self._fold_changes()

    def threshold(self, severity: Severity = "warning") -> Threshold | None:
        return self._thresholds[severity].get(None)

    def limits(self, severity: Severity, per_second: Floats, entity: Column | None) -> Floats:
        """The surprise at which each item alerts, given the pace at each."""
        limits = np.full(len(per_second), np.inf)
        for name, threshold in self._thresholds[severity].items():
            rows = slice(None) if name is None else _about(entity, name, len(limits))
            if threshold.alerts_per_second is None:
                limits[rows] = threshold.surprise
            else:
                odds = per_second[rows] * (self._settings.shards / threshold.alerts_per_second)
                limits[rows] = np.maximum(np.log10(odds), LOWEST_FOR_A_BUDGET)
        return limits

    def silenced(self, time: Ints, entity: Column | None, unlearned_only: bool = False) -> Mask:
        covered = np.zeros(len(time), bool)
        for silence in self.silences.values():
            if not (unlearned_only and silence["learn"]):
                during = (time >= (silence["start"] or -NEVER)) & (
                    time < (silence["until"] or NEVER)
                )
                name = silence["entity"]
                covered |= during if name is None else during & _about(entity, name, len(time))
        return covered

    def _fold_changes(self) -> None:
        settings = self._settings
        # The monitor's own threshold comes first, so that an entity's overrides it.
        self._thresholds: dict[Severity, dict[str | None, Threshold]] = {
            "warning": {None: Threshold.parse(settings.threshold or DEFAULT_BUDGET)},
            "critical": {None: Threshold.parse(settings.critical)} if settings.critical else {},
        }
        for change in sorted(self.changes, key=lambda change: change["entity"] is not None):
            chosen = Threshold.parse(change["value"])
            self._thresholds[change["severity"]][change["entity"]] = chosen


def _about(entity: Column | None, name: str, length: int) -> Mask:
    return np.zeros(length, bool) if entity is None else entity.keys == Column.of([name]).keys[0]
