"""A series of raw points: each event is scored as it comes."""

from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.series._contract import POINT
from stream.batch import Batch
from stream.column import Column
from stream.monitors.series.monitor import SeriesMonitor
from stream.monitors.series.scorer import Run
from stream.monitors.series.settings import SeriesSettings
from stream.pace import Pace
from stream.units import NEVER

if TYPE_CHECKING:
    from stream.judge import Judge

_CHUNK = 65_536
_ODD = np.uint64(0x9E3779B97F4A7C15)


def _canonical_order(times: Ints, keys: Ints, values: Floats) -> Ints | None:
    """Orders points with equal times by what they hold, as their arrival means nothing."""
    if (times[1:] > times[:-1]).all():
        return None
    order = np.lexsort((keys, times))
    tied = (np.diff(times) == 0) & (np.diff(keys[order]) == 0)
    if tied.any():
        # A hash of the value, since sorting by the value itself would make up a trend.
        shuffled = (values.sum(axis=1).view(np.uint64) ^ times.view(np.uint64)) * _ODD
        order = np.lexsort((shuffled, keys, times))
    return order


class PointMonitor(SeriesMonitor):
    saved = (*SeriesMonitor.saved, "_pace", "_clock", "_crowd")

    def __init__(self, settings: SeriesSettings) -> None:
        super().__init__(settings)
        self._pace = Pace()
        self._clock = -NEVER
        self._crowd = 0

    def process(self, events: Batch, judge: "Judge") -> None:
        events = self._numeric(events, judge)
        values = np.stack([events.column(name).numbers for name in self._settings.values], axis=1)
        known = ~np.asarray(np.isnan(values).any(axis=1))
        if not known.all():
            events, values = events[known], values[known]
        names = self._entities.of(events)
        order = _canonical_order(events.time, names.keys, values)
        if order is not None:
            events, values, names = events[order], values[order], names[order]
        start = 0
        while start < len(events):
            end = min(start + _CHUNK, len(events))
            end = int(np.searchsorted(events.time, events.time[end - 1], side="right"))
            start += self._take(events[start:end], values[start:end], names[start:end], judge)

    def advance(self, watermark: int, judge: "Judge") -> None:
        self._scorer.advance(watermark, judge)

    def _take(self, events: Batch, values: Floats, names: Column, judge: "Judge") -> int:
        """Scores the points up to the first whose entity finds no room, and makes room for it."""
        slots = self._entities.table.add(names)
        count = int(slots.argmin()) if slots.min() < 0 else len(slots)
        if count:
            points = np.zeros(count, POINT)
            times = np.array(events.time[:count])
            points["slot"], points["time"] = slots[:count], times
            self._entities.note(slots[:count], times)
            crowd = np.maximum.accumulate(np.maximum(slots[:count] + 1, self._crowd))
            per_second = self._pace.follow(times, self._clock)
            self._clock, self._crowd = int(times[-1]), int(crowd[-1])
            entity = names[:count] if self._settings.entity else None
            run = Run(points, values[:count], per_second, crowd, entity, events[:count])
            self._scorer.score(run, self._clock, judge)
        if count < len(slots):
            self._scorer.advance(int(events.time[count]), judge)
            self._make_room()
        return count
