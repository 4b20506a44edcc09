"""One field of a batch of events."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from detectors.arrays import Floats, Ints, Mask
from stream.cells import find_numerals, hash_cells, text_buffers
from stream.wording import plain_number

Rows = slice | Ints | Mask

# What programs write for "no value". In a text field they are ordinary words: NA is Namibia.
_PLACEHOLDERS = ["nan", "inf", "-inf", "+inf", "infinity", "-infinity", "+infinity"]
_PLACEHOLDERS += ["null", "none", "na", "n/a", "#n/a", "-", "?", ""]
_SLICED_VIEWS = ("present", "words", "numbers", "keys")


class Column:
    """Cells that are numbers, text or missing.

    `values` is a float64 array (NaN is missing) or an Arrow string array (null is missing); which
    one can differ from batch to batch. Every view is the same for the same cell either way, so
    read the views. A vector cell is the text of a JSON array.

    >>> column = Column.of([12.5, "7", "007", "KP", None])
    >>> column.numbers.tolist(), column.strings()
    ([12.5, 7.0, 7.0, nan, nan], ['12.5', '7', '007', 'KP', None])
    """

    def __init__(self, values: Floats | pa.Array) -> None:
        self.values: Any = values

    @classmethod
    def of(cls, cells: Any) -> "Column":
        """From Python values, or a NumPy or Arrow array of any type."""
        from stream.conversion import to_values

        return cls(to_values(cells))

    @classmethod
    def missing(cls, length: int) -> "Column":
        return cls(np.full(length, np.nan))

    @classmethod
    def concat(cls, columns: Sequence["Column"]) -> "Column":
        if all(column.holds_numbers for column in columns):
            return cls(np.concatenate([column.values for column in columns]))
        return cls(pa.concat_arrays([column.text for column in columns]))

    @classmethod
    def joined(cls, columns: Sequence["Column"]) -> "Column":
        """Several fields as one name, such as ``eu|db1``."""
        if len(columns) == 1:
            return columns[0]
        parts = (pc.replace_substring(column.text, "|", "\\|") for column in columns)
        return cls(pc.binary_join_element_wise(*parts, "|", null_handling="replace"))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> "Column":
        if self.holds_numbers:
            return Column(self.values[rows])
        if not isinstance(rows, slice):
            return Column(
                self.values.filter(rows) if rows.dtype == bool else self.values.take(rows)
            )
        part = Column(self.values[rows])
        # Text that has been parsed once is not parsed again for each slice.
        known = vars(self)
        vars(part).update({view: known[view][rows] for view in _SLICED_VIEWS if view in known})
        if "_numerals" in known:
            part._numerals = known["_numerals"][0][rows], known["_numerals"][1][rows]
        return part

    @property
    def holds_numbers(self) -> bool:
        return isinstance(self.values, np.ndarray)

    @cached_property
    def present(self) -> Mask:
        if self.holds_numbers:
            return ~np.isnan(self.values)
        if not self.values.null_count:
            return np.ones(len(self), bool)
        return self.values.is_valid().to_numpy(zero_copy_only=False)

    @cached_property
    def _numerals(self) -> tuple[Mask, Mask]:
        numeral, inexact = find_numerals(*text_buffers(self.values))
        return numeral & self.present, inexact & self.present

    @cached_property
    def numbers(self) -> Floats:
        """Finite, or NaN where the cell is missing or spells no number."""
        if self.holds_numbers:
            return self.values
        numeral = self._numerals[0]
        numbers = np.full(len(self), np.nan)
        if numeral.all():
            numbers[:] = self.values.cast(pa.float64()).to_numpy()
        elif numeral.any():
            numbers[numeral] = self.values.filter(numeral).cast(pa.float64()).to_numpy()
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    @cached_property
    def words(self) -> Mask:
        """Cells that a numeric field cannot take: text other than a placeholder such as NaN."""
        if self.holds_numbers:
            return np.zeros(len(self), bool)
        words = self.present & ~self._numerals[0]
        if words.any():
            folded = pc.ascii_lower(self.values.filter(words))
            placeholder = pc.is_in(folded, value_set=pa.array(_PLACEHOLDERS))
            words[words] = ~placeholder.to_numpy(zero_copy_only=False)
        return words

    @property
    def identifiers(self) -> Mask:
        """Digits that only text keeps exactly: leading zeros, or an integer above 2^53."""
        return np.zeros(len(self), bool) if self.holds_numbers else self._numerals[1]

    @cached_property
    def text(self) -> pa.Array:
        """An Arrow string array, null where missing."""
        if not self.holds_numbers:
            return self.values
        whole = (np.abs(self.values) <= 2**53) & (self.values == np.trunc(self.values))
        integers = np.where(whole, self.values, 0).astype(np.int64)
        text = pa.array(integers, mask=~whole).cast(pa.string())
        if (whole == self.present).all():
            return text
        return pc.coalesce(text, pa.array(self.values, mask=~self.present).cast(pa.string()))

    @cached_property
    def keys(self) -> NDArray[np.uint64]:
        """A 64-bit hash of each cell's text; 0 where missing."""
        return hash_cells(*text_buffers(self.text)) * self.present

    def strings(self) -> list[str | None]:
        return self.text.to_pylist()

    def string(self, row: int) -> str | None:
        return self[row : row + 1].strings()[0]

    def cell(self, row: int) -> Any:
        """One value for an alert: a number where that keeps its spelling, otherwise text."""
        one = self[row : row + 1]
        if Column(one.numbers).strings() == one.strings():
            return plain_number(one.numbers[0])
        return one.strings()[0]
