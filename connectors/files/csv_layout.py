"""Finds the table in a CSV file: its separator, its header and where its rows start."""

import csv
import io
import itertools
import re
from collections import Counter
from dataclasses import dataclass

from stream.column import Column
from stream.errors import InputError

MAX_COLUMNS = 10_000
_SEPARATORS = "\t;|,"
"""A comma comes last, because it also turns up inside numbers, dates and prose."""
_ROWS_EXAMINED = 200


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    """One for each column; empty for a column that has neither a name nor data."""
    start: int
    """The byte at which the rows start."""


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    end_line: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def find_layout(name: str, head: bytes) -> Layout:
    lines = list(itertools.islice(io.BytesIO(head), 5 * _ROWS_EXAMINED))
    try:
        text = [line.decode() for line in lines]
    except UnicodeError:
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text[0]:
        raise InputError(f"{name} is not UTF-8 text, CSV, JSON Lines or Parquet")
    if max(line.count(each) for line in text[:20] for each in _SEPARATORS) > 100 * MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns")
    separators = _SEPARATORS
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', text[0]):  # Excel's way to name it.
        separators, text[0] = declared[1], "\n"
    tables = {separator: _rows(text, separator) for separator in separators}
    separator = max(separators, key=lambda each: _tidiness(tables[each]))
    rows = tables[separator]
    if not rows:
        raise InputError(f"{name} has no rows")
    header = _header(rows)
    if len(header.cells) > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns")
    body = rows[rows.index(header) + 1 :]
    if _is_data(header, body):
        raise InputError(f"{name} has no header: line {header.end_line} should name the columns")
    start = sum(map(len, lines[: header.end_line]))
    return Layout(separator, _names(name, header, body), start)


def _rows(lines: list[str], separator: str) -> list[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in itertools.islice(reader, _ROWS_EXAMINED):
            rows.append(_Row([cell.strip() for cell in cells], reader.line_num))
    except csv.Error:
        pass  # A very long cell: the rows before it show the layout.
    return [row for row in rows if row.filled]


def _usual_width(rows: list[_Row]) -> tuple[int, int]:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def _tidiness(rows: list[_Row]) -> float:
    """Above 1 if most rows split into as many cells as a header does."""
    width, count = _usual_width(rows)
    if width < 2:
        return 1.0
    header = _header(rows)
    # One column of decimal commas splits tidily too, but its name does not.
    fits = len(rows[0].cells) > 1 or not _is_data(header, rows[rows.index(header) + 1 :])
    return 1 + count / len(rows) if fits and count > len(rows) / 4 else 0.0


def _header(rows: list[_Row]) -> _Row:
    """The first row that is about as full as the rows of data; titles and notes are emptier."""
    usual = sorted(row.filled for row in rows)[len(rows) // 2]
    width = _usual_width(rows)[0]
    full = [row for row in rows if row.filled >= max(usual - 1, min(usual, 2), 1)]
    uncommented = [row for row in full[:20] if not row.cells[0].startswith("# ")] or full
    # A separator at the end of each row of data leaves the header one cell short.
    fitting = (row for row in uncommented[:20] if len(row.cells) >= width - 1)
    first = next(fitting, uncommented[0])
    following = rows[rows.index(first) + 1 :]
    if first.filled < usual and following and not _is_data(following[0], following[1:]):
        numeric_below = any(_numbers(row) for row in following[1:3])
        if numeric_below and following[0].filled > first.filled:
            return following[0]
    return first


def _numbers(row: _Row) -> int:
    cells = Column.of([cell.replace(",", ".") for cell in row.cells])
    return int((cells.present & ~cells.words).sum())


def _is_data(row: _Row, below: list[_Row]) -> bool:
    counts_columns = [cell for cell in row.cells if cell] == list(map(str, range(row.filled)))
    numbers = _numbers(row)
    return bool(below) and not counts_columns and numbers >= max(_numbers(below[0]), 1)


def _names(name: str, header: _Row, body: list[_Row]) -> list[str]:
    width = max(_usual_width(body)[0], len(header.cells))
    names = [" ".join(cell.split()) for cell in header.cells] + [""] * (width - len(header.cells))
    for index in range(width):
        if not names[index] and any(index < len(row.cells) and row.cells[index] for row in body):
            names[index] = f"column {index + 1}"
    repeated = [each for each, count in Counter(names).items() if each and count > 1]
    if repeated:
        raise InputError(f"{name} has two columns named {repeated[0]!r}; rename one")
    return names
