"""The keys of ``kind: graph``."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from stream.settings import MonitorSettings, Names, Period

if TYPE_CHECKING:
    from stream.monitors.base import Monitor


class GraphSettings(MonitorSettings):
    kind: Literal["graph"] = "graph"
    source: str = Field(alias="from")
    target: str = Field(alias="to")
    fields: Names = Field(default_factory=list)
    window: Period
    every: Period | None = None
    device: str = "auto"

    def scored_fields(self) -> list[str]:
        return [self.source, self.target, *self.fields]

    def build(self) -> "Monitor":
        from stream.monitors.graph.monitor import GraphMonitor

        return GraphMonitor(self)
