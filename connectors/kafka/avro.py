"""Avro payloads, read with the schema that wrote them."""

import io
import json
from typing import Any

import fastavro
from fastavro import _read_py

from connectors.kafka.registry import Parse, Schema


def parser(schema: Schema) -> Parse:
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
