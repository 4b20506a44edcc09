"""One interval's events, summed up for each entity. No result depends on their order."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.series._table import Records, Table, record
from detectors.state import Stateful
from stream.monitors.series.settings import percentile_of
from stream.units import SECOND

MAX_BUFFERED = 1_000_000
"""Events of one interval that a percentile, `distinct` or `rate` keeps before it condenses them."""
MAX_DISTINCT = 16_384
"""Past this many values of one entity, `distinct` is an estimate, to about 1%."""
_KEPT_BITS = 8
"""Condensed values keep this many leading bits, so a percentile is right to 0.4%."""

_TOTALS = record(count="f8", sum="f8", min="f8", max="f8")
_ITEM = record(slot="i8", value="f8", extra="i8")
_READING = record(time="i8", value="f8", rise="f8", elapsed="i8", known="?")


class Aggregate(Stateful, ABC):
    @abstractmethod
    def add(self, slots: Ints, values: Floats, times: Ints) -> None: ...

    @abstractmethod
    def close(self, size: int) -> Floats:
        """Each slot's result, NaN if it has none. The next interval starts empty."""

    @abstractmethod
    def forget(self, slots: Ints) -> None: ...

    @abstractmethod
    def spanning(self, size: int) -> "Aggregate":
        """One for the next few intervals at once: slot s of the kth is its slot k × size + s."""


@kernel
def _add_up(totals: Records, slots: Ints, values: Floats) -> None:
    for row in range(len(slots)):
        total, value = totals[slots[row]], values[row]
        if not np.isnan(value):
            total.min = min(total.min, value) if total.count else value
            total.max = max(total.max, value) if total.count else value
            total.count += 1
            total.sum += value


class Totals(Aggregate):
    """`count`, `sum`, `mean`, `min`, `max` and `share`, which is a mean of ones and zeros."""

    saved = ("_totals",)

    def __init__(self, measure: str) -> None:
        self._measure = measure
        self._totals = Table(_TOTALS)

    def add(self, slots: Ints, values: Floats, times: Ints) -> None:
        self._totals.reserve(int(slots.max()) + 1)
        _add_up(self._totals.rows, slots, np.array(values))

    def close(self, size: int) -> Floats:
        self._totals.reserve(size)
        totals, measure = self._totals.rows[:size], self._measure
        if measure in ("count", "sum"):
            results = totals[measure].copy()
        else:
            counts = np.where(totals["count"], totals["count"], np.nan)
            results = (
                totals[measure] + 0 * counts
                if measure in ("min", "max")
                else totals["sum"] / counts
            )
        totals.view(np.uint8)[:] = 0
        # Sums taken in another order differ in their last bits, which must not look like movement.
        return _rounded(results, 40) if measure in ("sum", "mean") else results

    def forget(self, slots: Ints) -> None:
        self._totals.clear(slots)

    def spanning(self, size: int) -> "Totals":
        return Totals(self._measure)


def _rounded(values: Floats, bits: int) -> Floats:
    fraction, power = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(fraction, bits)), power - bits)


def _starts(*sorted_keys: Any) -> Ints:
    """Where each run of equal keys begins."""
    differs = np.zeros(len(sorted_keys[0]), bool)
    differs[:1] = True
    for keys in sorted_keys:
        differs[1:] |= keys[1:] != keys[:-1]
    return np.flatnonzero(differs)


class Buffered(Aggregate):
    """Keeps the interval's items, and condenses them whenever they double past the bound."""

    saved: ClassVar[tuple[str, ...]] = ("_items", "_length", "_bound", "_added")

    def __init__(self) -> None:
        self._items = Table(_ITEM)
        self._length = self._added = 0
        self._bound = MAX_BUFFERED

    def add(self, slots: Ints, values: Floats, times: Ints) -> None:
        known = ~np.isnan(values)
        items = np.empty(np.count_nonzero(known), _ITEM)
        items["slot"], items["value"] = slots[known], values[known]
        items["extra"] = self._extra(times[known])
        self._added += len(items)
        self._put(items)
        if self._length > self._bound:
            self._put(self._condensed(self._take()))
            self._bound = max(MAX_BUFFERED, 2 * self._length)

    def close(self, size: int) -> Floats:
        results = self._results(self._take(), size)
        self._added, self._bound = 0, MAX_BUFFERED
        return results

    def forget(self, slots: Ints) -> None:
        items = self._take()
        self._put(items[~np.isin(items["slot"], slots)])

    def _extra(self, times: Ints) -> Any:
        return 1

    @abstractmethod
    def _condensed(self, items: Records) -> Records: ...

    @abstractmethod
    def _results(self, items: Records, size: int) -> Floats: ...

    def _put(self, items: Records) -> None:
        end = self._length + len(items)
        self._items.reserve(end)
        self._items.rows[self._length : end], self._length = items, end

    def _take(self) -> Records:
        items, self._length = self._items.rows[: self._length], 0
        return items[np.lexsort((items["value"], items["slot"]))]


