"""JSON Lines, and a file that is one JSON array of events."""

import io
import itertools
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from connectors.decoding.decoded import Decoded
from connectors.decoding.json_events import MAX_MESSAGE_BYTES, JsonDecoder, field_names
from connectors.files.formats import SAMPLE_ROWS, Format
from stream.column import Column
from stream.errors import InputError

_ROWS_NAMING_FIELDS = 1_000


class JsonLines(Format):
    has_fixed_fields = False

    def __init__(self, name: str, head: bytes, rest: Iterator[bytes]) -> None:
        self._source = {"file": name}
        self._head = _lines(head)
        self._rest = map(_lines, rest)
        if _is_one_array(self._head):
            self._head = _array_items(name, head, rest)
            self.rows = len(self._head)
        elif self._head[0].strip() == b"{":
            raise InputError(f"{name} is indented JSON; write one event per line, as jq -c does")
        self.names = field_names(self._head[:_ROWS_NAMING_FIELDS])

    def sample(self, names: Sequence[str]) -> dict[str, Column]:
        lines = self._head[:SAMPLE_ROWS]
        return JsonDecoder(names).columns(lines, self._source, np.arange(len(lines))).columns

    def read(self, names: Sequence[str]) -> Iterator[Decoded]:
        decoder, row = JsonDecoder(names), 0
        for lines in itertools.chain([self._head], self._rest):
            decoded = decoder.columns(lines, self._source, np.arange(row, row + len(lines)))
            self.names += decoder.seen.difference(self.names)
            row += len(lines)
            yield decoded


def _lines(block: bytes) -> list[bytes]:
    return list(itertools.filterfalse(bytes.isspace, io.BytesIO(block).readlines()))


def _is_one_array(lines: list[bytes]) -> bool:
    first = lines[0].strip()
    return first.startswith(b"[") and (len(lines) == 1 or not first.endswith(b"]"))


def _array_items(name: str, head: bytes, rest: Iterator[bytes]) -> list[bytes]:
    whole = bytearray(head)
    for block in itertools.takewhile(bool, rest):
        whole += block
        if len(whole) > MAX_MESSAGE_BYTES:
            break
    if len(whole) > MAX_MESSAGE_BYTES:
        raise InputError(
            f"{name} is one JSON array of over {MAX_MESSAGE_BYTES // 2**20} MiB; "
            "save it with one event per line"
        )
    try:
        return list(map(bytes, msgspec.json.decode(whole, type=list[msgspec.Raw])))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a JSON array of events: {error}") from None
