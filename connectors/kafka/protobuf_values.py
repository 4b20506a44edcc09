"""Protobuf messages as plain values. The library's own conversion looks at each type anew."""

import base64
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
from google.protobuf import json_format

Convert = Callable[[Any], Any]


class Values:
    """Works out once for each type of message how its fields are read."""

    def __init__(self, pool: Any) -> None:
        self._pool = pool
        self._known: dict[str, Convert] = {"confluent.type.Decimal": _decimal}

    def of_message(self, kind: Any) -> Convert:
        if kind.full_name in self._known:
            return self._known[kind.full_name]
        if kind.file.package == "google.protobuf":  # Times, wrappers and the like.
            return partial(
                json_format.MessageToDict,
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
                descriptor_pool=self._pool,
            )
        always = [field.name for field in kind.fields if not field.has_presence]
        optional = [field.name for field in kind.fields if field.has_presence]
        converters: list[tuple[str, Convert]] = []

        def convert(message: Any) -> dict[str, Any]:
            names = [*always, *filter(message.HasField, optional)]
            values = {name: getattr(message, name) for name in names}
            for name, converter in converters:
                if name in values:
                    values[name] = converter(values[name])
            return values

        self._known[kind.full_name] = convert  # Before its fields, which may be of this type.
        converters += [(it.name, each) for it in kind.fields if (each := self._of_field(it))]
        return convert

    def _of_field(self, field: Any) -> Convert | None:
        """None if its value is plain already."""
        if field.message_type and field.message_type.GetOptions().map_entry:
            inner = self._of_item(field.message_type.fields_by_name["value"]) or _same
            return lambda pairs: {_spelled(key): inner(pairs[key]) for key in sorted(pairs)}
        item = self._of_item(field)
        return (lambda items: list(map(item or _same, items))) if field.is_repeated else item

    def _of_item(self, field: Any) -> Convert | None:
        if field.message_type:
            return self.of_message(field.message_type)
        if field.enum_type and field.enum_type.full_name == "google.protobuf.NullValue":
            return lambda _: None
        if field.enum_type:
            names = {each.number: each.name for each in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        if field.type == field.TYPE_FLOAT:  # So that 0.1 is not 0.10000000149.
            return lambda number: float(str(np.float32(number)))
        if field.type == field.TYPE_BYTES:
            return lambda raw: base64.b64encode(raw).decode()
        return None


def _same(value: Any) -> Any:
    return value


def _spelled(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _decimal(message: Any) -> Decimal:
    """Kafka Connect writes amounts as these, and a monitor needs them as numbers."""
    return Decimal(f"{int.from_bytes(message.value, signed=True)}e{-message.scale}")
