"""Kernels over the bytes of a text column."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from detectors.arrays import Ints, Mask, kernel

Bytes = NDArray[np.uint8]
_ZERO, _NINE, _POINT, _PLUS, _MINUS, _LOWER_E = b"09.+-e"
_EXACT_DIGITS = np.frombuffer(str(2**53).encode(), np.uint8)


def text_buffers(text: pa.Array) -> tuple[Ints, Bytes]:
    """Cell i is ``data[offsets[i]:offsets[i + 1]]``. Neither array is copied."""
    _, offsets, data = text.buffers()
    views = (
        np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4),
        np.frombuffer(data or b"", np.uint8),
    )
    for view in views:
        view.flags.writeable = False  # One array type, so that each kernel compiles once.
    return views


@kernel
def hash_cells(offsets: Ints, data: Bytes) -> NDArray[np.uint64]:
    """FNV-1a with a final mix. Never 0, and the same in every release: snapshots hold these."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for cell in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for at in range(offsets[cell], offsets[cell + 1]):
            value = (value ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
        value = (value ^ (value >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
        hashes[cell] = max(value ^ (value >> np.uint64(32)), np.uint64(1))
    return hashes


@kernel
def _skip_digits(data: Bytes, at: int, end: int) -> int:
    while at < end and _ZERO <= data[at] <= _NINE:
        at += 1
    return at


@kernel
def _skip_sign(data: Bytes, at: int, end: int) -> int:
    return at + 1 if at < end and (data[at] == _PLUS or data[at] == _MINUS) else at


@kernel
def _fits_a_float(data: Bytes, start: int, end: int) -> bool:
    if end - start != len(_EXACT_DIGITS):
        return end - start < len(_EXACT_DIGITS)
    for at in range(end - start):
        if data[start + at] != _EXACT_DIGITS[at]:
            return data[start + at] < _EXACT_DIGITS[at]
    return True


@kernel
def find_numerals(offsets: Ints, data: Bytes) -> tuple[Mask, Mask]:
    """Which cells spell a decimal number, and which of those a float would not give back."""
    numeral = np.zeros(len(offsets) - 1, np.bool_)
    inexact = np.zeros(len(offsets) - 1, np.bool_)
    for cell in range(len(numeral)):
        end = offsets[cell + 1] + 0
        start = _skip_sign(data, offsets[cell] + 0, end)
        whole = at = _skip_digits(data, start, end)
        digits = whole - start
        if at < end and data[at] == _POINT:
            at = _skip_digits(data, at + 1, end)
            digits = at - start - 1
        if at < end and data[at] | 32 == _LOWER_E:
            power = _skip_sign(data, at + 1, end)
            at = _skip_digits(data, power, end)
            digits = digits if at > power else 0
        numeral[cell] = digits > 0 and at == end
        if numeral[cell] and whole == end:
            padded = digits > 1 and data[start] == _ZERO
            inexact[cell] = padded or not _fits_a_float(data, start, whole)
    return numeral, inexact
