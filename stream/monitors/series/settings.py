"""The keys of ``kind: series``."""

from typing import TYPE_CHECKING, Literal

from stream.settings import MonitorSettings, Period

if TYPE_CHECKING:
    from stream.monitors.base import Monitor


class SeriesSettings(MonitorSettings):
    kind: Literal["series"] = "series"
    value: str | None = None
    every: Period | None = None
    aggregate: Literal["count", "sum"] | None = None

    def scored_fields(self) -> list[str]:
        return [self.value] if self.value else []

    def build(self) -> "Monitor":
        from stream.monitors.series.monitor import SeriesMonitor

        return SeriesMonitor(self)
