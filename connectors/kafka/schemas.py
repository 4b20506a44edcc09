"""Parsers for Avro, Protobuf and JSON Schema payloads. Each gives plain values."""

import functools
import importlib.util
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from kafka.record.util import decode_varint

from connectors.kafka.registry import Parse, RegistryAway, Schema
from stream.errors import InputError

_LIBRARIES = {"avro": "fastavro", "protobuf": "grpc_tools"}
_MAIN_FILE = "oddwatch-schema.proto"


def require(format_name: str) -> None:
    if format_name in _LIBRARIES and not importlib.util.find_spec(_LIBRARIES[format_name]):
        raise InputError(f"reading {format_name} needs: pip install 'oddwatch[{format_name}]'")


def parser_for(kind: str, schema: Schema) -> Parse:
    try:
        require(kind.lower())
    except InputError as error:
        raise RegistryAway(str(error)) from None
    return {"AVRO": _avro, "PROTOBUF": _protobuf, "JSON": lambda _: json.loads}[kind](schema)


def _avro(schema: Schema) -> Parse:
    import fastavro
    from fastavro import _read_py

    named: dict[str, Any] = {}
    for text in schema.references.values():
        fastavro.parse_schema(json.loads(text), named)
    parsed = fastavro.parse_schema(json.loads(schema.text), named)
    _, is_recursive = _survey(parsed, named, ())
    # The compiled reader has no limit on depth, so a deep message would crash the process.
    read: Any = _read_py.schemaless_reader if is_recursive else fastavro.schemaless_reader
    return lambda payload: read(io.BytesIO(payload), parsed)


def _survey(schema: Any, named: dict[str, Any], inside: tuple[str, ...]) -> tuple[bool, bool]:
    """Whether a value of this type can take no bytes, and whether the type contains itself."""
    if isinstance(schema, str):
        if schema in inside:
            return False, True
        return (
            _survey(named[schema], named, inside) if schema in named else (schema == "null", False)
        )
    if isinstance(schema, list):
        return False, any(_survey(each, named, inside)[1] for each in schema)
    kind = schema["type"]
    if kind in ("record", "error"):
        parts = [
            _survey(each["type"], named, (*inside, schema["name"])) for each in schema["fields"]
        ]
        return all(empty for empty, _ in parts), any(recursive for _, recursive in parts)
    if kind in ("array", "map"):
        is_empty, is_recursive = _survey(schema.get("items") or schema["values"], named, inside)
        if is_empty and kind == "array":
            raise ValueError("it has an array of empty items, which a few bytes could make endless")
        return False, is_recursive
    return kind == "null" or schema.get("size") == 0, False


def _protobuf(schema: Schema) -> Parse:
    from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

    files = descriptor_pb2.FileDescriptorSet.FromString(_compile(schema)).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)

    @functools.cache
    def message_class(path: tuple[int, ...]) -> Any:
        choices, names = files[-1].message_type, [files[-1].package]
        for index in path:
            names.append(choices[index].name)
            choices = choices[index].nested_type
        full_name = ".".join(filter(None, names))
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(full_name))

    def parse(payload: bytes) -> Any:
        path, start = _message_path(payload)
        return json_format.MessageToDict(
            message_class(path).FromString(payload[start:]),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        )

    return parse


def _message_path(payload: bytes) -> tuple[tuple[int, ...], int]:
    """Which message of the file this is, by index at each level. No index means the first."""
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
        for file, text in {**schema.references, _MAIN_FILE: schema.text}.items():
            path = (folder / file).resolve()
            if not path.is_relative_to(folder):
                raise ValueError(f"it imports {file!r}, which is not a relative path")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        protoc = [sys.executable, "-P", "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
        done = subprocess.run(
            [*protoc, "-oschema.bin", _MAIN_FILE], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            raise ValueError(f"it does not compile: {done.stderr[:300]}")
        return (folder / "schema.bin").read_bytes()
