"""Masks what changes from one log line to the next: ids, numbers, addresses and timestamps."""

import numpy as np
import pyarrow as pa

from detectors.arrays import Ints, kernel
from stream.cells import Bytes, text_buffers
from stream.column import Column

_MASK, _COLON, _AT, _POINT, _SPACE = b"#:@. "
_DIGIT, _LOWER, _UPPER, _HEX, _JOINER, _GLUE = (1 << bit for bit in range(6))
_WORD = _DIGIT | _LOWER | _UPPER | _JOINER
_SHORTEST_HEX = 6


def _byte_classes() -> Ints:
    letters = bytes(range(ord("a"), ord("z") + 1))
    classes = np.zeros(256, np.int64)
    for members, bit in (
        (b"0123456789", _DIGIT),
        (letters, _LOWER),
        (letters.upper(), _UPPER),
        (b"0123456789abcdefABCDEF", _HEX),
        (b"-_+", _JOINER),
        (b" \t.,:/-@", _GLUE),
    ):
        classes[list(members)] |= bit
    return classes


def _codes(words: str) -> Ints:
    return np.array([int.from_bytes(word.encode()[-8:]) for word in words.split()])


_CLASSES = _byte_classes()
_DATE_WORDS = _codes(
    "Jan Feb Mar Apr May Jun Jul Aug Sep Sept Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun "
    "January February March April June July August September October November December "
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
)
_TIME_WORDS = _codes("AM PM am pm UTC GMT CET CEST BST EST EDT CST CDT MST MDT PST PDT")


@kernel
def _run_end(data: Bytes, at: int, end: int, bits: int) -> int:
    while at < end and _CLASSES[data[at]] & bits:
        at += 1
    return at


@kernel
def _is_among(data: Bytes, start: int, stop: int, codes: Ints) -> bool:
    if stop - start > 9:
        return False
    code = 0
    for at in range(start, stop):
        code = code << 8 | data[at]
    return code in codes


@kernel
def _is_id(data: Bytes, start: int, stop: int) -> bool:
    """A word with a digit, with a long hexadecimal part, or with letters whose case is random."""
    previous, capitals, humps, hexadecimal = _JOINER, 0, 0, 0
    for at in range(start, stop):
        bits = _CLASSES[data[at]]
        if bits & _DIGIT or (bits & _JOINER and hexadecimal >= _SHORTEST_HEX):
            return True
        goes_on = hexadecimal > 0 or previous & _JOINER > 0
        hexadecimal = hexadecimal + 1 if bits & _HEX and goes_on else 0
        capitals += bits & _UPPER > 0
        humps += bits & _UPPER > 0 and previous & _LOWER > 0
        previous = bits
    length = stop - start
    is_random = length >= 8 and humps >= 2 and 10 * capitals >= 3 * length
    return hexadecimal >= _SHORTEST_HEX or is_random


@kernel
def _starts_date(data: Bytes, start: int, end: int) -> bool:
    """As in ``Nov 9`` and ``Mon, Nov 9``."""
    for _ in range(2):
        stop = _run_end(data, start, end, _LOWER | _UPPER)
        if not _is_among(data, start, stop, _DATE_WORDS):
            return False
        start = _run_end(data, stop, min(end, stop + 3), _GLUE)
        if start < end and _CLASSES[data[start]] & _DIGIT:
            return True
    return False


@kernel
def _is_address_group(data: Bytes, start: int, stop: int, end: int, after_mask: bool) -> bool:
    """A group of a MAC or IPv6 address, which may have letters only."""
    if stop - start > 4 or _run_end(data, start, stop, _HEX) < stop:
        return False
    if after_mask and data[start - 1] == _COLON:
        return True
    if stop == end or data[stop] != _COLON:
        return False
    following = _run_end(data, stop + 1, end, _HEX)
    return 2 <= following - stop <= 5 and following < end and data[following] == _COLON


@kernel
def _mail_end(data: Bytes, at: int, end: int) -> int:
    """Where the e-mail address that starts here ends, or `at` if there is none."""
    stop, limit, in_domain, dotted = at, min(end, at + 128), False, False
    while True:
        word_end = _run_end(data, stop, limit, _WORD)
        if word_end == stop:
            return stop - 1 if dotted and data[stop - 1] == _POINT else at
        dotted |= in_domain and data[stop - 1] == _POINT
        mark = data[word_end] if word_end < limit else _SPACE
        if mark != _POINT and (mark != _AT or in_domain):
            return word_end if dotted else at
        in_domain |= mark == _AT
        stop = word_end + 1


@kernel
def _label_end(data: Bytes, start: int, stop: int) -> int:
    """Past the plain words that lead an id, such as ``order-`` in ``order-1234``."""
    while True:
        at = _run_end(data, start, stop, _LOWER)
        is_plain = at - start >= 3 and _run_end(data, start, at, _HEX) < at
        if not is_plain or at == stop or not _CLASSES[data[at]] & _JOINER:
            return start
        start = at + 1


@kernel
def _mask_cells(offsets: Ints, data: Bytes) -> tuple[Ints, Bytes]:
    masked = np.empty(offsets[-1] - offsets[0], np.uint8)
    ends = np.zeros(len(offsets), np.int32)
    size = 0
    for cell in range(len(offsets) - 1):
        at, end = offsets[cell] + 0, offsets[cell + 1] + 0
        open_mask = -1  # Where the last mask ends, while only punctuation has followed it.
        while at < end:
            stop = _run_end(data, at, end, _WORD)
            kept = stop = max(stop, at + 1)
            bits = _CLASSES[data[at]]
            if bits & _WORD:
                mail_end = _mail_end(data, at, end) if stop < end and data[stop] != _SPACE else at
                if mail_end > at:
                    kept, stop = at, mail_end
                elif _is_id(data, at, stop):
                    kept = _label_end(data, at, stop)
                elif (
                    _is_address_group(data, at, stop, end, open_mask >= 0)
                    or (bits & _UPPER > 0 and _starts_date(data, at, end))
                    or (open_mask >= 0 and _is_among(data, at, stop, _TIME_WORDS))
                ):
                    kept = at
            for source in range(at, kept):
                masked[size] = data[source]
                size += 1
                if not _CLASSES[data[source]] & _GLUE:
                    open_mask = -1
            if kept < stop:
                if open_mask < 0:
                    masked[size] = _MASK
                    open_mask = size + 1
                size = open_mask
            at = stop
        ends[cell + 1] = size
    return ends, masked[:size]


def template_of(column: Column) -> Column:
    """Each cell with ``#`` for every run of values that vary. Missing cells stay missing.

    >>> lines = ["Nov 9 12:01:43 dhcpd: offer 10.0.4.2 to FF:11:43:e3:BA:FF, order-17 (3 ms)", None]
    >>> template_of(Column.of(lines)).strings()
    ['# dhcpd: offer # to #, order-# (# ms)', None]
    """
    offsets, data = _mask_cells(*text_buffers(column.text))
    present = pa.py_buffer(np.packbits(column.present, bitorder="little"))
    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    return Column(pa.StringArray.from_buffers(len(column), *buffers, present))
