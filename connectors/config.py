"""The keys of a configuration file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from connectors.decoding.times import TimeField
from connectors.kafka.settings import KafkaSource
from connectors.sinks.settings import SinkSettings
from stream.controls import DEFAULT_SHARE
from stream.errors import suggestion
from stream.monitors.kinds import AnyMonitor
from stream.selection import source_fields
from stream.settings import MonitorSettings, Names, Settings

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$")]
"""Fit for a topic name, a URL and a metric label."""
Paths = Annotated[
    list[Path], BeforeValidator(lambda value: value if isinstance(value, list) else [value])
]


class SourceSettings(Settings):
    kafka: KafkaSource | None = None
    file: Path | None = None
    follow: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.kafka is None) == (self.file is None):
            raise ValueError("give either kafka or file")
        return self


class Config(Settings):
    name: Name = "oddwatch"
    source: SourceSettings | None = None
    time: str | None = None
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None
    history: Paths = Field(default_factory=list)
    redact: Names = Field(default_factory=list)
    redact_key: SecretStr | None = None
    monitors: dict[Name, AnyMonitor] = Field(min_length=1)
    sinks: list[SinkSettings] = Field(default_factory=list)
    http: str = "127.0.0.1:8470"
    token: SecretStr | None = None
    state: Path = Path("oddwatch-state")

    @model_validator(mode="before")
    @classmethod
    def _share_without_time(cls, keys: Any) -> Any:
        """Row numbers are no clock, so a budget cannot be the default there."""
        if not isinstance(keys, dict) or not isinstance(keys.get("monitors"), dict):
            return keys
        source = keys.get("source")
        if keys.get("time") or (isinstance(source, dict) and source.get("kafka")):
            return keys
        monitors = {
            name: {"threshold": DEFAULT_SHARE, **monitor} if isinstance(monitor, dict) else monitor
            for name, monitor in keys["monitors"].items()
        }
        return {**keys, "monitors": monitors}

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        for sink in self.sinks:
            for name in set(sink.monitors) - set(self.monitors):
                hint = suggestion(name, self.monitors)
                raise ValueError(f"a sink selects {name!r}, which is not a monitor{hint}")
        if self.history and not self.time:
            raise ValueError("history needs time, to tell where the source takes over")
        if self.redact:
            from connectors.redaction import check_redaction

            if not self.redact_key:
                raise ValueError("redact needs a secret redact_key, such as ${REDACT_KEY}")
            check_redaction(self.redact, self.monitors, self.time)
        return self

    @property
    def time_field(self) -> TimeField | None:
        return TimeField(self.time, self.time_format) if self.time else None

    def with_monitors(self, **keys: Any) -> Self:
        """A copy in which every monitor has these keys, unchecked."""
        monitors = {name: each.model_copy(update=keys) for name, each in self.monitors.items()}
        return self.model_copy(update={"monitors": monitors})

    def fields(self) -> list[str]:
        """Every field that some monitor reads."""
        monitors: list[MonitorSettings] = list(self.monitors.values())
        return list(dict.fromkeys(name for each in monitors for name in source_fields(each)))
