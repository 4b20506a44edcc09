"""JSON messages to columns. Only the fields asked for are built; a bad message harms no other."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from connectors.decoding.decoded import Decoded
from connectors.decoding.times import TimeField
from stream.batch import Batch, Source, origin_of
from stream.column import Column
from stream.output import DeadLetter

MAX_MESSAGE_BYTES = 32 * 2**20
MAX_DEPTH = 256
_MAX_NAMES_SEEN = 10_000
_BLOCK = 4_096
"""Messages whose parsed values stay in the cache while each field is picked out of them."""
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_FAULTS = (ValueError, RecursionError)


class JsonDecoder:
    """``device.os`` is a key spelled so or, failing that, ``os`` inside ``device``."""

    def __init__(self, fields: Iterable[str], time_field: str | TimeField | None = None) -> None:
        self._time = TimeField(time_field) if isinstance(time_field, str) else time_field
        self._fields = list(dict.fromkeys([*fields, *([self._time.name] if self._time else [])]))
        keys = dict.fromkeys([*self._fields, *(name.split(".")[0] for name in self._fields)])
        self._slots = {key: number for number, key in enumerate(keys)}
        # msgspec cannot name a struct field by a key that JSON would have to escape.
        self._as_struct = not any(re.search(r'["\\\x00-\x1f]', key) for key in keys)
        shape: Any = dict[str, Any]
        if self._as_struct:
            renames = {f"slot{number}": key for key, number in self._slots.items()}
            slots = [(slot, Any, None) for slot in renames]
            shape = msgspec.defstruct("Event", slots, rename=renames, gc=False)
        self._decode_one = msgspec.json.Decoder(shape).decode
        self.seen: set[str] = set()
        """Field names from a few events that lacked a wanted one, to suggest in its place."""

    def decode(
        self, messages: Sequence[bytes], source: Source, positions: Any, fallback_time: Any = None
    ) -> tuple[Batch, list[DeadLetter]]:
        """`fallback_time`, in microseconds, dates the events if no time field is configured."""
        positions = np.asarray(positions, np.int64)
        return self._dated(self.columns(messages, source, positions), positions, fallback_time)

    def from_records(
        self,
        records: Sequence[dict[str, Any]],
        source: Source,
        positions: Any,
        fallback_time: Any = None,
    ) -> tuple[Batch, list[DeadLetter]]:
        """As `decode`, for events that another format's reader has already parsed."""
        positions = np.asarray(positions, np.int64)
        columns = self._columns_of(records, are_structs=False)
        return self._dated(Decoded(columns, source, positions), positions, fallback_time)

    def columns(self, messages: Sequence[bytes], source: Source, positions: Any) -> Decoded:
        blocks = (slice(at, at + _BLOCK) for at in range(0, len(messages) or 1, _BLOCK))
        parts = [self._block(messages[rows], source, positions[rows]) for rows in blocks]
        if len(parts) == 1:
            return parts[0]
        kept = np.concatenate([part.positions for part in parts])
        rows = np.flatnonzero(np.isin(positions, kept)) if len(kept) < len(messages) else None
        return Decoded(
            {name: Column.concat([part.columns[name] for part in parts]) for name in self._fields},
            source,
            kept,
            [letter for part in parts for letter in part.dead_letters],
            lambda row: bytes(messages[row if rows is None else rows[row]]),
        )

    def _block(self, messages: Sequence[bytes], source: Source, positions: Any) -> Decoded:
        dead_letters: list[DeadLetter] = []
        try:
            if max(map(len, messages), default=0) > 2 * MAX_DEPTH:
                for message in messages:
                    _check_limits(message)
            records = list(map(self._decode_one, messages))
        except _FAULTS:
            records, kept = [], []
            for row, message in enumerate(messages):
                try:
                    records.append(self._decode_with_care(message))
                    kept.append(row)
                except _FAULTS as error:
                    origin = origin_of(source, int(positions[row]))
                    dead_letters.append(DeadLetter(_reason(error), origin, bytes(message)))
            messages, positions = [messages[row] for row in kept], positions[kept]
        columns = self._columns_of(records, self._as_struct)
        is_lacking = records and not all(column.present[0] for column in columns.values())
        if is_lacking and len(self.seen) < _MAX_NAMES_SEEN:
            self.seen.update(field_names(messages[:1]))
        return Decoded(columns, source, positions, dead_letters, lambda row: bytes(messages[row]))

    def _dated(
        self, decoded: Decoded, positions: Any, fallback_time: Any
    ) -> tuple[Batch, list[DeadLetter]]:
        if self._time:
            return decoded.dated(self._time)
        times = np.asarray(fallback_time, np.int64)
        return decoded.dated(
            times[np.isin(positions, decoded.positions)] if decoded.dead_letters else times
        )

    def _decode_with_care(self, message: bytes) -> Any:
        _check_limits(message)
        try:
            return self._decode_one(message)
        except _FAULTS:
            return self._decode_one(msgspec.json.encode(_parse_leniently(message)))

    def _columns_of(self, records: Sequence[Any], are_structs: bool) -> dict[str, Column]:
        # One pass over the records, and then strides, beats a pass for each field.
        cells: list[Any] = []
        if are_structs:
            deque(map(cells.extend, map(msgspec.structs.astuple, records)), maxlen=0)

        def under(key: str) -> list[Any]:
            if are_structs:
                return cells[self._slots[key] :: len(self._slots)]
            return [record.get(key) for record in records]

        return {name: _column(name, under) for name in self._fields}


