"""A series of intervals: each entity's events are summed up, and the result is scored."""

from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.series._contract import POINT
from detectors.series._episodes import PATIENCE
from detectors.series._table import Records, Table
from detectors.state import State
from stream.batch import Batch
from stream.column import Column
from stream.monitors.base import Progress
from stream.monitors.series import attendance
from stream.monitors.series.aggregates import aggregate_for
from stream.monitors.series.monitor import SeriesMonitor
from stream.monitors.series.scorer import Run
from stream.monitors.series.settings import SeriesSettings
from stream.units import NEVER, SECOND

if TYPE_CHECKING:
    from stream.judge import Judge

_KINDS = {
    "count": attendance.COUNTED,
    "distinct": attendance.COUNTED,
    "sum": attendance.SUMMED,
    "share": attendance.SHARED,
}
_QUEUE = 32_768
"""Points of closed intervals that are scored in one go."""
_FEWEST_IN_A_STRETCH = 8
"""Intervals with events. Each costs 0.1 ms alone, so many small ones are taken together."""
_ANY_KEY = 2**64 - 1


class IntervalMonitor(SeriesMonitor):
    every: int
    saved = (
        *SeriesMonitor.saved,
        *("_attendance", "_end", "_has_events", "_gap_left", "_scored_end", "_skipped"),
        *("_turned_away", "_largest_key"),
    )

    def __init__(self, settings: SeriesSettings) -> None:
        super().__init__(settings)
        assert settings.every and settings.measure
        self.every = settings.every
        self._kind = _KINDS.get(settings.measure, attendance.MEASURED)
        self._aggregates = [
            aggregate_for(settings.measure) for _ in range(len(settings.values) or 1)
        ]
        self._attendance = Table(attendance.ATTENDANCE)
        self._end = self._scored_end = -NEVER
        self._has_events = False
        self._gap_left = self._skipped = self._turned_away = 0
        self._largest_key = _ANY_KEY
        self._order: Ints | None = None
        self._queue: list[tuple[Records, Floats, Ints, Ints]] = []
        self._queued = 0

    def process(self, events: Batch, judge: "Judge") -> None:
        if self._settings.measure not in ("count", "distinct", "share"):
            events = self._numeric(events, judge)
        values = self._values(events)
        known = ~np.asarray(np.isnan(values).all(axis=0))
        if not known.all():
            events, values = events[known], values[:, known]
        if not len(events):
            return
        names, times = self._entities.of(events), events.time
        cuts = np.flatnonzero(np.diff(times // self.every, prepend=-NEVER, append=NEVER))
        starts, slots, at = times[cuts[:-1]] // self.every * self.every, None, 0
        most = min(len(starts) - 1, _QUEUE // max(self._entities.table.size, 1))
        if most >= _FEWEST_IN_A_STRETCH and self._largest_key == _ANY_KEY:
            slots, self._order = self._entities.seat_all(names), None
        while at < len(starts):
            self._close_until(int(starts[at]), judge)
            until = at if slots is None or self._has_events else self._reach(starts, cuts, at)
            if slots is not None and until - at >= _FEWEST_IN_A_STRETCH:
                rows, at = slice(cuts[at], cuts[until]), until
                self._close_stretch(slots[rows], values[:, rows], times[rows], judge)
            else:
                rows, at = slice(cuts[at], cuts[at + 1]), at + 1
                self._add(names[rows], values[:, rows], times[rows])
        self._flush(judge)

    def advance(self, watermark: int, judge: "Judge") -> None:
        if self._end > -NEVER:
            self._close_until(watermark, judge)
            self._flush(judge)
            self._scorer.advance(watermark, judge)

    def finish(self, judge: "Judge") -> None:
        """The last interval may be partial, which would pass for a dip in a count or a sum."""
        if self._has_events and not self._settings.adds_up:
            self._close(judge)
            self._flush(judge)

    def progress(self) -> Progress:
        progress = super().progress()
        progress.counters["skipped_intervals"] = self._skipped
        progress.counters["events_without_room"] = self._turned_away
        return progress

    def state(self) -> State:
        return {**super().state(), "aggregates": [each.state() for each in self._aggregates]}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._order = None
        for aggregate, saved in zip(self._aggregates, state["aggregates"], strict=True):
            aggregate.restore(saved)

    def _values(self, events: Batch) -> Floats:
        """A row for each aggregate, NaN where the event does not count."""
        settings = self._settings
        columns = [events.column(name) for name in settings.values]
        if settings.measure in ("count", "share"):
            counted = settings.condition.holds(events) if settings.condition else 1.0
            present = columns[0].present if columns else np.ones(len(events), bool)
            return np.where(present, counted, np.nan)[None]
        if settings.measure == "distinct":
            return np.where(columns[0].present, columns[0].keys / 2.0**64, np.nan)[None]
        return np.stack([column.numbers for column in columns])

    def _reach(self, starts: Ints, cuts: Ints, first: int) -> int:
        """Where a stretch from this interval must end. The batch's last is not yet whole."""
        intervals = _QUEUE // self._entities.table.size
        latest = min(int(starts[first]) + intervals * self.every, int(starts[-1]))
        by_events = cuts.searchsorted(cuts[first] + _QUEUE) - 1
        return int(min(starts.searchsorted(latest), by_events))

    def _add(self, names: Column, values: Floats, times: Ints) -> None:
        table = self._entities.table
        known, slots = len(table), table.add(names) if self._largest_key == _ANY_KEY else None
        if slots is None or slots.min() < 0:
            slots = self._admit(names)
            admitted = slots >= 0
            self._turned_away += len(slots) - int(np.count_nonzero(admitted))
            slots, values, times = slots[admitted], values[:, admitted], times[admitted]
        if len(table) != known:
            self._order = None
        self._has_events = True
        if len(slots):
            self._attendance.reserve(table.size)
            attendance.count_events(self._attendance.rows, slots)
            for aggregate, row in zip(self._aggregates, values, strict=True):
                aggregate.add(slots, row, times)

    def _admit(self, names: Column) -> Ints:
        """With too little room, newcomers with the lowest keys get it, whoever came first."""
        table, keys = self._entities.table, names.keys
        slots = table.find(names)
        waiting = (slots < 0) & (keys <= self._largest_key)
        if not waiting.any():
            return slots
        self._attendance.reserve(table.size)
        rows = self._attendance.rows[: table.size]
        newcomers = np.flatnonzero((rows["busy"] == 0) & (table.keys != 0))
        rivals = np.union1d(keys[waiting], table.keys[newcomers])
        room = table.limit - len(table) + len(newcomers)
        self._largest_key = int(rivals[min(room, len(rivals)) - 1]) if room else 0
        displaced = newcomers[table.keys[newcomers] > self._largest_key]
        self._turned_away += int(rows["events"][displaced].sum())
        self._forget(displaced)
        table.add(names[keys <= self._largest_key])
        return table.find(names)

    def _forget(self, slots: Ints) -> None:
        super()._forget(slots)
        self._order = None
        self._attendance.clear(slots)
        for aggregate in self._aggregates:
            aggregate.forget(slots)

    def _close_until(self, time: int, judge: "Judge") -> None:
        """Closes every interval that ends at or before this time."""
        while self._end <= time and (self._has_events or self._gap_left):
            self._close(judge)
        if self._end <= time:
            end = (time // self.every + 1) * self.every
            if self._end > -NEVER and self._settings.adds_up:
                self._skipped += (end - self._end) // self.every
                self._prolong_outage(end, judge)
            self._end = end

    def _prolong_outage(self, end: int, judge: "Judge") -> None:
        """What was anomalous when the gap stopped being scored still is."""
        self._flush(judge)
        patience = self._settings.resolve_after or PATIENCE * self.every
        for incident in judge.incidents.open.values():
            if incident.last_time == self._scored_end:
                ends = end - self.every + max(patience, self.every)
                incident.ends_after_time = max(incident.ends_after_time, ends)

    def _close(self, judge: "Judge") -> None:
        """The open interval."""
        size = self._entities.table.size
        values = np.stack([aggregate.close(size) for aggregate in self._aggregates], axis=1)
        self._attendance.reserve(size)
        events = self._attendance.rows["events"][:size].copy()
        self._call_rolls(events[None], values[None], np.array([self._has_events]), judge)
        if self._largest_key != _ANY_KEY:
            self._flush(judge)
            self._largest_key = _ANY_KEY
            self._scorer.advance(self._scored_end, judge)
            self._make_room()

    def _close_stretch(self, slots: Ints, values: Floats, times: Ints, judge: "Judge") -> None:
        """Sums up and closes whole intervals together, from the open one on, which is empty."""
        size, which = self._entities.table.size, (times - self._end) // self.every + 1
        shape, cells = (which[-1] + 1, size), which * size + slots
        events = np.bincount(cells, minlength=shape[0] * size).astype(np.int32).reshape(shape)
        results = np.empty((*shape, len(values)))
        for field, aggregate in enumerate(each.spanning(size) for each in self._aggregates):
            aggregate.add(cells, values[field], times)
            results[..., field] = aggregate.close(events.size).reshape(shape)
        self._attendance.reserve(size)
        is_busy, start = np.asarray(events.any(axis=1)), self._end - self.every
        last_end = start + len(events) * self.every
        while self._end <= last_end:
            at = (self._end - start) // self.every - 1
            if is_busy[at] or self._gap_left:
                self._call_rolls(events[at:], results[at:], is_busy[at:], judge)
            else:
                self._close_until(start + (at + int(is_busy[at:].argmax())) * self.every, judge)

    def _call_rolls(self, events: Ints, values: Floats, is_busy: Mask, judge: "Judge") -> None:
        """Closes the open interval, and those after it as far as `attendance.call_rolls` gets."""
        table, detector = self._entities.table, self._scorer.detector
        if self._order is None:
            used = table.used()
            self._order = used[np.argsort(table.keys[used])]
        rows, points = self._attendance.rows, np.zeros(len(events) * len(self._order), POINT)
        rules = self._kind, detector.warm_up, self._gap_left
        counts, warm, self._gap_left, lapsed = attendance.call_rolls(
            rows, self._order, events, values, is_busy, *rules, points
        )
        self._note_presence(events[: len(counts)])
        self._enqueue(points, values, is_busy, counts, warm)
        self._end, self._has_events = self._end + len(counts) * self.every, False
        self._scored_end = self._end - self.every
        if self._queued > _QUEUE or len(lapsed):
            self._flush(judge)
            # An entity is not let go in the middle of its incident.
            rows["credit"][lapsed[detector.holding(lapsed)]] = 64

    def _note_presence(self, events: Ints) -> None:
        which, present = events.nonzero()
        self._entities.note(present, self._end + which * self.every)

    def _enqueue(
        self, points: Records, values: Floats, is_busy: Mask, counts: Ints, warm: Ints
    ) -> None:
        """All but `points` have a row for each interval, from the open one on."""
        which = np.arange(len(counts)).repeat(counts)
        if count := len(which):
            points = points[:count] if 2 * count > len(points) else points[:count].copy()
            points["time"], points["outage"] = self._end + which * self.every, ~is_busy[which]
            self._queue.append((points, values[which, points["slot"]], counts, np.maximum(warm, 1)))
            self._queued += count + 16

    def _flush(self, judge: "Judge") -> None:
        if not self._queue:
            return
        parts, values, counts, warm = zip(*self._queue, strict=True)
        self._queue, self._queued = [], 0
        # Joining records field by field is many times slower than joining their bytes.
        raw = [part.view(np.uint8) for part in parts]
        points = (np.concatenate(raw) if len(raw) > 1 else raw[0]).view(POINT)
        crowd = np.concatenate(warm).repeat(np.concatenate(counts))
        entity = self._entities.names(points["slot"])
        run = Run(points, np.concatenate(values), crowd * (SECOND / self.every), crowd, entity)
        self._scorer.score(run, int(points["time"][-1]), judge)
