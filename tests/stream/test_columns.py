import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from stream import snapshot
from stream.batch import Batch
from stream.column import Column
from stream.conditions import Condition
from stream.errors import InputError

cells = st.none() | st.floats() | st.integers() | st.booleans() | st.text(max_size=6)
cells |= st.from_regex(r"\A[-+]?[0-9]{0,3}\.?[0-9]{0,2}(e-?[0-9]{0,3})?\Z")


def views(column):
    numbers = [None if math.isnan(number) else number for number in column.numbers]
    masks = (column.present, column.words, column.identifiers, column.keys)
    return list(zip(numbers, column.strings(), *(mask.tolist() for mask in masks), strict=True))


@given(st.lists(cells, min_size=1, max_size=8))
def test_a_cell_reads_the_same_whatever_its_neighbours(values):
    alone = [Column.of([value]) for value in values]
    expected = [views(column)[0] for column in alone]
    assert views(Column.of(values)) == views(Column.concat(alone)) == expected


def test_missing_values_numbers_in_strings_and_identifiers():
    column = Column.of([math.nan, math.inf, None, "", "NaN", "12.5", "007", 2**53 + 1, "abc"])
    assert np.isnan(column.numbers[:5]).all() and column.numbers[5] == 12.5
    assert column.words.tolist() == [False] * 8 + [True]
    assert [column.cell(row) for row in (5, 6, 7)] == [12.5, "007", "9007199254740993"]


def test_joined_entities_stay_apart():
    joined = Column.joined([Column.of(["a|b", "a"]), Column.of(["c", "b|c"])])
    assert len(set(joined.strings())) == 2


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ({"status": 500}, [0, 1, 0]),
        ({"status": ["404", 500]}, [0, 1, 1]),
        ({"status": {">=": 400, "<": 500}}, [0, 0, 1]),
        ({"path": {"matches": "^/api"}}, [1, 0, 0]),
        ({"path": {"exists": False}}, [0, 0, 1]),
        ({"ip": {"cidr": ["10.0.0.0/8", "::1/128"]}}, [1, 0, 1]),
        ({"or": [{"status": 200}, {"not": {"path": {"!=": "/x"}}}]}, [1, 1, 0]),
    ],
)
def test_conditions(condition, expected):
    events = Batch.of(
        {"status": [200, "500", 404], "path": ["/api", "/x", None], "ip": ["10.1.2.3", "?", "::1"]}
    )
    assert Condition(condition).holds(events).tolist() == list(map(bool, expected))


@pytest.mark.parametrize(
    "condition",
    [
        {},
        {"a": {"match": "x"}},
        {"a": {">": "x"}},
        {"a": {"cidr": "x"}},
        {"or": []},
        {"a": {"matches": "("}},
    ],
)
def test_a_meaningless_condition_is_refused(condition):
    with pytest.raises(ValueError, match="validation error"):
        Condition(condition)


plain = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.text() | st.binary()
trees = st.recursive(plain, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(
    trees, arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_side=0)), st.lists(cells)
)
def test_snapshots_give_back_what_they_took(tree, array, values):
    events = Batch.of({"field": values})
    back = snapshot.decode(snapshot.encode({"tree": tree, "array": array.T, "events": [1, events]}))
    assert back["tree"] == tree
    assert (back["array"].dtype, back["array"].tobytes()) == (array.dtype, array.T.tobytes())
    assert views(back["events"][1].column("field")) == views(events.column("field"))


@given(st.data())
def test_a_damaged_snapshot_is_refused(data):
    stored = snapshot.encode({"rows": np.arange(50.0)})
    at = data.draw(st.integers(0, len(stored) - 1))
    for damaged in (stored[:at], stored[:at] + bytes([stored[at] ^ 0x10]) + stored[at + 1 :]):
        with pytest.raises(InputError, match="snapshot"):
            snapshot.decode(damaged)


def test_a_snapshot_from_a_later_release_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(snapshot, "FORMAT_VERSION", snapshot.FORMAT_VERSION + 1)
        stored = snapshot.encode({})
    with pytest.raises(InputError, match="upgrade oddwatch"):
        snapshot.decode(stored)


def test_only_plain_data_is_stored():
    with pytest.raises(TypeError, match="not plain data"):
        snapshot.encode({"model": object()})
