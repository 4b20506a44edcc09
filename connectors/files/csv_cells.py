"""Values as spreadsheets write them: 1.234,5 and 1,234.5, currency signs, TRUE."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stream.column import Column
from stream.errors import InputError

_SPACES = " '’\u00a0\u202f"
_SIGNS = "$€£¥%"
_OTHER_MARK = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[decimal]}{_SPACES}]\d{{3}})+"
    sign = f"[{_SIGNS}]?[ \u00a0]?"
    return rf"^[-+−]?{sign}-?(\d*|{grouped})([{decimal}]\d+)?([eE][-+]?\d+)?[ \x{{a0}}]?{sign}$"


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, pattern).fill_null(False)


class CellStyle:
    """Rewrites the numbers and booleans of one file in plain form, judging by its first rows."""

    def __init__(
        self, file: str, sample: dict[str, Column], separator: str, decimal: str | None
    ) -> None:
        self._file, self._sample, self._separator = file, sample, separator
        self._marks = {name: _possible_marks(column) for name, column in sample.items()}
        self._booleans = {name for name, column in sample.items() if _is_boolean(column)}
        votes = {marks for marks in self._marks.values() if len(marks) == 1}
        self._usual = decimal or (votes.pop() if len(votes) == 1 else None)

    def plain(self, name: str, column: Column) -> Column:
        if name in self._booleans:
            return Column(pc.ascii_lower(column.text))
        mark = self._marks.get(name, "")
        if len(mark) > 1:
            text = self._sample[name].text
            mark = self._usual or _settle(self._file, name, text, self._separator)
            self._marks[name] = mark
        if not mark or (mark == "." and not column.words.any()):
            return column
        text = column.text
        bare = pc.replace_substring_regex(text, f"[{_OTHER_MARK[mark]}{_SPACES}{_SIGNS}]", "")
        bare = pc.replace_substring(pc.replace_substring(bare, ",", "."), "−", "-")
        return Column.of(pc.if_else(_matches(text, _pattern(mark)), bare, text))


def _is_boolean(column: Column) -> bool:
    if not column.words.any():
        return False
    return bool(_matches(column.text, "(?i)^(true|false)$").true_count == column.present.sum())


def _possible_marks(column: Column) -> str:
    """The decimal marks with which the column reads as numbers."""
    if not column.words.any():
        # The usual case, settled without patterns: a point that cannot be separating thousands.
        for cell in filter(None, column[:20].strings()):
            if len(cell.partition(".")[2]) not in (0, 3):
                return "."
    return "".join(mark for mark in ".," if _is_numeric(column, mark))


def _is_numeric(column: Column, decimal: str) -> bool:
    cells = column[column.words | ~np.isnan(column.numbers)].text
    if not len(cells):
        return True
    # Three groups of digits are far more often an address or a telephone number.
    is_address = _matches(cells, r"^\d{1,3}(\.\d{3}){3}$|^\d{3}( \d{3}){2,}$").true_count
    fitting = _matches(cells, _pattern(decimal)).true_count
    rival = _matches(cells, _pattern(_OTHER_MARK[decimal])).true_count
    return bool(fitting >= max(0.9 * len(cells), rival) and is_address < len(cells) / 2)


def _settle(file: str, name: str, text: pa.Array, separator: str) -> str:
    """For a column that both marks can read, in a file whose other columns do not say."""
    with_comma = text.filter(_matches(text, ","))
    if not len(with_comma):
        has_points = _matches(text, r"\.").true_count
        return "," if separator == ";" and not has_points else "."
    raise InputError(
        f"{file}: {with_comma[0].as_py()!r} in {name} could have a decimal comma or a thousands "
        "separator; say which mark is decimal with --decimal or the key decimal"
    )
