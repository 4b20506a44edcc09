"""What a lane remembers of its recent scores, for those who watch it. No alert depends on it."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import State, Stateful
from stream.monitors.base import Scores
from stream.peaks import Peaks
from stream.recent_scores import RecentScores
from stream.units import MINUTE, NEVER, SECOND
from stream.wording import plain_number

TRACE_POINTS = 90
_LONGEST_STEP = 16
"""Seconds. The trace starts at one a point, and coarsens as it fills."""


class History(Stateful):
    saved = ("scored", "limit", "pace", "peaks", "recent", "_step")

    def __init__(self, entities: int) -> None:
        self.scored = 0
        self.limit: float | None = None
        self.pace: float | None = None
        self.peaks = Peaks()
        self.recent = RecentScores(entities)
        self._step = 1
        self._trace: list[tuple[int, float, float]] = []

    def record(
        self,
        scores: Scores,
        per_second: Floats,
        limits: Floats,
        serials: Ints,
        clock: Ints,
    ) -> None:
        """Sees every run of scores, with each item's pace, threshold and incident (-1 if none)."""
        # Until the first events confirm one another, the judge's clock is far in the past.
        clock = np.where(clock > -NEVER, clock, scores.time)
        self.limit, self.pace = plain_number(limits[-1]), float(per_second[-1])
        scored = len(clock) - int(np.count_nonzero(np.isnan(scores.surprise)))
        self.peaks.record(scores, clock, per_second, serials, scored)
        if scores.entity is not None:
            self.recent.record(scores.entity.keys, scores.time, scores.surprise, limits, serials)
        if scored:
            self.scored += scored
            self._extend_trace(clock // SECOND, scores.surprise, limits)

    def summary(self) -> dict[str, Any]:
        """`surprise` is the highest of the last minute, so that a scrape misses no peak."""
        since = self._trace[-1][0] - MINUTE // SECOND if self._trace else 0
        recent = [surprise for second, surprise, _ in self._trace if second >= since]
        return {
            "scored": self.scored,
            "surprise": plain_number(max(recent)) if recent else None,
            "limit": self.limit,
            "pace": self.pace,
            "forgotten_entities": self.recent.evicted,
            "trace": [
                [second, surprise, limit if limit < math.inf else None]
                for second, surprise, limit in self._trace
            ],
        }

    def state(self) -> State:
        return {**super().state(), "trace": list(self._trace)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._trace = list(map(tuple, state["trace"]))

    def _extend_trace(self, seconds: Ints, surprise: Floats, limits: Floats) -> None:
        self._merge(_highest_by_step(seconds // self._step * self._step, surprise, limits))
        while len(self._trace) > TRACE_POINTS and self._step < _LONGEST_STEP:
            self._step *= 2
            finer, self._trace = self._trace, []
            self._merge((at // self._step * self._step, *rest) for at, *rest in finer)
        del self._trace[:-TRACE_POINTS]

    def _merge(self, points: Iterable[Any]) -> None:
        for second, surprise, limit in points:
            if math.isnan(surprise):
                continue
            if self._trace and self._trace[-1][0] == second:
                surprise = max(surprise, self._trace.pop()[1])
            self._trace.append((second, round(min(surprise, 1e9), 2), round(limit, 2)))


def _highest_by_step(steps: Ints, surprise: Floats, limits: Floats) -> Iterable[Any]:
    if steps[0] == steps[-1]:
        return [(int(steps[0]), float(np.fmax.reduce(surprise)), float(limits[-1]))]
    starts = np.flatnonzero(np.diff(steps, prepend=steps[0] - 1))[-TRACE_POINTS - 1 :]
    ends = np.append(starts[1:], len(steps)) - 1
    columns = (steps[starts], np.fmax.reduceat(surprise, starts), limits[ends])
    return zip(*(each.tolist() for each in columns), strict=True)
