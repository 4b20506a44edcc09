"""The rows that a model learns from, and those kept from it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.arrays import Floats, Ints, Mask
from detectors.state import State, Stateful

NO_ROWS: Floats = np.empty((0, 0))
_THINNING = 16
_GOLDEN = 0.6180339887498949
_MAX_INCIDENTS = 256
_EXAMPLES = 8


def stacked(*parts: Floats) -> Floats:
    """As `np.concatenate`, where an empty part may have any width."""
    filled = [part for part in parts if len(part)]
    return np.concatenate(filled) if filled else NO_ROWS


def evenly(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` rows, spread from the first to the last."""
    return rows if len(rows) <= count else rows[np.linspace(0, len(rows) - 1, count).astype(int)]


class Reference(Stateful):
    """Half is the latest rows; half is a sample of those before, reaching 16 times as far back."""

    saved = ("_past", "_recent", "_aged", "evicted")

    def __init__(self, size: int) -> None:
        self.size = size
        self.evicted = 0
        self.clear()

    def __len__(self) -> int:
        return len(self._past) + len(self._recent)

    @property
    def is_young(self) -> bool:
        """Whether it has yet to take half as many rows again as it holds."""
        return self._aged <= self.size

    def rows(self) -> Floats:
        """Oldest first."""
        return stacked(self._past, self._recent)

    def clear(self) -> None:
        self._past = self._recent = NO_ROWS
        self._aged = 0

    def add(self, rows: Floats) -> None:
        half, total = self.size // 2, len(self) + len(rows)
        recent = stacked(self._recent, rows)
        aged, self._recent = recent[:-half], recent[-half:]
        number = self._aged + np.arange(len(aged))
        self._aged += len(aged)
        # An irrational stride, so that the sample cannot fall in step with a cycle in the data.
        turn = number * _GOLDEN
        sampled = (number < half) | (turn - np.floor(turn) < 1 / _THINNING)
        self._past = stacked(self._past, aged[sampled])[half - self.size :]
        self.evicted += total - len(self)


class Held(Stateful):
    """The latest rows of each incident, to be learned if it turns out to be normal."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._incidents: dict[int, State] = {}
        self.evicted = 0

    def add(self, serials: Ints, flagged: Mask, rows: Floats, first_number: int) -> None:
        """Takes a run of rows, numbered from `first_number`; -1 marks those in no incident."""
        inside = np.flatnonzero(serials >= 0)
        for serial in np.unique(serials[inside]).tolist():
            own = inside[serials[inside] == serial]
            empty = {"since": first_number + int(own[0]), "count": 0, "rows": NO_ROWS}
            entry = self._incidents.pop(serial, {**empty, "examples": NO_ROWS})
            entry["count"] += len(own)
            entry["rows"] = stacked(entry["rows"], rows[own])
            examples = rows[own[flagged[own]][:_EXAMPLES]]
            entry["examples"] = stacked(entry["examples"], examples)[:_EXAMPLES]
            self._incidents[serial] = entry
        if len(inside):
            self._shrink()

    def release(self, serial: int, now: int) -> tuple[Floats, Floats, float]:
        """Gives up an incident's rows, a few flagged ones, and its share of the traffic."""
        entry = self._incidents.pop(serial, None)
        if entry is None:
            return NO_ROWS, NO_ROWS, 0.0
        return entry["rows"], entry["examples"], entry["count"] / max(now - entry["since"], 1)

    def rows(self) -> Floats:
        entries = self._incidents.values()
        return stacked(*(entry[part] for entry in entries for part in ("rows", "examples")))

    def state(self) -> State:
        return {"incidents": list(self._incidents.items()), "evicted": self.evicted}

    def restore(self, state: State) -> None:
        self._incidents, self.evicted = dict(state["incidents"]), state["evicted"]

    def _shrink(self) -> None:
        for serial in list(self._incidents)[:-_MAX_INCIDENTS]:
            self.evicted += len(self._incidents.pop(serial)["rows"])
        entries = self._incidents.values()
        while (surplus := sum(len(entry["rows"]) for entry in entries) - self._size) > 0:
            largest = max(entries, key=lambda entry: len(entry["rows"]))
            dropped = min(surplus, (len(largest["rows"]) + 1) // 2)
            largest["rows"] = largest["rows"][dropped:].copy()
            self.evicted += dropped
