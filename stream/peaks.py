"""A lane's highest scores of the last day or two: enough to replay them at another threshold."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct, convert, to_builtins

from detectors.arrays import Floats, Ints, Mask
from detectors.state import State, Stateful
from stream.alerts import MAX_VALUE_LENGTH
from stream.monitors.base import Scores
from stream.threshold import LOWEST_FOR_A_BUDGET
from stream.units import DAY
from stream.wording import shorten

MAX_PEAKS = 1_024
"""Of each sort, flagged or not, in each of two eras."""
_FEWEST_IN_AN_ERA = 2_000
_SPAN_STARTS = np.append(np.arange(16), 16 * 1.3 ** np.arange(100)).astype(np.int64)
"""An incident's later items are merged into ever longer spans, so that it cannot fill an era."""
_STARTS_A_SPAN = frozenset(_SPAN_STARTS.tolist())
_WORST = 2
"""A run is its first, last and worst row, and its count."""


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
        is_flagged = serials >= 0
        has_flagged = is_flagged.any()
        if scored or has_flagged:
            era = self._current(int(clock[0]))
            era.scored += scored
            self.latest = int(clock[-1])
            quiet = np.flatnonzero((scores.surprise >= era.floor) & ~is_flagged)
            if len(era.quiet) + len(quiet) > MAX_PEAKS:
                quiet = quiet[_make_room(era, scores.surprise[quiet])]
            if len(quiet) or has_flagged:
                runs = np.column_stack([quiet, quiet, quiet, np.ones_like(quiet)])
                if has_flagged:
                    runs = np.vstack([runs, self._in_spans(scores.surprise, serials)])
                for peak in self._describe(scores, runs, clock, pace, serials):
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

    def _in_spans(self, surprise: Floats, serials: Ints) -> Ints:
        """The flagged rows as runs, cut where a span ends, so that a flood needs no Python."""
        rows = np.flatnonzero(serials >= 0)
        rows = rows[np.argsort(serials[rows], kind="stable")]
        owners, firsts, counts = np.unique(serials[rows], return_index=True, return_counts=True)
        earlier = [self._spans.get(serial, (0,))[0] for serial in owners.tolist()]
        numbers = np.arange(len(rows)) + np.repeat(earlier - firsts, counts)
        spans = _SPAN_STARTS.searchsorted(numbers, "right")
        starts = np.union1d(firsts, np.flatnonzero(np.diff(spans)) + 1)
        sizes, heights = np.diff(starts, append=len(rows)), np.nan_to_num(surprise[rows])
        tops = np.flatnonzero(heights == np.repeat(np.maximum.reduceat(heights, starts), sizes))
        worst = tops[tops.searchsorted(starts)]
        return np.column_stack([rows[starts], rows[starts + sizes - 1], rows[worst], sizes])

    def _describe(
        self, scores: Scores, runs: Ints, clock: Ints, pace: Floats, serials: Ints
    ) -> Iterator[Peak]:
        first, last, rows, counts = np.ascontiguousarray(runs[np.argsort(runs[:, _WORST])].T)
        names = [None] * len(rows) if scores.entity is None else scores.entity[rows].strings()
        forced = np.zeros(len(rows), bool) if scores.forced is None else scores.forced[rows]
        return map(
            Peak,
            clock[first].tolist(),
            (self._items + first).tolist(),
            clock[last].tolist(),
            (self._items + last).tolist(),
            counts.tolist(),
            np.nan_to_num(scores.surprise[rows]).tolist(),
            pace[rows].tolist(),
            np.broadcast_to(scores.patience, len(clock))[last].astype(np.int64).tolist(),
            [name and shorten(name, MAX_VALUE_LENGTH) for name in names],
            [lead and str(lead) for lead in scores.leads(rows)],
            serials[rows].tolist(),
            forced.tolist(),
        )

    def _keep(self, era: _Era, peak: Peak) -> None:
        if peak.serial < 0:
            era.quiet.append(peak)
            return
        total, span = self._spans.get(peak.serial, (0, peak))
        if total in _STARTS_A_SPAN:
            span = peak
            era.flagged.append(peak)
        else:
            span.last_time, span.last_item = peak.last_time, peak.last_item
            span.count += peak.count
            span.forced |= peak.forced
            if peak.surprise > span.surprise:
                span.surprise, span.pace = peak.surprise, peak.pace
                span.entity, span.lead = peak.entity, peak.lead
        self._spans[peak.serial] = (total + peak.count, span)


def _make_room(era: _Era, newcomers: Floats) -> Mask:
    """Raises the floor until the era is half full, and says which newcomers are still above it."""
    quiet = np.concatenate([[peak.surprise for peak in era.quiet], newcomers])
    middle = np.partition(quiet, -MAX_PEAKS // 2)[-MAX_PEAKS // 2]
    era.floor = math.nextafter(float(middle), math.inf)
    era.quiet = [peak for peak in era.quiet if peak.surprise >= era.floor]
    return newcomers >= era.floor
