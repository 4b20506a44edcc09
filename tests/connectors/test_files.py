"""A file as people really save it reads like the clean one, or says what is ambiguous."""

import gzip
import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from connectors.config_file import from_options
from connectors.files import blocks, time_sort
from connectors.files.event_file import EventFile
from connectors.files.reading import read_files
from stream.batch import Batch
from stream.errors import InputError

ROWS = [
    (datetime(2027, 1, 2) + timedelta(hours=9 * row), f"{row % 7:03}", 998.25 + row * 1.5)
    for row in range(60)
]
NAMES = ("ts", "user", "amount")


def table(separator=",", date="%Y-%m-%d %H:%M:%S", number=str, names=NAMES, end="\n", rows=ROWS):
    lines = [names, *((time.strftime(date), user, number(amount)) for time, user, amount in rows)]
    return "".join(separator.join(line) + end for line in lines)


def comma(amount):
    return str(amount).replace(".", ",")


def read(path, content=None, fields=("user", "amount"), **keys):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    monitors = {"m": {"kind": "event", "fields": list(fields)}}
    config = from_options({"time": "ts", "monitors": monitors, **keys})
    chunks = list(read_files([EventFile(str(path), config.decimal)], config, fields, True))
    dead = [letter for _, letters in chunks for letter in letters]
    return Batch.concat([events for events, _ in chunks]), dead


def as_rows(events):
    times = [datetime(1970, 1, 1) + timedelta(microseconds=time) for time in events.time.tolist()]
    users, amounts = events.column("user").strings(), events.column("amount").numbers.tolist()
    return list(zip(times, users, amounts, strict=True))


RECORDS = [dict(zip(NAMES, (str(time), *rest), strict=True)) for time, *rest in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
VARIANTS = {
    "clean": table(),
    "tabs": table("\t"),
    "bars": table("|"),
    "semicolons and decimal commas": table(";", number=comma),
    "quoted decimal commas": table(number=lambda amount: f'"{comma(amount)}"'),
    "thousands": table(number=lambda amount: f'"${amount:,.2f}"'),
    "European thousands": table(";", number=lambda n: f"{n:_.2f}".translate({95: ".", 46: ","})),
    "byte-order mark and CRLF": "\ufeff" + table(end="\r\n"),
    "CR": table(end="\r"),
    "no last line end": table().rstrip(),
    "spaces": table(", "),
    "empty rows": "\n" + table(end="\n,,\n\n"),
    "title": "Payments of January\n\n" + table(),
    "title from a spreadsheet": "Payments;;\n;;\n" + table(";", number=comma),
    "Excel's separator line": "sep=;\n" + table(";"),
    "trailing separator": table(end=",\n"),
    "two files joined": table(rows=ROWS[:30]) + table(rows=ROWS[30:]),
    "capitals": table(names=("TS", "User", " AMOUNT")),
    "day first": table(date="%d/%m/%Y %H:%M"),
    "month first": table(date="%m/%d/%y %I:%M %p"),
    "dotted dates": table(date="%d.%m.%Y %H:%M"),
    "compact dates": table(date="%Y%m%d%H%M%S"),
    "gzip": gzip.compress(table().encode()),
    "JSON Lines": JSON_LINES,
    "JSON Lines from Windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "JSON array": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_read_like_the_clean_file(tmp_path, name):
    events, dead = read(tmp_path / "events", VARIANTS[name])
    assert (as_rows(events), events.position.tolist(), dead) == (ROWS, list(range(60)), [])


def test_parquet_with_zones_and_nested_fields(tmp_path):
    times, users, amounts = zip(*ROWS, strict=True)
    columns = {
        "ts": pa.array(times, pa.timestamp("ms")).cast(pa.timestamp("ms", "Asia/Tokyo")),
        "user": pa.array(users).dictionary_encode(),
        "amount": amounts,
        "device": [{"os": "ios"}] * 60,
    }
    parquet.write_table(pa.table(columns), tmp_path / "events")
    events, _ = read(tmp_path / "events", fields=("user", "amount", "device.os"))
    assert as_rows(events) == ROWS
    assert set(events.column("device.os").strings()) == {"ios"}


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        (table(date="%d/%m/%Y %H:%M", rows=ROWS[:9]), {"time_format": "%d/%m/%Y %H:%M"}),
        ('ts,user,amount\n1,a,"1,234"\n2,b,"2,500"\n', {"decimal": ","}),
        ("ts,user,amount\n46389.5,a,1\n46390.25,b,2\n", {"time_format": "spreadsheet"}),
    ],
)
def test_an_ambiguous_file_names_the_setting_that_settles_it(tmp_path, content, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        read(tmp_path / "events", content)
    events, dead = read(tmp_path / "events", content, **setting)
    assert not dead and events.column("amount").numbers.max() < 1100


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (table().encode("utf-16"), "UTF-16"),
        (table().replace("003", "é").encode("latin-1"), "not UTF-8"),
        (gzip.compress(table().encode())[:-20], "damaged gzip"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04", "workbook"),
        (table().split("\n", 1)[1], "no header"),
        (table(names=("ts", "user", "user")), "two columns named 'user'"),
        (table(names=("ts", "user", "amounts")), "no field 'amount'; did you mean 'amounts'"),
        (json.dumps(RECORDS[0], indent=1), "one event per line"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "events", content)


def test_a_bad_row_is_a_dead_letter_and_keeps_its_number(tmp_path):
    lines = table().splitlines(keepends=True)
    lines[3], lines[6] = "1,2,3,4\n", "never,001,5\n"
    events, dead = read(tmp_path / "events", "".join(lines))
    assert [letter.origin["row"] for letter in dead] == [2, 5]
    assert events.position.tolist() == [row for row in range(60) if row not in (2, 5)]


def test_line_breaks_inside_cells_survive_block_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    rows = [(time, f'"{user}\n""and"", more"', amount) for time, user, amount in ROWS]
    events, dead = read(tmp_path / "events", table(rows=rows))
    assert not dead
    assert events.column("user").strings() == [f'{user}\n"and", more' for _, user, _ in ROWS]


def test_an_endless_line_is_refused_without_being_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_MESSAGE_BYTES", 1000)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    events, (letter,) = read(tmp_path / "events", JSON_LINES + '{"x": "' + "a" * 10**5 + "\n")
    assert len(events) == 60 and len(letter.event) < 2500


@given(st.lists(st.integers(0, 30), max_size=120), st.integers(1, 40))
def test_the_time_sort_is_a_sort(times, batch_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time_sort, "_RUN_CELLS", 60)
        patch.setattr(time_sort, "_PIECE_ROWS", 7)
        sort, events = time_sort.TimeSort(), Batch.of({}, time=np.array(times))
        for start in range(0, len(times), batch_size):
            sort.add(events[start : start + batch_size])
        rows = [row for part in sort.merged() for row in part.position.tolist()]
        sort.close()
    assert sorted(rows) == list(range(len(times)))
    assert [times[row] for row in rows] == sorted(times)
