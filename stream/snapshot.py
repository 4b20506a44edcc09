"""The stored form of state: a version, a checksum, and MessagePack with arrays."""

import struct
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import msgpack

from stream.batch import Batch
from stream.column import Column
from stream.errors import InputError

FORMAT_VERSION = 1
_MAGIC = b"oddwatch"
_HEADER = struct.Struct("<8sII")
_NUMPY, _ARROW, _COLUMN, _BATCH = range(1, 5)
_SCALARS = {type(None), bool, int, float, str, bytes, bytearray, memoryview}


def encode(state: Any) -> bytes:
    """Takes JSON-like values, bytes, NumPy and Arrow arrays, `Column` and `Batch`."""
    body = _pack(state)
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, zlib.crc32(body)) + body


def decode(stored: bytes) -> Any:
    if len(stored) < _HEADER.size or stored[: len(_MAGIC)] != _MAGIC:
        raise InputError("not an oddwatch snapshot, or cut short")
    _, version, checksum = _HEADER.unpack_from(stored)
    if version > FORMAT_VERSION:
        raise InputError(
            f"the snapshot has format {version} and this oddwatch reads up to {FORMAT_VERSION}; "
            "upgrade oddwatch"
        )
    body = memoryview(stored)[_HEADER.size :]
    if zlib.crc32(body) != checksum:
        raise InputError("the snapshot is damaged or cut short: its checksum does not match")
    return _unpack(body)


def _pack(value: Any) -> bytes:
    return msgpack.encode(_plain(value))


def _unpack(body: memoryview) -> Any:
    return msgpack.decode(body, ext_hook=_from_extension)


def _plain(value: Any) -> Any:
    """Walked here, because msgspec would flatten a dataclass such as `Batch` without asking."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return value if set(map(type, value)) <= _SCALARS else list(map(_plain, value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject and not value.dtype.names:
        raw = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return msgpack.Ext(_NUMPY, _pack([value.dtype.str, value.shape, raw.data]))
    if isinstance(value, pa.Array):
        table = pa.record_batch([value], ["values"])
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_batch(table)
        return msgpack.Ext(_ARROW, sink.getvalue().to_pybytes())
    if isinstance(value, Column):
        return msgpack.Ext(_COLUMN, _pack(value.values))
    if isinstance(value, Batch):
        return msgpack.Ext(_BATCH, _pack(vars(value)))
    raise TypeError(f"{type(value).__name__} is not plain data")


def _from_extension(code: int, body: memoryview) -> Any:
    if code == _NUMPY:
        dtype, shape, raw = msgpack.decode(body, type=tuple[str, list[int], bytearray])
        return np.frombuffer(raw, dtype).reshape(shape)
    if code == _ARROW:
        return pa.ipc.open_stream(bytes(body)).read_next_batch().column(0)
    return Column(_unpack(body)) if code == _COLUMN else Batch(**_unpack(body))
