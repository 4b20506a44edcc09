"""Reads a monitor's settings, whatever its kind."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from stream.monitors.embedding.settings import EmbeddingSettings
from stream.monitors.event.settings import EventSettings
from stream.monitors.graph.settings import GraphSettings
from stream.monitors.series.settings import SeriesSettings
from stream.settings import MonitorSettings

AnyMonitor = Annotated[
    EventSettings | EmbeddingSettings | SeriesSettings | GraphSettings, Field(discriminator="kind")
]


def monitor_settings(**keys: Any) -> MonitorSettings:
    """From the keys that a configuration file would have."""
    return TypeAdapter(AnyMonitor).validate_python(keys)