class Percentile(Buffered):
    """Interpolates between the two nearest values. An item's `extra` is its weight."""

    def __init__(self, percent: float) -> None:
        super().__init__()
        self._percent = percent

    def spanning(self, size: int) -> "Percentile":
        return Percentile(self._percent)

    def _condensed(self, items: Records) -> Records:
        items["value"] = _rounded(items["value"], _KEPT_BITS)
        starts = _starts(items["slot"], items["value"])
        merged = items[starts]
        merged["extra"] = np.add.reduceat(items["extra"], starts)
        return merged

    def _results(self, items: Records, size: int) -> Floats:
        results = np.full(size, np.nan)
        if not len(items):
            return results
        if self._added > MAX_BUFFERED:
            items = self._condensed(items)
        starts, passed = _starts(items["slot"]), np.cumsum(items["extra"])
        rank = (np.add.reduceat(items["extra"], starts) - 1) * (self._percent / 100)
        before = passed[starts] - items["extra"][starts]
        low, high = (
            items["value"][np.searchsorted(passed, before + whole(rank), side="right")]
            for whole in (np.floor, np.ceil)
        )
        results[items["slot"][starts]] = low + (high - low) * (rank % 1)
        return results


class Distinct(Buffered):
    """Values are hashes from 0 to 1. Of very many, the smallest few tell how many there were."""

    def spanning(self, size: int) -> "Distinct":
        return Distinct()

    def _condensed(self, items: Records) -> Records:
        items = items[_starts(items["slot"], items["value"])]
        rank = np.arange(len(items)) - np.searchsorted(items["slot"], items["slot"])
        return items[rank <= MAX_DISTINCT]

    def _results(self, items: Records, size: int) -> Floats:
        items = self._condensed(items)
        counts = np.bincount(items["slot"], minlength=size)
        results, many = counts.astype(np.float64), counts > MAX_DISTINCT
        results[many] = np.round(MAX_DISTINCT / items["value"][np.cumsum(counts)[many] - 1])
        return results


@kernel
def _read_counters(readings: Records, totals: Records, items: Records) -> None:
    for item in items:
        last, total = readings[item.slot % len(readings)], totals[item.slot]
        if last.known and item.extra >= last.time:
            # A counter that fell was reset, and has risen from zero since.
            total.rise += item.value - last.value if item.value >= last.value else item.value
            total.elapsed += item.extra - last.time
        if not last.known or item.extra >= last.time:
            last.time, last.value, last.known = item.extra, item.value, True


class Rate(Buffered):
    """A counter's rise per second since its last reading before the interval."""

    saved = (*Buffered.saved, "_readings")

    def __init__(self, earlier: Records | None = None) -> None:
        """With the `earlier` readings of the aggregate that it spans, it moves those on."""
        super().__init__()
        self._readings, self._earlier = Table(_READING), earlier

    def spanning(self, size: int) -> "Rate":
        self._readings.reserve(size)
        return Rate(self._readings.rows[:size])

    def forget(self, slots: Ints) -> None:
        super().forget(slots)
        self._readings.clear(slots)

    def _extra(self, times: Ints) -> Any:
        return times

    def _condensed(self, items: Records) -> Records:
        self._readings.reserve(int(items["slot"].max(initial=-1)) + 1)
        own, by_time = self._readings.rows, np.argsort(items["extra"], kind="stable")
        _read_counters(own if self._earlier is None else self._earlier, own, items[by_time])
        return items[:0]

    def _results(self, items: Records, size: int) -> Floats:
        self._condensed(items)
        self._readings.reserve(size)
        readings = self._readings.rows[:size]
        seconds = np.where(readings["elapsed"], readings["elapsed"] / SECOND, np.nan)
        results = _rounded(readings["rise"] / seconds, 40)
        readings["rise"], readings["elapsed"] = 0, 0
        return results


def aggregate_for(measure: str) -> Aggregate:
    percent = percentile_of(measure)
    if percent is not None:
        return Percentile(percent)
    return {"distinct": Distinct, "rate": Rate}.get(measure, lambda: Totals(measure))()
