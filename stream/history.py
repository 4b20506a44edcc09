"""What a lane remembers of its recent scores, for those who watch it. No alert depends on it."""

from collections import deque
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import State, Stateful
from stream.monitors.base import Scores
from stream.peaks import Peaks
from stream.recent_scores import RecentScores
from stream.units import MINUTE, NEVER, SECOND
from stream.wording import plain_number

TRACE_STEP = 10 * SECOND
TRACE_POINTS = 90


class History(Stateful):
    saved = ("scored", "limit", "pace", "peaks", "recent")

    def __init__(self, entities: int = 8192) -> None:
        self.scored = 0
        self.limit: float | None = None
        self.pace: float | None = None
        self.peaks = Peaks()
        self.recent = RecentScores(entities)
        self._trace: deque[tuple[int, float, float]] = deque(maxlen=TRACE_POINTS)

    def record(
        self,
        scores: Scores,
        per_second: Floats,
        limits: Floats,
        serials: Ints,
        clock: Ints | None = None,
    ) -> None:
        """Sees every run of scores, with each item's pace, threshold and incident (-1 if none)."""
        # Until the first events confirm one another, the judge's clock is far in the past.
        clock = scores.time if clock is None else np.where(clock > -NEVER, clock, scores.time)
        self.limit, self.pace = plain_number(limits[-1]), float(per_second[-1])
        scored = len(clock) - int(np.count_nonzero(np.isnan(scores.surprise)))
        self.peaks.record(scores, clock, per_second, serials, scored)
        if scores.entity is not None:
            self.recent.record(scores.entity.keys, scores.time, scores.surprise, limits)
        if scored:
            self.scored += scored
            self._extend_trace(clock // TRACE_STEP, scores.surprise, limits)

    def summary(self) -> dict[str, Any]:
        """`surprise` is the highest of the last minute, so that a scrape misses no peak."""
        since = self._trace[-1][0] - MINUTE // TRACE_STEP if self._trace else 0
        recent = [surprise for step, surprise, _ in self._trace if step >= since]
        return {
            "scored": self.scored,
            "surprise": plain_number(max(recent)) if recent else None,
            "limit": self.limit,
            "pace": self.pace,
            "forgotten_entities": self.recent.evicted,
            "trace": [
                [step * TRACE_STEP // SECOND, *(plain_number(round(x, 2)) for x in rest)]
                for step, *rest in self._trace
            ],
        }

    def state(self) -> State:
        return {**super().state(), "trace": list(self._trace)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._trace = deque(map(tuple, state["trace"]), maxlen=TRACE_POINTS)

    def _extend_trace(self, steps: Ints, surprise: Floats, limits: Floats) -> None:
        """Keeps the highest surprise of each step that had any."""
        if steps[0] == steps[-1]:
            points = [(int(steps[0]), float(np.fmax.reduce(surprise)), float(limits[-1]))]
        else:
            starts = np.flatnonzero(np.diff(steps, prepend=steps[0] - 1))[-TRACE_POINTS:]
            ends = np.append(starts[1:], len(steps)) - 1
            columns = (steps[starts], np.fmax.reduceat(surprise, starts), limits[ends])
            points = list(zip(*(each.tolist() for each in columns), strict=True))
        if self._trace and self._trace[-1][0] == points[0][0]:
            step, highest, limit = points[0]
            points[0] = (step, float(np.fmax(highest, self._trace.pop()[1])), limit)
        self._trace.extend(point for point in points if point[1] == point[1])
