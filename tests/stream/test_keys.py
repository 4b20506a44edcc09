import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream import snapshot
from stream.column import Column
from stream.keys import MAX_NAME_BYTES, KeyTable

NAMES = st.lists(st.integers(0, 80).map(lambda number: f"é{number}"), min_size=1, max_size=40)


@given(st.lists(st.tuples(NAMES, NAMES, st.booleans()), max_size=12))
def test_behaves_like_a_bounded_dictionary(steps):
    table, known = KeyTable(50), {}
    for added, removed, crash in steps:
        for name, slot in zip(added, table.add(Column.of(added)).tolist(), strict=True):
            if name in known or len(known) < 50:
                assert known.setdefault(name, slot) == slot >= 0
            else:
                assert slot == -1
        table.remove(np.array([known.pop(name) for name in removed if name in known], int))
        if crash:
            stored, table = snapshot.encode(table.state()), KeyTable(50)
            table.restore(snapshot.decode(stored))
        assert len(table) == len(known) and table.size <= 50
        assert table.names(np.array(list(known.values()), int)).strings() == list(known)
        assert (table.find(Column.of(removed)) == -1).all()


def test_slots_do_not_depend_on_batches():
    names = Column.of(np.random.default_rng(0).integers(500, size=2000))
    table = KeyTable(400)
    pieces = [table.add(names[start : start + 7]) for start in range(0, 2000, 7)]
    assert np.concatenate(pieces).tolist() == KeyTable(400).add(names).tolist()


def test_removed_names_give_their_memory_back():
    table = KeyTable(100)
    for start in range(0, 20_000, 100):
        table.remove(table.add(Column.of(np.arange(start, start + 100))))
    assert len(snapshot.encode(table.state())) < 10_000


def test_long_names_stay_apart_and_are_cut_between_characters():
    table = KeyTable(10)
    slots = table.add(Column.of(["€" * 1000 + "a", "€" * 1000 + "b"]))
    assert slots.tolist() == [0, 1]
    assert table.names(slots).string(0) == "€" * (MAX_NAME_BYTES // 3)
