"""What `scan` and `init` read: files, or a stretch of a topic."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import msgspec
import numpy as np

from connectors.config import Config
from connectors.decoding.json_events import JsonDecoder, field_names
from connectors.decoding.times import UNREADABLE, TimeField
from connectors.files.event_file import Chunk, EventFile
from connectors.files.reading import read_files
from connectors.kafka.settings import KafkaSource
from connectors.proposal.proposal import Sample
from stream.column import Column
from stream.errors import InputError
from stream.units import DAY, SECOND

TOPIC_PREFIX = "kafka://"
MAX_PROPOSED_FIELDS = 1_000


class Input(Protocol):
    is_stream: bool
    has_own_time: bool
    has_several_parts: bool

    def sample(self, time_format: str | None) -> Sample: ...

    def chunks(self, config: Config, fields: Sequence[str], must_sort: bool) -> Iterator[Chunk]: ...

    def share_done(self, scored: int) -> float | None: ...

    def field_names(self) -> list[str]: ...

    def source_keys(self) -> dict[str, Any]:
        """The ``source`` of a configuration that reads this."""


class Files:
    has_own_time = False

    def __init__(self, names: Sequence[str], decimal: str | None, needs_sample: bool) -> None:
        if len(set(names)) < len(names):
            raise InputError("a file is named twice")
        self._files = [EventFile(name, decimal, needs_sample=needs_sample) for name in names]
        self.has_several_parts = len(names) > 1
        self.is_stream = any(file.is_stream for file in self._files)

    def sample(self, time_format: str | None) -> Sample:
        first = self._files[0]
        columns = first.sample(_few_enough(first.format.names))
        rows = first.estimated_rows(max(map(len, columns.values()), default=0))
        if first.size:
            rows = rows * sum(file.size for file in self._files) // first.size
        time_field = partial(first.time_field, time_format=time_format)
        return Sample(first.name, columns, rows, time_field, folder=str(Path(first.name).parent))

    def chunks(self, config: Config, fields: Sequence[str], must_sort: bool) -> Iterator[Chunk]:
        return read_files(self._files, config, fields, must_sort)

    def share_done(self, scored: int) -> float | None:
        if self.is_stream:
            return None
        files = self._files
        share_read = sum(file.bytes_read for file in files) / sum(file.size for file in files)
        return share_read * scored / max(sum(file.rows_read for file in files), 1)

    def field_names(self) -> list[str]:
        return [name for file in self._files for name in file.format.names]

    def source_keys(self) -> dict[str, Any]:
        return {"file": self._files[0].name}


class Topics:
    """Reads with no consumer group, so a running service is not disturbed."""

    is_stream = False
    has_own_time = has_several_parts = True

    def __init__(self, source: KafkaSource, since: str | None, until: str | None) -> None:
        self._source = source
        self._range = (_instant("--since", since), _instant("--until", until))

    def sample(self, time_format: str | None) -> Sample:
        messages, total = self._sampled
        rows = np.arange(len(messages))
        columns = (
            JsonDecoder(_few_enough(field_names(messages))).columns(messages, {}, rows).columns
        )
        name = ", ".join(topic.name for topic in self._source.topics) or str(self._source.pattern)
        time_field = partial(TimeField, time_format=time_format)
        return Sample(name, columns, total, time_field, SECOND / 10, least_span=DAY)

    def chunks(self, config: Config, fields: Sequence[str], must_sort: bool) -> Iterator[Chunk]:
        from connectors.kafka.backtest import read_batches

        return read_batches(self._source, list(fields), config.time_field, *self._range)

    def share_done(self, scored: int) -> float | None:
        return None

    def field_names(self) -> list[str]:
        return field_names(self._sampled[0])

    def source_keys(self) -> dict[str, Any]:
        topics = [topic.name for topic in self._source.topics]
        return {"kafka": {"brokers": list(self._source.brokers), "topics": topics}}

    @cached_property
    def _sampled(self) -> tuple[list[bytes], int]:
        from connectors.kafka.backtest import sample

        records, total = sample(self._source, since=self._range[0], until=self._range[1])
        return [msgspec.json.encode(record) for record in records], total


def open_input(
    names: Sequence[str],
    config: Config | None,
    decimal: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Input:
    """With no names, it is the configuration's own source."""
    source = config and config.source
    if not names and source and source.kafka:
        return Topics(source.kafka, since, until)
    if any(name.startswith(TOPIC_PREFIX) for name in names):
        brokers, _, topics = names[0].removeprefix(TOPIC_PREFIX).partition("/")
        try:
            kafka = KafkaSource.model_validate({"brokers": brokers, "topics": topics.split(",")})
        except ValueError:
            kafka = None
        if kafka is None or len(names) > 1:
            raise InputError(f"name topics alone, as {TOPIC_PREFIX}HOST:PORT/TOPIC[,TOPIC]")
        return Topics(kafka, since, until)
    if since or until:
        raise InputError("--since and --until choose a stretch of a topic, not of a file")
    if not names and not source:
        raise InputError("name a file to read, or - for standard input")
    return Files(names or [str(source and source.file)], decimal, needs_sample=config is None)


def _few_enough(names: list[str]) -> list[str]:
    if len(names) > MAX_PROPOSED_FIELDS:
        raise InputError(
            f"cannot propose monitors for more than {MAX_PROPOSED_FIELDS:,} fields; "
            "name those to watch in a configuration"
        )
    return names


def _instant(option: str, text: str | None) -> int | None:
    if text is None:
        return None
    instant = int(TimeField(option).read(Column.of([text]))[0])
    if instant == UNREADABLE:
        raise InputError(f"{option} {text!r} is not a time; write it like 2027-01-02T10:00:00Z")
    return instant
