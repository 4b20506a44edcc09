"""Conditions on events, written as data and never evaluated as code."""

import functools
import ipaddress
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import RootModel, model_validator

from detectors.arrays import Mask
from stream.batch import Batch
from stream.column import Column
from stream.errors import suggestion

MAX_DEPTH = 32
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def _mask(truth: pa.Array) -> Mask:
    return truth.fill_null(False).to_numpy(zero_copy_only=False)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _one_of(column: Column, wanted: Any) -> Mask:
    values = _listed(wanted)
    if any(isinstance(value, dict | list) for value in values):
        raise ValueError(f"{wanted!r} is not a value or a list of values")
    numbers = [value for value in values if type(value) in (int, float) and abs(value) <= 2**53]
    spelled = _mask(pc.is_in(column.text, value_set=Column.of(values).text))
    return spelled | np.isin(column.numbers, numbers) if numbers else spelled


def _in_networks(column: Column, ranges: Any) -> Mask:
    networks = [ipaddress.ip_network(each, strict=False) for each in _listed(ranges)]

    def inside(text: str) -> bool:
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return False
        return any(address in network for network in networks)

    distinct = column.text.dictionary_encode()
    verdicts = pa.array(map(inside, distinct.dictionary.to_pylist()), pa.bool_())
    return _mask(verdicts.take(distinct.indices))


def _comparison(sign: str) -> Callable[[Column, Any], Mask]:
    return lambda column, limit: _COMPARISONS[sign](column.numbers, float(limit))


_TESTS: dict[str, Callable[[Column, Any], Mask]] = {
    "==": _one_of,
    "in": _one_of,
    "!=": lambda column, wanted: ~_one_of(column, wanted),
    "matches": lambda column, pattern: _mask(pc.match_substring_regex(column.text, str(pattern))),
    "cidr": _in_networks,
    "exists": lambda column, wanted: column.present == bool(wanted),
    **{sign: _comparison(sign) for sign in _COMPARISONS},
}


def _holds(tree: Any, batch: Batch, fields: list[str], depth: int = 0) -> Mask:
    if not isinstance(tree, dict) or not tree:
        raise ValueError(f"{tree!r} is not a condition; write it like {{status: {{'>=': 500}}}}")
    if depth > MAX_DEPTH:
        raise ValueError(f"conditions nest deeper than {MAX_DEPTH}")
    masks = []
    for key, value in tree.items():
        if key in ("and", "or"):
            parts = [_holds(part, batch, fields, depth + 1) for part in _listed(value)]
            masks.append(functools.reduce(operator.and_ if key == "and" else operator.or_, parts))
        elif key == "not":
            masks.append(~_holds(value, batch, fields, depth + 1))
        else:
            fields.append(key)
            for test, operand in (value if isinstance(value, dict) else {"==": value}).items():
                if test not in _TESTS:
                    hint = suggestion(str(test), _TESTS) or f"; use one of {', '.join(_TESTS)}"
                    raise ValueError(f"unknown test {test!r}{hint}")
                masks.append(_TESTS[test](batch.column(key), operand))
    return functools.reduce(operator.and_, masks)


class Condition(RootModel[dict[str, Any]]):
    """Field tests, all of which must hold, combined with ``and``, ``or`` and ``not``.

    >>> errors = Condition({"status": {">=": 500}, "not": {"ip": {"cidr": "10.0.0.0/8"}}})
    >>> errors.holds(Batch.of({"status": [503, 503, 200], "ip": ["10.1.1.1", "::1", "::1"]}))
    array([False,  True, False])
    """

    def holds(self, batch: Batch) -> Mask:
        return _holds(self.root, batch, [])

    def fields(self) -> list[str]:
        found: list[str] = []
        _holds(self.root, Batch.of({}, time=[0]), found)
        return list(dict.fromkeys(found))

    @model_validator(mode="after")
    def _try_it(self) -> "Condition":
        try:
            self.fields()
        except TypeError as error:
            raise ValueError(f"a test has the wrong kind of value: {error}") from None
        return self
