"""Durations and instants. The engine counts both in microseconds, instants from the epoch."""

import re
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
NEVER = 2**62
"""Later than any instant, with room to add a duration without overflow."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPELLINGS = {
    WEEK: ("w", "week"),
    DAY: ("d", "day"),
    HOUR: ("h", "hr", "hour"),
    MINUTE: ("m", "min", "minute"),
    SECOND: ("s", "sec", "second"),
    1_000: ("ms", "millisecond"),
    30 * DAY: ("month",),
    365 * DAY: ("year",),
}
_UNITS = {name: size for size, names in _SPELLINGS.items() for name in names}
_PART = r"\s*(\d+(?:\.\d+)?)?\s*([a-z]+)"


def parse_duration(text: str) -> int:
    """
    >>> parse_duration("1h30m") == parse_duration("90 minutes") == 90 * MINUTE
    True
    """
    spelled = text.strip().lower()
    parts = re.findall(_PART, spelled)
    sizes = [_UNITS.get(unit) or _UNITS.get(unit.removesuffix("s"), 0) for _, unit in parts]
    if not parts or not all(sizes) or re.sub(_PART, "", spelled):
        raise ValueError(f"{text!r} is not a duration; write it like 30s, 5m, 1h or 7d")
    total = sum(float(count or 1) * size for (count, _), size in zip(parts, sizes, strict=True))
    if total > 100 * 365 * DAY:
        raise ValueError(f"{text!r} is longer than a hundred years")
    return round(total)


def format_duration(duration: int) -> str:
    """
    >>> format_duration(90 * MINUTE), format_duration(DAY)
    ('90m', '1d')
    """
    for size in (DAY, HOUR, MINUTE):
        if duration and duration % size == 0:
            return f"{duration // size}{_SPELLINGS[size][0]}"
    return f"{duration / SECOND:f}".rstrip("0").rstrip(".") + "s"


def format_instant(instant: int) -> str:
    """RFC 3339, in UTC.

    >>> format_instant(DAY + 1_500_000)
    '1970-01-02T00:00:01.500000Z'
    """
    return (_EPOCH + timedelta(microseconds=int(instant))).isoformat().replace("+00:00", "Z")


def to_instant(moment: datetime) -> int:
    """A moment without a time zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
