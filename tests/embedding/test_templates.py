import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.column import Column
from stream.templates import template_of


def template(text):
    return template_of(Column.of([text])).strings()[0]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("2027-01-02T10:15:03.120+01:00 INFO started", "# INFO started"),
        ("[Mon Nov  9 12:01:17 UTC 2005] up", "[#] up"),
        ("Tuesday, March 3, 2026 at 9:15 PM", "# at #"),
        ('10.0.0.1 - - [09/Dec/2005:12:00:01 -0800] "GET /a/17"', '# - - [#] "GET /a/#"'),
        ("took -1.5e-3s, 20% of 1,024", "took #% of #"),
        ("link AA:BB:0C:DD:EE:FF down", "link # down"),
        ("from fe80::abcd:1 closed", "from # closed"),
        ("commit deadbeef by alice.b@example.com.", "commit # by #."),
        ("pod web-7d9f8b6c5d-xkqzp evicted", "pod web-# evicted"),
        ("token aXbQRtYuKLmn used", "token # used"),
        ("generating core.4245", "generating core.#"),
        ("错误123发生 café", "错误#发生 café"),
        ("NullPointerException in getUserById: add a face", None),
        ("May I see you in March", None),
    ],
)
def test_values_are_masked_and_words_kept(line, expected):
    assert template(line) == (expected or line)


def test_missing_cells_numbers_and_slices():
    assert template_of(Column.of([1.5, None])).strings() == ["#", None]
    assert template_of(Column.of(["a 1", None, "b 2"])[1:]).strings() == [None, "b #"]
    assert template_of(Column.of(["a"])[:0]).strings() == []


@given(
    st.integers(),
    st.uuids(),
    st.ip_addresses(v=4),
    st.datetimes(),
    st.binary(min_size=6, max_size=6),
)
def test_fresh_ids_leave_the_template_alone(number, identifier, address, moment, hardware):
    line = f"{moment:%a %b %d %H:%M:%S %Y} job {identifier} on {address} ({hardware.hex(':')})"
    assert template(f"{line} took {number} ms") == "# job # on # (#) took # ms"


def test_an_id_of_letters_only_is_masked_too():
    assert template(f"job {uuid.UUID(int=2**128 - 1)} done") == "job # done"


@given(st.lists(st.text("aF1 .:@-_é#,May", min_size=1), min_size=1))
def test_any_text_gives_valid_text_without_digits_whatever_is_beside_it(texts):
    column = template_of(Column.of(texts))
    column.values.validate(full=True)
    assert column.strings() == [template(text) for text in texts]
    assert "1" not in "".join(column.strings())
