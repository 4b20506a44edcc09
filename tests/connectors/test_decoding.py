import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from connectors.decoding.json_events import MAX_DEPTH, MAX_MESSAGE_BYTES, JsonDecoder
from connectors.decoding.times import UNREADABLE, TimeField
from stream.column import Column

SOURCE = {"topic": "t", "partition": 2}
INSTANT = 1_798_884_903_000_000  # 2027-01-02T10:15:03Z


def decode(messages, fields=("x",), time=None):
    rows = np.arange(len(messages))
    return JsonDecoder(fields, time).decode(messages, SOURCE, 100 + rows, rows)


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b'{"x": 1', "broken JSON"),
        (b"[1, 2]", "got an array"),
        (b"null", "got a single value"),
        (b"", "broken JSON"),
        (b'{"x": "\xff"}', "UTF-8"),
        (b'{"x": "\\ud800"}', "UTF-8"),
        (b'{"x": ' + b"[" * MAX_DEPTH + b"]" * MAX_DEPTH + b"}", "nests deeper"),
        (b"[" * 5_000_000, "nests deeper"),
        (b'{"x": "' + b"a" * MAX_MESSAGE_BYTES + b'"}', "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_a_dead_letter_and_its_neighbours_are_read(message, reason):
    events, (letter,) = decode([b'{"x": 1}', message, b'{"x": 3}'])
    assert (events.column("x").numbers.tolist(), events.time.tolist()) == ([1, 3], [0, 2])
    assert reason in letter.reason
    assert (letter.origin, letter.event) == ({**SOURCE, "offset": 101}, message)


def test_dead_letters_keep_their_bytes_and_origins_across_blocks():
    messages = [b'{"x": %d, "ts": %d}' % (row, row) for row in range(10_000)]
    messages[5], messages[9_000], messages[9_001] = b"{", b'{"x": 1}', b'{"x": "a", "ts": 1}'
    events, letters = decode(messages, time="ts")
    assert [(it.origin["offset"], it.event) for it in letters] == [
        (105, b"{"),
        (9_100, b'{"x": 1}'),
    ]
    expected = [str(row) for row in range(10_000) if row not in (5, 9_000)]
    assert events.column("x").strings() == [*expected[:8_999], "a", *expected[9_000:]]


def test_nan_infinity_null_and_absence_are_missing():
    values = [b"NaN", b"-Infinity", b"1e999", b"null", b'""']
    events, dead = decode([b'{"x": %s}' % value for value in values] + [b"{}", b'{"x": "12.5"}'])
    assert not dead
    assert events.column("x").present.tolist() == [False] * 6 + [True]
    assert events.column("x").numbers[-1] == 12.5


def test_dotted_names_reach_nested_and_literal_keys():
    messages = [b'{"a": {"b": "in"}}', b'{"a.b": "flat"}', b'{"a": 3}', b'{"q\\"": 1}']
    events, _ = decode(messages, ["a.b", 'q"'])
    assert events.column("a.b").strings() == ["in", "flat", None, None]
    assert events.column('q"').strings()[-1] == "1"


def test_brackets_inside_text_are_not_nesting():
    events, dead = decode([json.dumps({"x": '\\"[' * 1000}).encode()])
    assert (len(events), dead) == (1, [])


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)
records = st.dictionaries(st.sampled_from(["x", "y", "ts"]), values)


@given(st.lists(st.binary(max_size=12) | records.map(lambda each: json.dumps(each).encode())))
def test_each_message_is_decoded_as_it_would_be_alone(messages):
    def outcomes(batch):
        events, dead = decode(batch, ["x", "y.x"], "ts")
        cells = (events.column(name).strings() for name in ("x", "y.x"))
        return list(zip(events.time.tolist(), *cells, strict=True)), {d.reason for d in dead}

    alone = [outcomes([message]) for message in messages]
    together, reasons = outcomes(messages)
    assert together == [event for events, _ in alone for event in events]
    assert reasons == {reason for _, each in alone for reason in each}


SPELLINGS = [
    *(1798884903, 1798884903.0, 1798884903000, 1798884903000000, 1798884903000000000),
    *("1798884903", "2027-01-02T10:15:03Z", "2027-01-02T10:15:03", "2027-01-02 10:15:03"),
    *("2027-01-02T12:15:03+02:00", "2027-01-02T05:15:03.000000000-0500", "2027/01/02 10:15:03"),
    *("2027-01-02 10:15:03 UTC", "02.01.2027 10:15:03", "2 Jan 2027 10:15:03"),
    *("Jan 2, 2027 10:15:03 AM", "02/Jan/2027:11:15:03 +0100", "Sat, 02 Jan 2027 10:15:03 GMT"),
]


def test_every_spelling_is_the_same_instant_alone_or_mixed():
    time = TimeField("ts")
    assert [time.read(Column.of([each]))[0] for each in SPELLINGS] == [INSTANT] * len(SPELLINGS)
    assert set(time.read(Column.of(SPELLINGS)).tolist()) == {INSTANT}


@pytest.mark.parametrize("cell", ["soon", "2027-02-30 10:00:00", "30.02.2027", "02/01/2027", 1e30])
def test_what_is_no_time_is_unreadable_and_harms_no_other(cell):
    times = TimeField("ts").read(Column.of([cell, "2027-01-02 10:15:03.25", None]))
    assert times.tolist() == [UNREADABLE, INSTANT + 250_000, UNREADABLE]


def test_an_ambiguous_date_names_the_setting_that_settles_it():
    message = b'{"ts": "02/01/2027 10:15:03"}'
    assert "time_format" in decode([message], time="ts")[1][0].reason
    events, _ = decode([message], time=TimeField("ts", "%d/%m/%Y %H:%M:%S"))
    assert events.time.tolist() == [INSTANT]
