"""The keys of ``source.kafka`` and of a ``kafka`` sink."""

import re
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator

from stream.settings import Duration, Names, Period, Settings
from stream.units import DAY, SECOND

Format = Literal["json", "avro", "protobuf", "json-schema"]
"""All but ``json`` are in the schema registry's wire format."""
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
Secret = Annotated[SecretStr, BeforeValidator(lambda it: str(it) if type(it) is int else it)]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class Tls(Settings):
    """``tls: true`` trusts the system's authorities. A `certificate` makes it mutual."""

    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    key_password: Secret | None = None


class Sasl(Settings):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str
    password: Secret


class Registry(Settings):
    """A URL, or a URL with what it takes to log in."""

    url: str = Field(pattern=r"^https?://", repr=False)
    username: str | None = None
    password: Secret | None = None
    tls: Tls = Field(default_factory=Tls)

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value


class Topic(Settings):
    """A name, or a name with the format and time field in which it differs from the rest."""

    name: TopicName
    format: Format | None = None
    time: str | None = None
    time_format: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class KafkaSource(Settings):
    brokers: Names = Field(min_length=1)
    topics: Annotated[list[Topic], BeforeValidator(_listed)] = Field(default_factory=list)
    pattern: str | None = None
    """A regular expression that the whole name of a topic must match."""
    format: Format = "json"
    registry: Registry | None = None
    start: Literal["earliest", "latest"] | datetime | None = None
    """Where a new deployment begins. By default it learns from `warm_up` and pages from now on."""
    warm_up: Duration = DAY
    tls: Tls | None = None
    sasl: Sasl | None = None
    client: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Passed to kafka-python's clients."""
    dead_letters: TopicName | None = None
    replication: int | None = Field(None, ge=1)
    idle_after: Period = 5 * SECOND
    """How long a partition stays empty before it stops holding windows open."""
    replay_limit: Period = 2 * SECOND
    """A lane writes a checkpoint once replaying its records would take this long."""
    max_event_bytes: int = Field(8 * 2**20, ge=1)

    @field_validator("tls", mode="before")
    @classmethod
    def _from_switch(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value

    @field_validator("start", mode="wrap")
    @classmethod
    def _explain_start(cls, value: Any, parse: Any) -> Any:
        try:
            return parse(value.isoformat() if isinstance(value, date) else value)
        except ValueError:
            raise ValueError("write earliest, latest or a time like 2027-01-02T10:00:00Z") from None

    @model_validator(mode="after")
    def _check(self) -> "KafkaSource":
        if not self.topics and not self.pattern:
            raise ValueError("say what to read with topics or pattern")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ValueError(f"pattern is not a regular expression: {error}") from None
        formats = {self.format, *(topic.format or "json" for topic in self.topics)} & {
            "avro",
            "protobuf",
        }
        if formats and not self.registry:
            raise ValueError(f"the format {min(formats)} needs registry: URL")
        return self

    def topic(self, name: str) -> Topic:
        """How to read this topic, whether it is listed or matches the pattern."""
        listed = next((topic for topic in self.topics if topic.name == name), Topic(name=name))
        return listed.model_copy(update={"format": listed.format or self.format})


class KafkaSink(Settings):
    """A topic of the source's cluster. It takes alerts, or with `scores` it takes scores."""

    topic: TopicName
    scores: Literal["all"] | float | None = None
    """``all``, or the lowest surprise to publish."""
