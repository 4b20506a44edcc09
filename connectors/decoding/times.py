"""Reads event times: epoch numbers of any unit, ISO 8601, and the spellings of spreadsheets."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detectors.arrays import Floats, Ints
from stream.column import Column
from stream.errors import InputError
from stream.units import DAY, NEVER, SECOND, to_instant

UNREADABLE = -NEVER
EPOCH, SPREADSHEET = "epoch", "spreadsheet"
_SERIAL_OF_EPOCH = 25_569
_RANGE = (-200 * 365 * DAY, 7000 * 365 * DAY)
# Epoch seconds stay under the first bound until the year 5138; each finer unit is 1,000 times more.
_UNIT_BOUNDS = np.array([1e11, 1e14, 1e17])
_MICROSECONDS_PER_UNIT = np.array([1e6, 1e3, 1, 1e-3])

_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%b/%Y", "%d-%b-%Y"]
_DATES += ["%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"]
_DATES += ["%a, %d %b %Y", "%A, %B %d, %Y"]
_DAY_FIRST = ["%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"]
_MONTH_FIRST = ["%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"]
_CLOCKS = ["%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S%z", "%H:%M:%S %z"]
_EITHER_ORDER = r"^(?P<first>\d\d?)[/-](?P<second>\d\d?)[/-]\d\d"
_FRACTION = r"(?P<clock>:\d\d:\d\d)[.,](?P<digits>\d+)"


class TimeField:
    """The field that dates events. A time without an offset is UTC.

    `time_format` is a strptime pattern, ``epoch`` or ``spreadsheet``.
    Without one, 03/04/2027 is read only if `day_first` is set.
    """

    def __init__(
        self, name: str, time_format: str | None = None, day_first: bool | None = None
    ) -> None:
        self.name = name
        self._format = time_format and time_format.replace(".%f", "")
        self._day_first = day_first

    def read(self, column: Column) -> Ints:
        """Microseconds since the epoch, or UNREADABLE."""
        if self._format == SPREADSHEET:
            days = column.numbers - _SERIAL_OF_EPOCH
            # A serial's last digits are rounding, so it is read to the second.
            times = _from_epoch(np.rint(days * (DAY // SECOND)))
        elif self._format and self._format != EPOCH:
            times = _parse(column.text, self._format)
        elif not column.holds_numbers and (all_iso := _parse_iso(column.text)) is not None:
            times = all_iso
        else:
            times = _from_epoch(column.numbers)
            if column.words.any():
                times[column.words] = self._read_spelled(column[column.words].text)
        return np.where((times > _RANGE[0]) & (times < _RANGE[1]), times, UNREADABLE)

    def complaint(self, cell: str | None) -> str:
        if cell is None:
            return f"the time field {self.name!r} is missing"
        if self._day_first is None and not self._format and re.match(_EITHER_ORDER, cell):
            return f"{self.name} is {cell[:60]!r}: set time_format to say whether the day is first"
        return f"{self.name} is {cell[:60]!r}, which is not a time that can be read"

    def _read_spelled(self, text: pa.Array) -> Ints:
        text = pc.replace_substring_regex(pc.utf8_trim_whitespace(text), r" ?(UTC|GMT|z)$", "Z")
        shapes = pc.replace_substring_regex(text, r"\d+", "0").dictionary_encode()
        shape = shapes.indices.to_numpy()
        times = np.full(len(text), UNREADABLE)
        order = np.argsort(shape, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(shape[order])) + 1):
            times[rows] = self._read_alike(text.take(rows))
        return times

    def _read_alike(self, text: pa.Array) -> Ints:
        """Cells of one shape: the pattern that fits one is tried on all."""
        times = _parse_iso(text)
        if times is not None:
            return times
        times = np.full(len(text), UNREADABLE)
        for row in range(len(text)):
            pattern = times[row] == UNREADABLE and _pattern_of(text[row].as_py(), self._day_first)
            if pattern:
                return _parse(text, pattern)
        return times


def infer_time_field(name: str, columns: Iterator[Column]) -> TimeField:
    """Settles what one cell cannot, taking no more of `columns` than it has to."""
    first = next(columns, Column.missing(0))
    numbers = first.numbers[~np.isnan(first.numbers)]
    if len(numbers) <= len(first) / 2:
        return TimeField(name, day_first=_settle_day_first(name, chain([first], columns)))
    low, high = np.quantile(numbers, [0.01, 0.99])
    if _SERIAL_OF_EPOCH <= low <= high < 3 * _SERIAL_OF_EPOCH:
        raise InputError(
            f"{name} has numbers such as {numbers[0]:g}, which could be a spreadsheet's dates or "
            f"seconds; set --time-format or time_format to {SPREADSHEET} or {EPOCH}"
        )
    for pattern, scale in (("%Y%m%d", 1e4), ("%Y%m%d%H%M%S", 1e10)):
        if 1970 * scale < low <= high < 2100 * scale:
            compact = TimeField(name, pattern)
            if (compact.read(first) != UNREADABLE).mean() > 0.95:
                return compact
    return TimeField(name)


def _settle_day_first(name: str, columns: Iterable[Column]) -> bool | None:
    """Whether 03/04/2027 is in April, judging by the other dates. None if no date is like that."""
    example = None
    for column in columns:
        parts = pc.extract_regex(column.text, _EITHER_ORDER)
        dated = parts.is_valid()
        if not dated.true_count and example is None:
            return None
        first, second = (part.cast(pa.int8()).to_numpy() for part in parts.filter(dated).flatten())
        if (first > 12).any() != (second > 12).any():
            return bool((first > 12).any())
        example = example or column.text.filter(dated)[0].as_py()
    if example is None:
        return None
    raise InputError(
        f"{name} has dates such as {example!r}, where the day or the month could be first; "
        "say which with --time-format or time_format, as in '%d/%m/%Y %H:%M:%S'"
    )


def _from_epoch(numbers: Floats) -> Ints:
    unit = _MICROSECONDS_PER_UNIT[np.searchsorted(_UNIT_BOUNDS, np.abs(numbers), side="right")]
    times = np.rint(np.clip(numbers, -1e21, 1e21) * unit)
    return np.where(np.isnan(times), UNREADABLE, times).astype(np.int64)


def _parse_iso(text: pa.Array) -> Ints | None:
    for unit, per_microsecond in (("us", 1), ("ns", 1000)):
        for zone in ("UTC", None):
            try:
                text[:1].cast(pa.timestamp(unit, zone))  # A failing cast costs much more per cell.
                stamps = text.cast(pa.timestamp(unit, zone)).cast(pa.int64())
            except pa.ArrowInvalid:
                continue
            times = stamps.fill_null(UNREADABLE).to_numpy()
            return np.where(times == UNREADABLE, times, times // per_microsecond)
    return None


def _parse(text: pa.Array, pattern: str) -> Ints:
    whole = pc.replace_substring_regex(text, _FRACTION, r"\1")
    stamps = pc.strptime(whole, pattern, "us", error_is_null=True).cast(pa.int64())
    digits = pc.struct_field(pc.extract_regex(text, _FRACTION), "digits").fill_null("0")
    fraction = pc.binary_join_element_wise("0", digits, ".").cast(pa.float64()).to_numpy()
    # Arrow rolls 30 February over into March; a real date spells its own day.
    day = pc.day(stamps.cast(pa.timestamp("us"))).fill_null(9).to_numpy()
    times = stamps.fill_null(UNREADABLE).to_numpy().copy()
    suspect = (day <= 3) & pc.match_substring_regex(whole, "29|3[01]").fill_null(False).to_numpy(
        zero_copy_only=False
    )
    for row in np.flatnonzero(suspect):
        if _instant(whole[row].as_py(), pattern) is None:
            times[row] = UNREADABLE
    return times + np.rint(fraction * SECOND).astype(np.int64) * (times != UNREADABLE)


def _instant(cell: str, pattern: str) -> int | None:
    try:
        return to_instant(datetime.strptime(cell, pattern))
    except ValueError:
        return None


def _fits(cell: pa.Array, pattern: str) -> bool:
    stamp = pc.strptime(cell, pattern, "us", error_is_null=True).cast(pa.int64())[0].as_py()
    return stamp is not None and stamp > _RANGE[0]  # %Y would take 27 for the year 27.


@lru_cache(maxsize=1024)
def _pattern_of(cell: str, day_first: bool | None) -> str | None:
    if len(cell) > 64 or len(re.findall(r"\d+", cell)) < 2:
        return None
    whole = pa.array([re.sub(_FRACTION, r"\1", cell)])
    dates = _DATES + {None: [], True: _DAY_FIRST, False: _MONTH_FIRST}[day_first]
    clock = re.search(r"(?:, |[ T:])(?=\d\d?:\d\d(?!\d))", cell)
    endings = [clock[0] + ending for ending in _CLOCKS] if clock else [""]
    patterns = (date + ending for ending in endings for date in dates)
    return next((pattern for pattern in patterns if _fits(whole, pattern)), None)
