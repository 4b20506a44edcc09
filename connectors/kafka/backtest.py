"""Reads a source between two times, with no consumer group, so no service's offsets move."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import msgspec
import numpy as np
from kafka import TopicPartition
from kafka.errors import KafkaError

from connectors.decoding.times import TimeField
from connectors.kafka.clients import connect
from connectors.kafka.formats import Formats
from connectors.kafka.reader import Reader
from connectors.kafka.records import Messages
from connectors.kafka.registry import RegistryAway
from connectors.kafka.settings import KafkaSource
from connectors.kafka.start import offsets_at
from connectors.kafka.topics import check_sources, source_partitions
from stream.batch import Batch
from stream.errors import InputError
from stream.front import Front
from stream.output import DeadLetter
from stream.units import NEVER

Result = TypeVar("Result")

_REGISTRY_PATIENCE = 10.0


def read_batches(
    source: KafkaSource,
    fields: list[str],
    time_field: TimeField | None,
    since: int | None = None,
    until: int | None = None,
) -> Iterator[tuple[Batch, list[DeadLetter]]]:
    """Each partition from Kafka timestamp `since` until it reaches `until`, in event-time order."""
    formats = Formats(source, fields, time_field, _REGISTRY_PATIENCE)
    with _opened(source, since, until) as (reader, spans):
        streams = {each: _messages(reader, each, span) for each, span in spans.items()}
        fronts = {partition: Front() for partition in streams}
        held: list[Batch] = []
        while streams:
            slowest = min(streams, key=lambda partition: fronts[partition].reached)
            letters: list[DeadLetter] = []
            if (messages := next(streams[slowest], None)) is None:
                del streams[slowest]
            else:
                events, letters = _decoded(formats.decode, messages, slowest)
                fronts[slowest].follow(events.time)
                held.append(events)
            if held:
                events = Batch.concat(held)
                horizon = min((fronts[each].reached for each in streams), default=NEVER)
                passed = np.flatnonzero(events.time <= horizon)
                held = [events[events.time > horizon]]
                if len(passed) or letters:
                    yield events[passed[np.argsort(events.time[passed], kind="stable")]], letters


def sample(
    source: KafkaSource, count: int = 5000, since: int | None = None, until: int | None = None
) -> tuple[list[dict[str, Any]], int]:
    """About `count` events in the order of their Kafka timestamps: the first after `since`, or
    without it the last. Those that cannot be decoded are left out. Also how many there are."""
    formats = Formats(source, [], None, _REGISTRY_PATIENCE)
    dated: list[tuple[int, dict[str, Any] | None]] = []
    with _opened(source, since, until) as (reader, spans):
        total = sum(map(len, spans.values()))
        share = count / max(total, 1)
        for partition, span in spans.items():
            size = int(len(span) * share) + 2
            part = span[-size:] if since is None else span[:size]
            for messages in _messages(reader, partition, part):
                usable, texts, _ = _decoded(formats.as_json, messages, partition)
                dated += zip(usable.times.tolist(), map(_record, texts), strict=True)
    return [record for _, record in sorted(dated, key=lambda each: each[0]) if record], total


@contextmanager
def _opened(
    source: KafkaSource, since: int | None, until: int | None
) -> Iterator[tuple[Reader, dict[TopicPartition, range]]]:
    """A reader, and the offsets of each partition that may hold records between the two times."""
    try:
        with closing(connect(source)) as admin:
            check_sources(admin, [topic.name for topic in source.topics])
            topics = source_partitions(admin, source, [], [])
        if not topics:
            raise InputError(f"no topic matches the pattern {source.pattern!r}")
        partitions = [TopicPartition(name, at) for name in topics for at in range(topics[name])]
        with Reader(source) as reader:
            ends = reader.end_offsets(partitions)
            firsts = (
                offsets_at(reader, ends, since) if since else reader.beginning_offsets(partitions)
            )
            lasts = ends if until is None else offsets_at(reader, ends, until)
            yield reader, {each: range(firsts[each], lasts[each]) for each in partitions}
    except KafkaError as error:
        raise InputError(f"cannot read from Kafka: {error!r}") from None


def _messages(reader: Reader, partition: TopicPartition, span: range) -> Iterator[Messages]:
    for messages in reader.read(partition, span.start) if span else ():
        if messages.next_offset >= span.stop:
            yield replace(messages, table=messages.table[messages.offsets < span.stop])
            return
        yield messages


def _decoded(
    decode: Callable[..., Result], messages: Messages, partition: TopicPartition
) -> Result:
    try:
        return decode(messages, partition._asdict())
    except RegistryAway as error:
        raise InputError(f"the schema registry is needed, but {error}") from None


def _record(text: bytes) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
