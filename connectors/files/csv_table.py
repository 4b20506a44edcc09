"""CSV files, parsed by Arrow one block at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from connectors.decoding.decoded import Decoded
from connectors.files.blocks import BLOCK_BYTES
from connectors.files.csv_cells import CellStyle
from connectors.files.csv_layout import find_layout
from connectors.files.formats import SAMPLE_ROWS, Format
from stream.column import Column
from stream.errors import InputError
from stream.output import DeadLetter

_ROWS_SHOWING_STYLE = 2_000


class CsvTable(Format):
    def __init__(self, name: str, head: bytes, rest: Iterator[bytes], decimal: str | None) -> None:
        self._name = name
        self._layout = find_layout(name, head)
        self.names = [each for each in self._layout.names if each]
        self._blocks = _outside_quotes(itertools.chain([head[self._layout.start :]], rest))
        self._head = next(self._blocks, b"")
        self._first = self._parse(self._head, self.names, 0)[0].columns
        shown = {field: column[:_ROWS_SHOWING_STYLE] for field, column in self._first.items()}
        self._style = CellStyle(name, shown, self._layout.separator, decimal)

    def sample(self, names: Sequence[str]) -> dict[str, Column]:
        known = (name for name in names if name in self._first)
        return {name: self._style.plain(name, self._first[name][:SAMPLE_ROWS]) for name in known}

    def read(self, names: Sequence[str]) -> Iterator[Decoded]:
        row = 0
        for block in itertools.chain([self._head], self._blocks):
            decoded, row = self._parse(block, names, row)
            for name, column in decoded.columns.items():
                decoded.columns[name] = self._style.plain(name, column)
            yield decoded

    def _parse(self, block: bytes, names: Sequence[str], first_row: int) -> tuple[Decoded, int]:
        """Also returns the number of the next block's first row."""
        table, misfits = self._table(block)
        is_blank = _blank_rows(table, self._layout.names)
        is_misfit = np.zeros(table.num_rows + len(misfits), bool)
        is_misfit[[misfit.number - 1 for misfit in misfits]] = True
        counts = np.ones(len(is_misfit), bool)
        counts[~is_misfit] = ~is_blank
        blank = ' \t\r"' + self._layout.separator
        counts[is_misfit] = [bool(misfit.text.strip(blank)) for misfit in misfits]
        rows = first_row + np.cumsum(counts) - 1
        dead_letters = [
            DeadLetter(
                f"the row has {misfit.actual_columns} cells, not {misfit.expected_columns}",
                {"file": self._name, "row": int(rows[misfit.number - 1])},
                misfit.text.encode(),
            )
            for misfit in misfits
            if counts[misfit.number - 1]
        ]
        table = table.filter(~is_blank) if is_blank.any() else table
        columns = {
            name: _column(table[self._layout.names.index(name)])
            if name in self.names
            else Column.missing(table.num_rows)
            for name in names
        }
        decoded = Decoded(columns, {"file": self._name}, rows[counts & ~is_misfit], dead_letters)
        return decoded, first_row + int(counts.sum())

    def _table(self, block: bytes) -> tuple[pa.Table, list[Any]]:
        try:
            block.decode()
        except UnicodeDecodeError as error:
            near = block[max(error.start - 30, 0) : error.end].decode(errors="replace")
            raise InputError(
                f"{self._name} is not UTF-8 text (near {near!r}); save it as UTF-8"
            ) from None
        misfits: list[Any] = []

        def set_aside(row: Any) -> str:
            misfits.append(row)
            return "skip"

        numbered = list(map(str, range(len(self._layout.names))))
        table = csv.read_csv(
            pa.BufferReader(block + b"\n"),
            csv.ReadOptions(use_threads=False, block_size=len(block) + 2, column_names=numbered),
            csv.ParseOptions(
                delimiter=self._layout.separator,
                newlines_in_values=True,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.string()), check_utf8=False),
        )
        return table, misfits


def _column(cells: pa.ChunkedArray) -> Column:
    return Column.of(pc.ascii_trim_whitespace(cells))


def _blank_rows(table: pa.Table, names: list[str]) -> Any:
    """Rows with no data: empty cells, or the header again where two files were joined."""
    blank = np.zeros(table.num_rows, bool)
    for wanted in ([""] * len(names), names):
        rows = np.arange(table.num_rows)
        for cells, value in zip(table.columns, wanted, strict=True):
            trimmed = pc.ascii_trim_whitespace(
                cells if len(rows) == len(cells) else cells.take(rows)
            )
            rows = rows[pc.equal(trimmed, value).to_numpy()]
            if not len(rows):
                break
        blank[rows] = True
    return blank


def _outside_quotes(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Joins blocks that were cut at a line break inside a quoted cell."""
    held = b""
    for block in blocks:
        held += block
        cut = len(held)
        if b'"' in held and held.count(b'"') % 2:
            signs = np.frombuffer(held, np.uint8)
            is_outside = ~np.logical_xor.accumulate(signs == ord('"'))
            cut = int(np.flatnonzero(is_outside & (signs == ord("\n"))).max(initial=-1)) + 1
            # No cell is this long: the quote was an inch sign or the like.
            cut = len(held) if len(held) - cut > BLOCK_BYTES // 2 else cut
        yield held[:cut]
        held = held[cut:]
    if held:
        yield held
