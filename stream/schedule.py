"""Periods that recur by the local calendar, such as weekly maintenance and holidays."""

from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from stream.settings import Settings
from stream.units import to_instant

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
TimeOfDay = Annotated[str, Field(pattern=r"^([01]\d|2[0-3]):[0-5]\d$")]
_LEAP_YEAR = "2000-"
_EPOCH = date(1970, 1, 1)


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; write one like Europe/Paris") from None
    return name


def _real_date(text: str) -> str:
    try:
        whole = _LEAP_YEAR + text if len(text) == len("12-25") else text
        if date.fromisoformat(whole).isoformat() == whole:
            return text
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a date; write 2027-12-25, or 12-25 for every year")


class Schedule(Settings):
    """From `start` to `end` on the named `days` and `dates`; with neither, on every day.

    An `end` at or before `start` falls on the next day, so the default is the whole day.

    >>> Schedule(days=["sat"], start="22:00", end="02:00").describe()
    'sat 22:00 to 02:00 UTC'
    """

    days: tuple[Weekday, ...] = Field((), max_length=7)
    dates: tuple[Annotated[str, AfterValidator(_real_date)], ...] = Field((), max_length=400)
    start: TimeOfDay = "00:00"
    end: TimeOfDay = "00:00"
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"

    @model_validator(mode="after")
    def _leaves_some_time(self) -> Self:
        if not self.days and not self.dates and self.start == self.end:
            raise ValueError("a schedule needs days, dates or hours")
        return self

    def describe(self) -> str:
        hours = "all day" if self.start == self.end == "00:00" else f"{self.start} to {self.end}"
        return f"{', '.join((*self.days, *self.dates)) or 'daily'} {hours} {self.timezone}"

    def periods(self, day: int) -> list[tuple[int, int]]:
        """Every period that can touch this UTC day, counted from the epoch."""
        return _periods(self, day)


@lru_cache(maxsize=4096)
def _periods(schedule: Schedule, day: int) -> list[tuple[int, int]]:
    zone = ZoneInfo(schedule.timezone)

    def instant(on: date, at: str) -> int:
        return to_instant(datetime.combine(on, time.fromisoformat(at), zone))

    overnight = timedelta(days=schedule.end <= schedule.start)
    try:
        near = [_EPOCH + timedelta(days=day + shift) for shift in (-2, -1, 0, 1)]
        return [
            (instant(on, schedule.start), instant(on + overnight, schedule.end))
            for on in near
            if _falls_on(schedule, on)
        ]
    except OverflowError:
        return []  # An event dated outside the calendar.


def _falls_on(schedule: Schedule, day: date) -> bool:
    names = {get_args(Weekday)[day.weekday()], day.isoformat(), f"{day:%m-%d}"}
    chosen = {*schedule.days, *schedule.dates}
    return not chosen or bool(names & chosen)
