"""Turns values of any type into the two forms that a `Column` holds."""

import math
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detectors.arrays import Floats

_EXACT = 2**53
_PACKED_FLOAT = np.dtype([("tag", "u1"), ("value", ">f8")])


def to_values(cells: Any) -> Floats | pa.Array:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if isinstance(cells, pa.Array):
        return _from_arrow(cells)
    if isinstance(cells, np.ndarray) and cells.dtype != object and cells.ndim == 1:
        return _from_arrow(pa.array(cells))
    if not isinstance(cells, list):
        cells = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    if (floats := _all_floats(cells)) is not None:
        return _finite(floats)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {float}:
        return _finite(np.array(cells, np.float64))
    if kinds == {str}:
        return _from_arrow(pa.array(cells, pa.string()))
    if kinds <= {int, float}:
        try:
            return _from_arrow(pa.array(cells))
        except (OverflowError, pa.ArrowInvalid):
            pass  # An integer too large for a float: text keeps it exactly.
    return _spelled(cells)


def _all_floats(cells: list[Any]) -> Floats | None:
    """MessagePack writes a float as a tag and eight bytes: it checks and copies a list in one
    pass, ten times as fast as NumPy does."""
    if not cells or type(cells[0]) is not float or type(cells[-1]) is not float:
        return None
    try:
        packed = msgspec.msgpack.encode(cells)
    except (TypeError, OverflowError):
        return None
    header = len(packed) - len(cells) * _PACKED_FLOAT.itemsize
    if header != (1 if len(cells) < 16 else 3 if len(cells) < 2**16 else 5):
        return None
    items = np.frombuffer(packed, _PACKED_FLOAT, offset=header)
    return items["value"].astype(np.float64) if (items["tag"] == 0xCB).all() else None


def _finite(numbers: Floats) -> Floats:
    infinite = np.isinf(numbers)
    return np.where(infinite, np.nan, numbers) if infinite.any() else numbers


def _from_arrow(array: pa.Array) -> Floats | pa.Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _from_arrow(array.dictionary_decode())
    if pa.types.is_integer(kind):
        low, high = pc.min_max(array).as_py().values()
        if low is not None and max(-low, high) > _EXACT:
            return array.cast(pa.string())
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind):
        return _finite(array.cast(pa.float64()).to_numpy(zero_copy_only=False))
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return _spelled(array.to_pylist())
    text = array.cast(pa.string())
    lengths = pc.binary_length(text)
    return pc.if_else(pc.equal(lengths, 0), None, text) if pc.min(lengths).as_py() == 0 else text


def _spelled(cells: list[Any]) -> pa.Array:
    """Mixed cells as text, with numbers spelled as a column of numbers would spell them."""
    fractions = [cell if _is_fraction(cell) else None for cell in cells]
    others = [None if _is_fraction(cell) else _spell(cell) for cell in cells]
    spelled = pa.array(fractions, pa.float64()).cast(pa.string())
    return pc.coalesce(pa.array(others, pa.string()), spelled)


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, float) and math.isfinite(cell) and (cell % 1 != 0 or abs(cell) > _EXACT)


def _spell(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell or None
    if isinstance(cell, float):
        return str(int(cell)) if math.isfinite(cell) else None
    plain = msgspec.to_builtins(cell, enc_hook=lambda value: value.tolist())
    return plain if isinstance(plain, str) else msgspec.json.encode(plain).decode()
