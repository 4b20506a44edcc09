"""How values are written in alerts."""

import math


def format_number(value: float) -> str:
    """
    >>> [format_number(value) for value in (9400.2, 12.345, 0.00012345, 3e15)]
    ['9,400', '12.3', '0.000123', '3e+15']
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def plain_number(value: float) -> int | float | None:
    """A number as JSON should show it: whole if it is, None if it is missing."""
    if not math.isfinite(value):
        return None
    return int(value) if abs(value) < 2**53 and value == int(value) else float(value)


def shorten(text: str, limit: int = 80) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """
    >>> counted(1, "event"), counted(1200, "entity", "entities")
    ('1 event', '1,200 entities')
    """
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
