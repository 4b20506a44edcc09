import struct

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.memory_records import MemoryRecordsBuilder

from connectors.kafka import records
from connectors.kafka.records import Fetched

RECORDS = st.lists(
    st.tuples(
        st.integers(0, 2**41),
        st.none() | st.binary(max_size=300),
        st.none() | st.binary(max_size=300),
        st.lists(st.tuples(st.text(max_size=5), st.binary(max_size=5)), max_size=3),
    ),
    min_size=1,
    max_size=20,
)


def batch_of(rows, codec=0, base=0):
    """Rows are a timestamp, key, value and headers. kafka-python writes them."""
    builder = MemoryRecordsBuilder(2, codec, 2**30)
    for row in rows:
        builder.append(*row)
    builder.close()
    return struct.pack(">q", base) + bytes(builder.buffer())[8:]


@given(RECORDS, RECORDS, st.integers(0, 4), st.integers(0, 19))
def test_records_come_back_as_written(first, second, codec, skipped):
    rows, skipped = first + second, skipped % len(first)
    data = batch_of(first, codec) + batch_of(second, 0, len(first))
    fetched = Fetched(data + data[:30], skipped)
    messages = fetched.take()
    assert not fetched and messages.next_offset == len(rows)
    assert messages.offsets.tolist() == list(range(skipped, len(rows)))
    times, keys, values, headers = zip(*rows[skipped:], strict=True)
    assert messages.times.tolist() == [1000 * time for time in times]
    assert messages.keys() == [key or b"" for key in keys]
    assert messages.values() == [value or b"" for value in values]
    assert (messages.sizes < 0).tolist() == [value is None for value in values]
    for name in {"absent", *(name for each in headers for name, _ in each)}:
        assert messages.header(name) == [dict(each).get(name, b"") for each in headers]


@given(RECORDS, st.data())
def test_damage_never_reads_out_of_bounds(rows, data):
    batch = bytearray(batch_of(rows))
    for _ in range(3):
        batch[data.draw(st.integers(57, len(batch) - 1))] = data.draw(st.integers(0, 255))
    batch[17:21] = crc32c(batch[21:]).to_bytes(4)
    messages = Fetched(bytes(batch), 0).take()
    assert sum(map(len, messages.values() + messages.header(""))) <= len(batch)


@pytest.mark.parametrize("reason", ["checksum", "unpacks to more"])
def test_a_batch_that_cannot_be_opened_is_stepped_over(reason, monkeypatch):
    monkeypatch.setattr(records, "MAX_UNPACKED_BYTES", 2**20)
    bad = batch_of([(0, None, bytes(2**21), [])], codec=4)
    bad = bad[:-1] + b"x" if reason == "checksum" else bad
    messages = Fetched(bad + batch_of([(0, None, b"fine", [])], base=1), 0).take()
    assert messages.values() == [b"fine"]
    [(offset, said, kept)] = messages.unreadable
    assert (offset, kept) == (0, bad) and reason in said
