"""From a partition's messages to a batch of events, whatever their format."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import json

from connectors.decoding.json_events import JsonDecoder
from connectors.decoding.times import TimeField
from connectors.kafka.records import Messages
from connectors.kafka.registry import SchemaRegistry, is_framed, payload_of
from connectors.kafka.schemas import require
from connectors.kafka.settings import KafkaSource
from stream.batch import Batch, Source, origin_of
from stream.column import Column
from stream.output import DeadLetter

KEY, HEADERS, TOPIC = "$key", "$headers.", "$topic"


class Formats:
    """Raises `RegistryAway` while a schema cannot be had; call it again with the same messages."""

    def __init__(
        self,
        source: KafkaSource,
        fields: Sequence[str],
        time: TimeField | None,
        patience: float,
        undated: Sequence[str] = (),
    ) -> None:
        for name in {source.format, *(topic.format or "" for topic in source.topics)}:
            require(name)
        self._source, self._fields, self._time, self._undated = source, fields, time, undated
        self._registry = source.registry and SchemaRegistry(source.registry, patience)
        self._readers: dict[str, tuple[str, TimeField | None, JsonDecoder]] = {}

    def seen_fields(self) -> set[str]:
        """Names to suggest in place of a field that no event has."""
        return {name for *_, decoder in list(self._readers.values()) for name in decoder.seen}

    def decode(self, messages: Messages, source: Source) -> tuple[Batch, list[DeadLetter]]:
        """Tombstones are skipped."""
        format_name, time, decoder = self._reader(source["topic"])
        usable, texts, letters = self.as_json(messages, source)
        decoded = decoder.columns(texts, source, usable.offsets)
        if decoded.dead_letters:
            usable = usable[np.isin(usable.offsets, decoded.positions)]
        columns = {
            **decoded.columns,
            **{it: _header_column(it, usable) for it in decoded.columns if it.startswith(HEADERS)},
            **self._key_columns(decoded.columns, usable, format_name),
        }
        if TOPIC in columns:
            columns[TOPIC] = Column.of([source["topic"]] * len(usable))
        events, refused = replace(decoded, columns=columns).dated(time or usable.times)
        if refused and format_name != "json":
            originals = dict(zip(messages.offsets.tolist(), messages.values(), strict=True))
            refused = [replace(each, event=originals[each.origin["offset"]]) for each in refused]
        return events, letters + refused

    def as_json(
        self, messages: Messages, source: Source
    ) -> tuple[Messages, list[bytes], list[DeadLetter]]:
        """The messages that have a value within the limit, those values as JSON, and the rest."""
        letters = [
            DeadLetter(reason, origin_of(source, offset), batch)
            for offset, reason, batch in messages.unreadable
        ]
        sizes, limit = messages.sizes, self._source.max_event_bytes
        if len(sizes) and (sizes.min() < 0 or sizes.max() > limit):
            large, reason = messages[sizes > limit], f"larger than max_event_bytes ({limit:,})"
            for offset, value in zip(large.offsets.tolist(), large.values(), strict=True):
                letters.append(DeadLetter(reason, origin_of(source, offset), value))
            messages = messages[(sizes >= 0) & (sizes <= limit)]
        format_name, values = self._reader(source["topic"])[0], messages.values()
        if format_name == "json":
            return messages, values, letters
        convert = payload_of if format_name == "json-schema" else self._from_registry
        texts, kept = [], np.ones(len(values), bool)
        framed = _framed(messages, values, "__value_schema_id")
        for row, (offset, value) in enumerate(zip(messages.offsets.tolist(), values, strict=True)):
            try:
                texts.append(convert(framed[row]))
            except (ValueError, TypeError, RecursionError, OverflowError) as error:
                letters.append(DeadLetter(str(error), origin_of(source, offset), value))
                kept[row] = False
        return messages[kept], texts, letters

    def _reader(self, name: str) -> tuple[str, TimeField | None, JsonDecoder]:
        if name not in self._readers:
            topic = self._source.topic(name)
            time = None if name in self._undated else self._time
            time = TimeField(topic.time, topic.time_format) if topic.time else time
            self._readers[name] = topic.format or "json", time, JsonDecoder(self._fields, time)
        return self._readers[name]

    def _from_registry(self, message: bytes) -> bytes:
        assert self._registry
        return json.encode(self._registry.parse(message))

    def _key_columns(
        self, fields: Iterable[str], messages: Messages, format_name: str
    ) -> dict[str, Column]:
        paths = {name: name.split(".")[1:] for name in fields if name.partition(".")[0] == KEY}
        if not paths:
            return {}
        keys = messages.keys()
        keys = keys if format_name == "json" else _framed(messages, keys, "__key_schema_id")
        cells = {key: self._key_cells(key, paths.values(), format_name) for key in set(keys)}
        return {name: Column.of([cells[key][at] for key in keys]) for at, name in enumerate(paths)}

    def _key_cells(self, key: bytes, paths: Collection[list[str]], format_name: str) -> list[Any]:
        has_schema = format_name != "json" and is_framed(key)
        whole, parsed = _text(key), None
        with suppress(ValueError, TypeError, RecursionError, OverflowError):
            if has_schema:
                convert = payload_of if format_name == "json-schema" else self._from_registry
                whole = parsed = json.decode(convert(key))
            elif any(paths):
                parsed = json.decode(key)
        return [_member(parsed, path) if path else whole for path in paths]


def _member(value: Any, path: list[str]) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _header_column(name: str, messages: Messages) -> Column:
    return Column.of(list(map(_text, messages.header(name.removeprefix(HEADERS)))))


def _framed(messages: Messages, payloads: list[bytes], header: str) -> list[bytes]:
    """A producer may name the schema in a header, with the bytes that would lead the payload."""
    if header.encode() not in messages.data:
        return payloads
    return list(map(bytes.__add__, messages.header(header), payloads))


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeError:
        return "0x" + raw.hex()
