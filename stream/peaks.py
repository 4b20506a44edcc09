"""A lane's highest scores of the last day or two: enough to replay them at another threshold."""

import math

import numpy as np
from msgspec import Struct, convert, to_builtins

from detectors.arrays import Floats, Ints
from detectors.state import State, Stateful
from stream.alerts import MAX_VALUE_LENGTH
from stream.monitors.base import Scores
from stream.threshold import LOWEST_FOR_A_BUDGET
from stream.units import DAY
from stream.wording import shorten

MAX_PEAKS = 1_024
"""Of each sort, flagged or not, in each of two eras."""
_FEWEST_IN_AN_ERA = 2_000
_KEPT_SINGLY = 16
"""An incident's later items are merged into ever longer spans, so that it cannot fill an era."""


class Peak(Struct, array_like=True):
    """One item, or a span of an incident's items described by the worst of them."""

    time: int
    item: int
    last_time: int
    last_item: int
    count: int
    surprise: float
    pace: float
    patience: int
    entity: str | None
    lead: str | None
    serial: int
    forced: bool


class _Era(Struct):
    """Holds every flagged item, and every other whose surprise is above `floor`."""

    start: int
    floor: float
    scored: int = 0
    quiet: list[Peak] = []
    flagged: list[Peak] = []


class Peaks(Stateful):
    def __init__(self) -> None:
        self.latest: int | None = None
        self._items = 0
        self._eras: list[_Era] = []
        self._spans: dict[int, tuple[int, Peak]] = {}

    @property
    def since(self) -> int | None:
        return self._eras[0].start if self._eras else None

    @property
    def floor(self) -> float:
        """No score above this has been forgotten."""
        return max((era.floor for era in self._eras), default=LOWEST_FOR_A_BUDGET)

    def all(self) -> list[Peak]:
        peaks = (peak for era in self._eras for peak in (*era.quiet, *era.flagged))
        return sorted(peaks, key=lambda peak: peak.item)

    def record(self, scores: Scores, clock: Ints, pace: Floats, serials: Ints, scored: int) -> None:
        if scored or serials.max() >= 0:
            era = self._current(int(clock[0]))
            era.scored += scored
            self.latest = int(clock[-1])
            rows = np.flatnonzero((scores.surprise >= era.floor) | (serials >= 0))
            if len(era.quiet) + len(rows) > MAX_PEAKS:
                rows = _make_room(era, rows, scores.surprise[rows], serials[rows] >= 0)
            if len(rows):
                for peak in self._describe(scores, rows, clock, pace, serials):
                    self._keep(era, peak)
        self._items += len(clock)

    def state(self) -> State:
        return {"latest": self.latest, "items": self._items, "eras": to_builtins(self._eras)}

    def restore(self, state: State) -> None:
        self.latest, self._items = state["latest"], state["items"]
        self._eras = convert(state["eras"], list[_Era])
        self._spans = {}
        for peak in self._eras[-1].flagged if self._eras else ():
            self._spans[peak.serial] = (self._spans.get(peak.serial, (0,))[0] + peak.count, peak)

    def _current(self, now: int) -> _Era:
        if not self._eras:
            self._eras = [_Era(now, LOWEST_FOR_A_BUDGET)]
        era = self._eras[-1]
        is_old = now - era.start >= DAY and era.scored >= _FEWEST_IN_AN_ERA
        if is_old or len(era.flagged) >= MAX_PEAKS:
            # Only an era with room to spare tries a lower floor.
            lower = math.log10(2) if len(era.quiet) < MAX_PEAKS // 4 else 0.0
            self._eras = [era, _Era(now, max(era.floor - lower, LOWEST_FOR_A_BUDGET))]
            self._spans = {}
        return self._eras[-1]

    def _describe(
        self, scores: Scores, rows: Ints, clock: Ints, pace: Floats, serials: Ints
    ) -> list[Peak]:
        names = [None] * len(rows) if scores.entity is None else scores.entity[rows].strings()
        forced = np.zeros(len(rows), bool) if scores.forced is None else scores.forced[rows]
        times, items = clock[rows].tolist(), (self._items + rows).tolist()
        return list(
            map(
                Peak,
                times,
                items,
                times,
                items,
                [1] * len(rows),
                np.nan_to_num(scores.surprise[rows]).tolist(),
                pace[rows].tolist(),
                np.broadcast_to(scores.patience, len(clock))[rows].astype(np.int64).tolist(),
                [name and shorten(name, MAX_VALUE_LENGTH) for name in names],
                [lead and str(lead) for lead in scores.leads(rows)],
                serials[rows].tolist(),
                forced.tolist(),
            )
        )

    def _keep(self, era: _Era, peak: Peak) -> None:
        if peak.serial < 0:
            era.quiet.append(peak)
            return
        total, span = self._spans.get(peak.serial, (0, peak))
        if total < _KEPT_SINGLY or span.count >= total // 4:
            span = peak
            era.flagged.append(peak)
        else:
            span.last_time, span.last_item, span.count = peak.time, peak.item, span.count + 1
            span.forced |= peak.forced
            if peak.surprise > span.surprise:
                span.surprise, span.entity, span.pace = peak.surprise, peak.entity, peak.pace
        self._spans[peak.serial] = (total + 1, span)


def _make_room(era: _Era, rows: Ints, surprise: Floats, flagged: np.ndarray) -> Ints:
    """Raises the floor until the era is half full, and returns the rows that still count."""
    quiet = np.concatenate([[peak.surprise for peak in era.quiet], surprise[~flagged]])
    if len(quiet) > MAX_PEAKS:
        middle = np.partition(quiet, -MAX_PEAKS // 2)[-MAX_PEAKS // 2]
        era.floor = math.nextafter(float(middle), math.inf)
        era.quiet = [peak for peak in era.quiet if peak.surprise >= era.floor]
    return rows[flagged | (surprise >= era.floor)]
