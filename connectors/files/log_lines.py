"""A plain log: each line is an event with one field, ``text``."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from connectors.decoding.decoded import Decoded
from connectors.files.formats import SAMPLE_ROWS, Format
from stream.column import Column

_FIELD = "text"


class LogLines(Format):
    def __init__(self, name: str, head: bytes, rest: Iterator[bytes]) -> None:
        self.names = [_FIELD]
        self._name, self._head, self._rest = name, head, rest

    def sample(self, names: Sequence[str]) -> dict[str, Column]:
        return {_FIELD: _lines(self._head)[:SAMPLE_ROWS]}

    def read(self, names: Sequence[str]) -> Iterator[Decoded]:
        row = 0
        for lines in map(_lines, itertools.chain([self._head], self._rest)):
            missing = Column.missing(len(lines))
            columns = {name: lines if name == _FIELD else missing for name in names}
            yield Decoded(columns, {"file": self._name}, np.arange(row, row + len(lines)))
            row += len(lines)


def _lines(block: bytes) -> Column:
    # Logs quote whatever bytes they were sent, so a stray one must not end the scan.
    lines = block.decode(errors="backslashreplace").split("\n")
    return Column.of(list(filter(None, map(str.strip, lines))))
