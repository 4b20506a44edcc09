"""The keys of ``kind: embedding``."""

from typing import TYPE_CHECKING, Literal

from stream.settings import MonitorSettings

if TYPE_CHECKING:
    from stream.monitors.base import Monitor


class EmbeddingSettings(MonitorSettings):
    kind: Literal["embedding"] = "embedding"
    text: str
    encoder: str = "all-MiniLM-L6-v2"

    def scored_fields(self) -> list[str]:
        return [self.text]

    def build(self) -> "Monitor":
        from stream.monitors.embedding.monitor import EmbeddingMonitor

        return EmbeddingMonitor(self)
