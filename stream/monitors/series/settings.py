"""The keys of ``kind: series``."""

import math
import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from stream.conditions import Condition
from stream.errors import suggestion
from stream.settings import MonitorSettings, Names, Period

if TYPE_CHECKING:
    from stream.monitors.base import Monitor

AGGREGATES = ("count", "sum", "mean", "min", "max", "median", "distinct", "share", "rate")


def percentile_of(aggregate: str) -> float | None:
    """
    >>> percentile_of("p99.9"), percentile_of("median"), percentile_of("sum")
    (99.9, 50.0, None)
    """
    spelled = re.fullmatch(r"p(\d\d?(\.\d+)?)", "p50" if aggregate == "median" else aggregate)
    return float(spelled[1]) if spelled else None


def _aggregate(name: Any) -> str:
    if name in AGGREGATES or percentile_of(str(name)) is not None:
        return str(name)
    hint = suggestion(str(name), AGGREGATES) or f"; use {', '.join(AGGREGATES)} or one like p95"
    raise ValueError(f"{name!r} is not an aggregate{hint}")


def _time_zone(name: Any) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write it like Europe/Berlin") from None
    return str(name)


def _change(amount: Any) -> str:
    try:
        if 0 <= float(str(amount).strip().removesuffix("%")) < math.inf:
            return str(amount).strip()
    except ValueError:
        pass
    raise ValueError(f"{amount!r} is not a change; write an amount (50) or a share (20%)")


class SeriesSettings(MonitorSettings):
    changes_in_place: ClassVar[frozenset[str]] = MonitorSettings.changes_in_place | {
        "direction",
        "min_change",
        "above",
        "below",
        "silence",
    }

    kind: Literal["series"] = "series"
    value: str | Names | None = None
    every: Period | None = None
    aggregate: Annotated[str, BeforeValidator(_aggregate)] | None = None
    condition: Condition | None = None
    timezone: Annotated[str, BeforeValidator(_time_zone)] = "UTC"
    direction: Literal["up", "down", "both"] = "both"
    min_change: Annotated[str, BeforeValidator(_change)] | None = None
    above: FiniteFloat | None = None
    below: FiniteFloat | None = None
    silence: bool = True
    max_entities: int | None = Field(None, ge=1, le=100_000_000)

    @property
    def values(self) -> list[str]:
        return [self.value] if isinstance(self.value, str) else self.value or []

    @property
    def measure(self) -> str | None:
        """The aggregate, given or implied. None for points that are scored as they come."""
        if self.aggregate or not self.every:
            return self.aggregate
        return "share" if self.condition else "mean" if self.values else "count"

    @property
    def adds_up(self) -> bool:
        """Whether an interval without events is a zero, rather than no value."""
        return self.measure in ("count", "sum", "distinct")

    def scored_fields(self) -> list[str]:
        return self.values + (self.condition.fields() if self.condition else [])

    def build(self) -> "Monitor":
        from stream.monitors.series.intervals import IntervalMonitor
        from stream.monitors.series.points import PointMonitor

        return IntervalMonitor(self) if self.every else PointMonitor(self)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        measure = self.measure
        problems = {
            f"aggregate {measure} needs an interval, such as every: 1m": measure and not self.every,
            "a series needs a value to follow, or an interval to count in, such as every: 1m": (
                not measure and not self.values
            ),
            f"aggregate {measure} needs a value: the field to read": (
                measure not in (None, "count", "share") and not self.values
            ),
            "aggregate share needs a condition, such as condition: {status: {'>=': 500}}": (
                measure == "share" and not self.condition
            ),
            "condition is for aggregate: share; to leave events out, use where": (
                measure != "share" and self.condition
            ),
            f"aggregate {measure} takes one value at most": (
                measure in ("count", "share", "distinct") and len(self.values) > 1
            ),
            "below must be less than above, or every point would alert": (
                self.above is not None and self.below is not None and self.below >= self.above
            ),
        }
        for problem, found in problems.items():
            if found:
                raise ValueError(problem)
        return self
