"""Picks the parser of a registry's schema. Each parser gives plain values."""

import importlib
import importlib.util
import json

from connectors.kafka.registry import Parse, RegistryAway, Schema
from stream.errors import InputError

_LIBRARIES = {"avro": "fastavro", "protobuf": "grpc_tools"}


def require(format_name: str) -> None:
    if format_name in _LIBRARIES and not importlib.util.find_spec(_LIBRARIES[format_name]):
        raise InputError(f"reading {format_name} needs: pip install 'oddwatch[{format_name}]'")


def parser_for(kind: str, schema: Schema) -> Parse:
    name = kind.lower()
    if name == "json":
        return json.loads
    if name not in _LIBRARIES:
        raise ValueError(f"its type {kind!r} is unknown")
    try:
        require(name)
    except InputError as error:
        raise RegistryAway(str(error)) from None
    return importlib.import_module(f"connectors.kafka.{name}").parser(schema)