def _column(name: str, under: Callable[[str], list[Any]]) -> Column:
    cells = under(name)
    head, *path = name.split(".")
    if path and None in cells:
        nested = under(head)
        for key in path:
            nested = [cell.get(key) if type(cell) is dict else None for cell in nested]
        cells = [deep if cell is None else cell for cell, deep in zip(cells, nested, strict=True)]
    return Column.of(cells)


def field_names(messages: Iterable[bytes]) -> list[str]:
    """Every field of these messages, nested ones dotted, in order of appearance."""
    names: dict[str, None] = {}
    for message in messages:
        try:
            _check_limits(message)
            names.update(dict.fromkeys(_paths(_parse_leniently(message))))
        except _FAULTS:
            continue
    return list(names)[:_MAX_NAMES_SEEN]


def _paths(record: dict[str, Any]) -> Iterator[str]:
    for key, value in record.items():
        key.encode()  # Refuses half of a surrogate pair.
        if isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _paths(value))
        else:
            yield key


def _parse_leniently(message: bytes) -> dict[str, Any]:
    """Takes NaN and Infinity, which many programs write although JSON has neither."""
    record = json.loads(str(message, "utf-8-sig"))
    if not isinstance(record, dict):
        kind = "an array" if isinstance(record, list) else "a single value"
        raise ValueError(f"expected a JSON object, got {kind}")
    return record


def _check_limits(message: bytes) -> None:
    if len(message) > MAX_MESSAGE_BYTES:
        raise ValueError(f"the message is larger than {MAX_MESSAGE_BYTES // 2**20} MiB")
    if len(message) > 2 * MAX_DEPTH and message.count(b"[") + message.count(b"{") > MAX_DEPTH:
        # Setting this bit turns square brackets into braces.
        signs = np.frombuffer(_STRING.sub(b"", message), np.uint8) | 32
        steps = (signs == ord("{")).astype(np.int32) - (signs == ord("}"))
        if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
            raise ValueError(f"the message nests deeper than {MAX_DEPTH} levels")


def _reason(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"broken JSON: {error.msg.removesuffix(' at')} at character {error.pos}"
    if isinstance(error, UnicodeError):
        return "the message is not valid UTF-8"
    if isinstance(error, RecursionError):
        return f"the message nests deeper than {MAX_DEPTH} levels"
    return str(error)
