"""Puts events in time order, for the monitors that need it."""

import heapq

import numpy as np

from detectors.state import State, Stateful
from stream.batch import Batch
from stream.front import Front
from stream.units import NEVER

MAX_HELD_EVENTS = 5_000_000
"""Past this many, the oldest are released ahead of the watermark."""


class Ordering(Stateful):
    """Holds events until the watermark, `lateness` behind the front, has passed them.

    An event is late, and dropped, only if its interval of length `every` has closed.
    """

    saved = ("front", "watermark", "late", "forced")

    def __init__(self, lateness: int, every: int | None) -> None:
        self.front = Front()
        self.watermark = -NEVER
        self.late = 0
        self.forced = 0
        self._lateness = lateness
        self._every = every or 1
        self._runs: list[tuple[int, int, Batch]] = []
        self._arrivals = 0
        self._held = 0

    def add(self, events: Batch, own_horizon: bool) -> None:
        """With `own_horizon`, each event is held against the front of those before it."""
        fronts = self.front.follow(events.time)
        watermarks = np.maximum(fronts - self._lateness if own_horizon else -NEVER, self.watermark)
        timely = events.time >= watermarks // self._every * self._every
        if not timely.all():
            self.late += int(np.count_nonzero(~timely))
            events = events[timely]
        self._arrivals += 1
        self._hold(self._arrivals, events.by_time())

    def release(self, horizon: int) -> Batch | None:
        """Moves the watermark to `lateness` before `horizon`, and returns what it passed."""
        self.watermark = max(self.watermark, horizon - self._lateness)
        if self._held > MAX_HELD_EVENTS:
            times = np.concatenate([run.time for _, _, run in self._runs])
            self.watermark = max(self.watermark, int(np.quantile(times, 0.25, method="lower")) + 1)
            self.forced += 1
        passed = []
        while self._runs and self._runs[0][0] < self.watermark:
            _, arrival, run = heapq.heappop(self._runs)
            self._held -= len(run)
            cut = int(np.searchsorted(run.time, self.watermark))
            passed.append((arrival, run[:cut]))
            self._hold(arrival, run[cut:])
        passed.sort(key=lambda part: part[0])
        return Batch.concat([run for _, run in passed]).by_time() if passed else None

    def release_all(self) -> Batch | None:
        """At the end of input. Events from an unconfirmed future stay set aside."""
        return self.release(self.front.conclude() + self._lateness + 1)

    def state(self) -> State:
        runs = [run for _, _, run in sorted(self._runs, key=lambda held: held[1])]
        return {**super().state(), "held": Batch.concat(runs) if runs else None}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._runs, self._held = [], 0
        if state["held"] is not None:
            self._hold(0, state["held"].by_time())

    def _hold(self, arrival: int, run: Batch) -> None:
        if len(run):
            heapq.heappush(self._runs, (int(run.time[0]), arrival, run))
            self._held += len(run)
