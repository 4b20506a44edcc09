"""Kafka's record batches (message format 2) as arrays, with no Python work per record.

kafka-python builds an object for each record, which costs more than scoring it.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from crc32c import crc32c
from kafka.codec import snappy_decode

from detectors.arrays import Ints, Mask, kernel
from stream.cells import Bytes

MAX_UNPACKED_BYTES = 256 * 2**20
"""Of one batch. A megabyte can unpack into gigabytes."""
_BYTES_PER_TAKE = 32 * 2**20
_PREFIX = struct.Struct(">qi")
_HEADER = struct.Struct(">qiibIhiqqqhii")
_CHECKED_FROM = 21
_CODEC, _APPEND_TIME, _TRANSACTIONAL, _CONTROL = 0x07, 0x08, 0x10, 0x20
_SNAPPY, _STREAMED = 2, {1: "gzip", 3: "lz4", 4: "zstd"}
_OFFSET, _TIMESTAMP, _KEY, _KEY_SIZE, _VALUE, _VALUE_SIZE, _HEADERS, _END = range(8)


@kernel
def _varint(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The number, and where the next thing starts: past `end` if it is cut short."""
    value = shift = 0
    while at < end and shift < 64:
        byte = int(np.int64(data[at]))
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return (value >> 1) ^ -(value & 1), at
        shift += 7
    return 0, end + 1


@kernel
def _locate(data: Bytes, batches: Ints, table: Ints) -> int:
    """Fills a row of `table` for each sound record, and returns how many there are."""
    row = start = 0
    for size, count, base_offset, base_time, time_scale in batches:
        at, stop = start, start + size
        for _ in range(count):
            length, at = _varint(data, at, stop)
            if length < 0 or length > stop - at:
                break
            end = at + length
            time_delta, at = _varint(data, at + 1, end)
            offset_delta, at = _varint(data, at, end)
            key_size, key = _varint(data, at, end)
            value_size, value = _varint(data, key + min(max(key_size, 0), length), end)
            headers = value + min(max(value_size, 0), length)
            if headers <= end:
                table[row, _OFFSET] = base_offset + offset_delta
                table[row, _TIMESTAMP] = base_time + time_delta * time_scale
                table[row, _KEY], table[row, _KEY_SIZE] = key, key_size
                table[row, _VALUE], table[row, _VALUE_SIZE] = value, value_size
                table[row, _HEADERS], table[row, _END] = headers, end
                row += 1
            at = end
        start = stop
    return row


@kernel
def _find_header(data: Bytes, table: Ints, name: Bytes) -> tuple[Ints, Ints]:
    starts, sizes = table[:, _HEADERS].copy(), np.zeros(len(table), np.int64)
    for row in range(len(table)):
        end = table[row, _END]
        count, at = _varint(data, starts[row], end)
        for _ in range(count):
            key_size, key = _varint(data, at, end)
            size, value = _varint(data, key + min(max(key_size, 0), end), end)
            at = value + min(max(size, 0), end)
            if at > end:
                break
            if key_size == len(name) and (data[key : key + key_size] == name).all():
                starts[row], sizes[row] = value, size
    return starts, sizes


