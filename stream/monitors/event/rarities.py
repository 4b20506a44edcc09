"""Keeps rare but normal values in the model after the reference sample has lost them."""

import numpy as np

from detectors.arrays import Floats, Mask
from detectors.state import State, Stateful
from stream.monitors.inductive.reference import NO_ROWS, stacked

_FEW_VALUES = 32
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

    def learn(self, rows: Floats, categorical: Mask, constant: Mask) -> None:
        """Notes the fields to watch, and their values that need no keeping."""
        self._common = {}
        for field in np.flatnonzero(categorical | constant).tolist():
            cells = rows[:, field]
            values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
            if 0 < len(values) <= (_FEW_VALUES if categorical[field] else 2):
                self._common[field] = values[counts > 2 * _RECURRENCES]

    def watch(self, rows: Floats, learned: Mask, first_number: int) -> bool:
        """Says whether a value that has alerted is now taken as normal."""
        changed = False
        for field, common in self._common.items():
            cells = np.ascontiguousarray(rows[:, field])
            rare = np.flatnonzero((cells != common[:, None]).all(axis=0) & ~np.isnan(cells))
            for row in rare[:_FEW_VALUES].tolist():
                key = field, float(cells[row])
                changed |= self._note(key, rows[row], bool(learned[row]), first_number + row)
        return changed

    def missing_from(self, rows: Floats) -> Floats:
        kept = [
            entry["rows"]
            for (field, value), entry in self._entries.items()
            if entry["normal"] and not (rows[:, field] == value).any()
        ]
        return stacked(*kept)[-len(rows) // 32 :]

    def state(self) -> State:
        return {"entries": list(self._entries.items()), "common": list(self._common.items())}

    def restore(self, state: State) -> None:
        self._entries = {tuple(key): entry for key, entry in state["entries"]}
        self._common = dict(state["common"])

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
        is_news = was_missed and not learned and not entry["normal"]
        entry["normal"] |= learned or was_missed
        return bool(is_news)
