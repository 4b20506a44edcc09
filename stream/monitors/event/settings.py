"""The keys of ``kind: event``."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from stream.settings import MonitorSettings, Names

if TYPE_CHECKING:
    from stream.monitors.base import Monitor


class EventSettings(MonitorSettings):
    kind: Literal["event"] = "event"
    fields: Names = Field(min_length=1)

    def scored_fields(self) -> list[str]:
        return self.fields

    def build(self) -> "Monitor":
        from stream.monitors.event.monitor import EventMonitor

        return EventMonitor(self)
