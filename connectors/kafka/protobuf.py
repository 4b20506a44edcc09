"""Protobuf payloads, read with the schema that wrote them."""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.type import date_pb2
from kafka.record.util import decode_varint

from connectors.kafka.protobuf_values import Values
from connectors.kafka.registry import Parse, Schema

_MAIN_FILE = "oddwatch-schema.proto"
_GOOGLE_TYPES = Path(date_pb2.__file__).parent
_ANNOTATED = {"File": "file", "Message": "message", "Field": "field", "Enum": "enum"}
_ANNOTATED["EnumValue"] = "enum_value"
_BUILT_IN = {
    "confluent/type/decimal.proto": 'syntax = "proto3"; package confluent.type;'
    "message Decimal {bytes value = 1; uint32 precision = 2; int32 scale = 3;}",
    "confluent/meta.proto": 'syntax = "proto3"; package confluent;'
    'import "google/protobuf/descriptor.proto";'
    "message Meta {string doc = 1; map<string, string> params = 2; repeated string tags = 3;}"
    + "".join(
        f"extend google.protobuf.{kind}Options {{Meta {name}_meta = 1088;}}"
        for kind, name in _ANNOTATED.items()
    ),
}
"""A registry lets schemas import these, and Google's types, without listing them."""


def parser(schema: Schema) -> Parse:
    files = descriptor_pb2.FileDescriptorSet.FromString(_compile(schema)).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    values = Values(pool)

    @functools.cache
    def reader(path: tuple[int, ...]) -> Parse:
        choices, names = files[-1].message_type, [files[-1].package]
        for index in path:
            names.append(choices[index].name)
            choices = choices[index].nested_type
        kind = pool.FindMessageTypeByName(".".join(filter(None, names)))
        decode, convert = message_factory.GetMessageClass(kind).FromString, values.of_message(kind)
        return lambda body: convert(decode(body))

    def parse(payload: bytes) -> Any:
        path, start = _message_path(payload)
        return reader(path)(payload[start:])

    return parse


def _message_path(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of the file this is, by index at each level. No index means the first."""
    if payload[:1] == b"\0":
        return (0,), 1
    block = bytearray(payload[:256])
    count, at = decode_varint(block, 0)
    path = []
    for _ in range(count):
        index, at = decode_varint(block, at)
        path.append(index)
    if count < 0 or min(path, default=0) < 0:
        raise ValueError("its message index is negative")
    return tuple(path or [0]), at


def _compile(schema: Schema) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        for file, text in {**_BUILT_IN, **schema.references, _MAIN_FILE: schema.text}.items():
            path = (folder / file).resolve()
            if not path.is_relative_to(folder):
                raise ValueError(f"it imports {file!r}, which is not a relative path")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        protoc = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--include_imports"]
        paths = ["-I.", f"-Igoogle/type={_GOOGLE_TYPES}", "-oschema.bin", _MAIN_FILE]
        done = subprocess.run([*protoc, *paths], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise ValueError(f"it does not compile: {done.stderr[:300]}")
        return (folder / "schema.bin").read_bytes()