@dataclass(frozen=True)
class Messages:
    """Committed records of one partition. `unreadable` has the offset, cause and bytes of each
    batch that could not be opened."""

    data: bytes
    table: Ints
    next_offset: int
    unreadable: list[tuple[int, str, bytes]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Mask | slice) -> "Messages":
        return Messages(self.data, self.table[rows], self.next_offset)

    @property
    def offsets(self) -> Ints:
        return self.table[:, _OFFSET].copy()

    @property
    def times(self) -> Ints:
        """Kafka's timestamps, in microseconds."""
        return np.clip(self.table[:, _TIMESTAMP], 0, 2**47) * 1000

    @property
    def sizes(self) -> Ints:
        """Of the values; -1 for a tombstone."""
        return self.table[:, _VALUE_SIZE]

    def values(self) -> list[bytes]:
        """A tombstone's is empty."""
        return self._slices(self.table[:, _VALUE], self.sizes)

    def keys(self) -> list[bytes]:
        return self._slices(self.table[:, _KEY], self.table[:, _KEY_SIZE])

    def header(self, name: str) -> list[bytes]:
        """The last of that name in each message; empty where there is none."""
        data, wanted = (np.frombuffer(each, np.uint8) for each in (self.data, name.encode()))
        return self._slices(*_find_header(data, np.ascontiguousarray(self.table), wanted))

    def _slices(self, starts: Ints, sizes: Ints) -> list[bytes]:
        """Arrow cuts them out: every other cell of this array is the gap between two."""
        edges = np.zeros(2 * len(self) + 1, np.int64)
        edges[:-1:2], edges[1::2] = starts, starts + np.maximum(sizes, 0)
        edges[-1] = len(self.data)
        wanted = pa.py_buffer(b"\x55" * (len(self) // 4 + 1))
        buffers = [wanted, pa.py_buffer(edges), pa.py_buffer(self.data)]
        cells = pa.Array.from_buffers(pa.large_binary(), 2 * len(self), buffers)
        return cells.to_numpy(zero_copy_only=False)[::2].tolist()


class Fetched:
    """What one fetch brought of a partition, to be taken in parts.

    `aborted` has the first offset and the producer of each aborted transaction in it.
    """

    def __init__(self, data: bytes, offset: int, aborted: Iterable[tuple[int, int]] = ()) -> None:
        self.offset = offset
        self._data = memoryview(data)
        self._at = 0
        self._aborted = sorted(aborted, reverse=True)
        self._aborting: set[int] = set()

    def __bool__(self) -> bool:
        """Whether a whole batch is left. A fetch may end in the middle of one."""
        left = len(self._data) - self._at - _PREFIX.size
        return left > 0 and 0 < _PREFIX.unpack_from(self._data, self._at)[1] <= left

    def take(self, wanted: int = 50_000) -> Messages:
        """Whole batches, until there are `wanted` records."""
        first, records, size = self.offset, 0, 0
        bodies, batches, unreadable = [], [], []
        while records < wanted and size < _BYTES_PER_TAKE and self:
            base, length = _PREFIX.unpack_from(self._data, self._at)
            batch = self._data[self._at : self._at + _PREFIX.size + length]
            self._at += len(batch)
            self.offset = max(self.offset, base + 1)
            try:
                opened = self._open(batch)
            except Exception as error:  # Each codec has errors of its own.
                unreadable.append((base, f"unreadable record batch: {error}", bytes(batch)))
                continue
            if opened:
                body, facts = opened
                bodies.append(body)
                batches.append(facts)
                records += facts[1]
                size += facts[0]
        data, table = b"".join(bodies), np.empty((records, 8), np.int64)
        if records:
            table = table[: _locate(np.frombuffer(data, np.uint8), np.array(batches), table)]
            table = table[np.searchsorted(table[:, _OFFSET], first) :]
        return Messages(data, table, self.offset, unreadable)

    def _open(self, batch: memoryview) -> tuple[bytes | memoryview, tuple[int, ...]] | None:
        if len(batch) < _HEADER.size or batch[16] != 2:
            raise ValueError("its format is from before Kafka 0.11")
        base, _, _, _, checksum, flags, last, first_time, last_time, producer, _, _, count = (
            _HEADER.unpack_from(batch)
        )
        if crc32c(batch[_CHECKED_FROM:]) != checksum:
            raise ValueError("its checksum does not match")
        self.offset = max(self.offset, base + last + 1)
        if flags & _TRANSACTIONAL:
            while self._aborted and self._aborted[-1][0] <= base + last:
                self._aborting.add(self._aborted.pop()[1])
            if flags & _CONTROL:
                self._aborting.discard(producer)
            elif producer in self._aborting:
                return None
        if flags & _CONTROL:
            return None
        body = _unpacked(batch[_HEADER.size :], flags & _CODEC)
        times = (last_time, 0) if flags & _APPEND_TIME else (first_time, 1)
        return body, (len(body), min(max(count, 0), len(body)), base, *times)


def _unpacked(body: memoryview, codec: int) -> bytes | memoryview:
    if not codec:
        return body
    if codec == _SNAPPY:  # It cannot pack tighter than about 20 to 1.
        return snappy_decode(bytes(body))
    stream, parts = pa.CompressedInputStream(pa.py_buffer(body), _STREAMED[codec]), []
    while part := stream.read(2**17):
        parts.append(part)
        if len(parts) * 2**17 > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
    return b"".join(parts)
