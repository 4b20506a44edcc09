"""Adds up the events of an interval that is still open, whatever order they come in."""

from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.state import State
from stream.batch import Batch
from stream.keys import Keys
from stream.monitors.graph.edges import COUNT, EdgeReader, Edges, pair_keys

if TYPE_CHECKING:
    from stream.judge import Judge

_FEWEST_HELD = 1 << 18
_MOST_PIECES = 256


class Tally:
    """One row for each pair, in the order of their hashes.

    Past `limit` pairs it keeps those of lowest hash: a fair sample that arrival cannot change.
    """

    def __init__(self, reader: EdgeReader, limit: int) -> None:
        self.dropped = 0
        self._reader = reader
        self._limit = limit
        self._edges: Edges | None = None
        self._held: list[Batch] = []
        self._joined = 0
        self._room = _FEWEST_HELD

    def add(self, events: Batch, judge: "Judge") -> None:
        while len(events) >= self._room:
            self._held.append(events[: self._room])
            events = events[self._room :]
            self.edges(judge)
        if len(events):
            self._held.append(events)
            self._room -= len(events)
        if len(self._held) - self._joined > _MOST_PIECES:
            self._held[self._joined :] = [Batch.concat(self._held[self._joined :])]
            self._joined += 1

    def edges(self, judge: "Judge") -> Edges:
        parts = [] if self._edges is None else [self._edges]
        if self._held:
            parts.append(self._reader.read(Batch.concat(self._held), judge))
        source, target, types, sums = Edges.concat(parts)
        keys = pair_keys(source.keys, target.keys)
        rows, sums = _add_up(keys, np.argsort(keys), sums)
        self.dropped += int(sums[self._limit :, COUNT].sum())
        rows, sums = rows[: self._limit], sums[: self._limit].copy()
        self._edges = Edges(source[rows], target[rows], types[rows], sums)
        # Waiting for as many events as there are pairs keeps the sorting near linear.
        self._held, self._joined, self._room = [], 0, max(_FEWEST_HELD, len(rows))
        return self._edges

    def state(self) -> State:
        held = [Batch.concat(self._held)] if self._held else []
        edges = self._edges and list(self._edges)
        return {"dropped": self.dropped, "edges": edges, "held": held, "room": self._room}

    def restored(self, state: State) -> "Tally":
        self.dropped, self._held, self._room = state["dropped"], state["held"], state["room"]
        self._edges = state["edges"] and Edges(*state["edges"])
        return self


@kernel
def _add_up(keys: Keys, order: Ints, values: Floats) -> tuple[Ints, Floats]:
    """A row of each distinct key, and the sum of its rows."""
    count = 0
    for at in range(len(order)):
        count += at == 0 or keys[order[at]] != keys[order[at - 1]]
    rows, sums = np.empty(count, np.int64), np.zeros((count, values.shape[1]))
    group = -1
    for row in order:
        if group < 0 or keys[row] != keys[rows[group]]:
            group += 1
            rows[group] = row
        for column in range(values.shape[1]):
            sums[group, column] += values[row, column]
    return rows, sums


def added_up(codes: Ints, values: Floats) -> tuple[Ints, Floats]:
    """The distinct codes in order, and the sum of each one's rows."""
    rows, sums = _add_up(codes.view(np.uint64), np.argsort(codes, kind="stable"), values)
    return codes[rows], sums
