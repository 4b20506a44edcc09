"""Text in a table of floats: a word is its hash, in a band of magnitudes that no measure uses."""

import hashlib
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from detectors.arrays import Floats, Mask

_FIRST_WORD = 2.0**1000
_EXPONENT = np.float64(_FIRST_WORD).view(np.uint64)


def as_words(hashes: NDArray[np.uint64]) -> Floats:
    return (hashes >> np.uint64(12) | _EXPONENT).view(np.float64)


def is_word(cells: Floats) -> Mask:
    return (cells >= _FIRST_WORD) & (cells < 2 * _FIRST_WORD)


def as_table(table: Any) -> Floats:
    """From an array, lists or a data frame, whose cells are numbers, text or missing."""
    if hasattr(table, "columns") and hasattr(table, "iloc"):
        columns = [table.iloc[:, at].to_numpy() for at in range(table.shape[1])]
        return np.column_stack(
            [_as_floats(each) for each in columns] or [np.empty((len(table), 0))]
        )
    cells = np.asarray(table, None if hasattr(table, "__array__") else object)
    if cells.ndim != 2:
        raise ValueError(f"expected a table of rows and features, got shape {cells.shape}")
    return np.ascontiguousarray(_as_floats(cells))


def _as_floats(cells: NDArray[Any]) -> Floats:
    if cells.dtype.kind in "biuf":
        return cells.astype(np.float64, copy=False)
    known: dict[str, float] = {}
    return np.array([_cell(each, known) for each in cells.ravel().tolist()]).reshape(cells.shape)


def _cell(cell: Any, known: dict[str, float]) -> float:
    if isinstance(cell, Real | np.bool_):
        return float(cell)
    text = "" if cell is None else str(cell)
    if text not in known:
        try:
            known[text] = np.nan if text in ("", "<NA>", "NaT") else float(text)
        except ValueError:
            digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
            known[text] = float(as_words(np.frombuffer(digest, np.uint64))[0])
    return known[text]
