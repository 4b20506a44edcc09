"""Keeps rare but normal values in the model after the reference sample has lost them."""

import numpy as np

from detectors.arrays import Floats, Mask
from detectors.state import State, Stateful
from stream.monitors.inductive.reference import NO_ROWS, stacked

FEW_VALUES = 32
_MAX_KEPT = 128
_RECURRENCES = 5
_APART = 200
"""Events between two sightings that count separately."""


class Rarities(Stateful):
    """Example rows of the rare values of fields that have few values.

    Such a value is normal once it has been learned. So is one that always alerted, if it has come
    back five times at a pace which says that it was there from the start, and the warm-up was just
    too short to see it.
    """

    def __init__(self) -> None:
        self._entries: dict[tuple[int, float], State] = {}
        self._common: dict[int, Floats] = {}
        self._known: dict[int, Floats] = {}

    def learn(self, rows: Floats, categorical: Mask, constant: Mask) -> None:
        """Notes the fields to watch, and their values that need no keeping."""
        self._common, self._known = {}, {}
        for field in np.flatnonzero(categorical | constant).tolist():
            cells = rows[:, field]
            values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            if 0 < len(values) <= (FEW_VALUES if categorical[field] else 2):
                self._common[field] = values[counts > 2 * _RECURRENCES]
                self._known[field] = values
                for value in values[counts <= 2 * _RECURRENCES].tolist():
                    if (field, value) not in self._entries:
                        self._note((field, value), rows[np.argmax(cells == value)], True, 0)

    def watch(self, rows: Floats, learned: Mask, first_number: int) -> bool:
        """Says whether a value that the model does not know is now taken as normal."""
        changed = False
        for field, common in self._common.items():
            cells = np.ascontiguousarray(rows[:, field])
            rare = np.flatnonzero((cells != common[:, None]).all(axis=0) & ~np.isnan(cells))
            for row in rare[:FEW_VALUES].tolist():
                key = field, float(cells[row])
                is_normal = self._note(key, rows[row], bool(learned[row]), first_number + row)
                changed |= is_normal and key[1] not in self._known[field]
        return changed

    def missing_from(self, rows: Floats) -> Floats:
        kept = [
            entry["rows"]
            for (field, value), entry in self._entries.items()
            if entry["normal"] and not (rows[:, field] == value).any()
        ]
        return stacked(*kept)

    def state(self) -> State:
        parts: State = {"entries": self._entries, "common": self._common, "known": self._known}
        return {name: list(part.items()) for name, part in parts.items()}

    def restore(self, state: State) -> None:
        self._entries = {tuple(key): entry for key, entry in state["entries"]}
        self._common, self._known = dict(state["common"]), dict(state["known"])

    def _note(self, key: tuple[int, float], row: Floats, learned: bool, number: int) -> bool:
        new = {"first": number, "last": -_APART, "times": 0, "normal": False, "rows": NO_ROWS}
        entry = self._entries[key] = self._entries.pop(key, new)
        if len(self._entries) > _MAX_KEPT:
            del self._entries[next(iter(self._entries))]
        if number - entry["last"] >= _APART:
            entry["times"] += 1
            entry["rows"] = stacked(entry["rows"], row[None])[-_RECURRENCES:]
        entry["last"] = number
        pace = (number - entry["first"]) / max(entry["times"] - 1, 1)
        was_missed = entry["times"] >= _RECURRENCES and entry["first"] <= 3 * pace
        entry["normal"] |= learned or was_missed
        return bool(entry["normal"])
