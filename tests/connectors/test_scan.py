import csv
import io
import signal
import subprocess

import numpy as np
import pytest
from pyarrow import parquet

from connectors.config_file import parse_config
from tests.cli import START, as_lines, call, purchases, read_lines, spawn

MONITORS = """\
time: ts
monitors:
  odd:
    {kind: event, fields: [amount, items, country], entity: user, include: order_id, threshold: 5}
  spend: {kind: series, value: amount, aggregate: sum, every: 5m, threshold: 5}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "monitors.yaml").write_text(MONITORS)
    (tmp_path / "events.jsonl").write_text(as_lines(purchases()))
    return tmp_path


def scan(capsys, *arguments):
    return call(capsys, "scan", "--config", "monitors.yaml", *arguments)


def test_with_no_options_it_proposes_monitors_and_explains_the_incident(capsys):
    result = call(capsys, "scan", "events.jsonl")
    assert result.status == 0
    assert "fields amount, items, country; entity user; include order_id" in result.err
    assert "left out as labels: label" in result.err
    assert "amount is 94,000, usually" in result.out and "row 2000, order_id o2000" in result.out
    assert result.out.count("surprise") <= 3


def test_init_prints_a_configuration_that_scan_takes(capsys, folder):
    proposed = call(capsys, "init", "events.jsonl").out
    assert parse_config(proposed).source.file.name == "events.jsonl" and "#" in proposed
    (folder / "monitors.yaml").write_text(proposed)
    assert scan(capsys).out == call(capsys, "scan", "events.jsonl").out


def test_alerts_and_scores_follow_the_contract(capsys, folder):
    scan(capsys, "events.jsonl", "--alerts", "alerts.jsonl", "--scores", "scores.csv")
    firing, resolved = (
        each for each in read_lines(folder / "alerts.jsonl") if each["monitor"] == "odd"
    )
    assert firing["origin"] == {"file": "events.jsonl", "row": 2000}
    assert (firing["time"], firing["threshold"]) == ("2023-11-15T03:46:40Z", 5)
    assert {"field": "amount", "actual": 94000}.items() <= firing["evidence"][0].items()
    assert (resolved["incident"], resolved["reason"]) == (firing["incident"], "quiet")

    rows = list(csv.DictReader(io.StringIO((folder / "scores.csv").read_text())))
    assert list(rows[0]) == ["monitor", "row", "time", "entity", "score"]
    assert [int(row["row"]) for row in rows if row["monitor"] == "odd"] == list(range(256, 3000))
    assert {row["row"] for row in rows if row["monitor"] == "spend"} == {""}


def test_batch_size_changes_neither_scores_nor_alerts(capsys, folder):
    results = []
    for size in (1, 7, 4096):
        options = ("--alerts", "alerts.jsonl", "--scores", "scores.parquet", "--batch-size", size)
        scan(capsys, "events.jsonl", *options)
        results.append((read_lines(folder / "alerts.jsonl"), parquet.read_table("scores.parquet")))
    for alerts, scores in results[1:]:
        assert alerts == results[0][0]
        assert scores.drop(["score"]) == results[0][1].drop(["score"])
        np.testing.assert_allclose(scores["score"], results[0][1]["score"], atol=1e-6)


@pytest.mark.parametrize("order", [lambda row: -row["ts"], lambda row: row["user"]])
def test_the_order_of_a_file_does_not_change_its_alerts(capsys, folder, order):
    (folder / "sorted.jsonl").write_text(as_lines(sorted(purchases(), key=order)))
    found = []
    for name in ("events.jsonl", "sorted.jsonl"):
        scan(capsys, name, "--alerts", "alerts.jsonl")
        alerts = read_lines(folder / "alerts.jsonl")
        found.append([(each["monitor"], each["time"], each["summary"]) for each in alerts])
    assert found[0] == found[1] and len(found[0]) >= 4


def test_bad_events_are_skipped_with_reason_and_origin(capsys, folder):
    rows = purchases()
    rows[900]["amount"], rows[950]["ts"], rows[990]["amount"] = "free", 4_070_908_800, "12.5"
    lines = as_lines(rows).splitlines(keepends=True)
    lines[800] = '{"ts": \n'
    (folder / "events.jsonl").write_text("".join(lines))
    result = scan(capsys, "events.jsonl", "--dead-letters", "dead.jsonl")
    assert result.status == 0 and "1 future event" in result.err
    assert {each["origin"]["row"] for each in read_lines(folder / "dead.jsonl")} == {800, 900}
    assert "row 2000" in result.out


def test_a_field_that_no_event_has_is_said_loudly(capsys, folder):
    (folder / "monitors.yaml").write_text(MONITORS.replace("items", "itmes"))
    result = scan(capsys, "events.jsonl")
    assert result.status == 2 and "'itmes'; did you mean 'items'" in result.err


def test_labels_are_compared_and_never_scored(capsys):
    assert (
        "odd: AUROC 1.000; found 1 (100%)" in scan(capsys, "events.jsonl", "--label", "label").out
    )
    assert "cannot be the label" in scan(capsys, "events.jsonl", "--label", "amount").err


def test_an_entity_stays_text_everywhere(capsys, folder):
    name = "=1+1\x1b[2J<script>alert(1)</script>"
    (folder / "events.jsonl").write_text(as_lines(purchases(user=name)))
    result = scan(capsys, "events.jsonl", "--scores", "scores.csv", "--report", "report.html")
    assert "\x1b" not in result.out and "=1+1\\x1b[2J" in result.out
    assert "\"'=1+1" in (folder / "scores.csv").read_text()
    assert "<script>alert(1)" not in (folder / "report.html").read_text()


def test_history_warms_up_silently_and_is_not_counted_twice(capsys, folder):
    rows = purchases(planted=(1000, 2100))
    (folder / "history.jsonl").write_text(as_lines(rows[:2000]))
    (folder / "events.jsonl").write_text(as_lines(rows[1500:]))
    (folder / "monitors.yaml").write_text(MONITORS + "history: history.jsonl\n")
    result = scan(capsys, "events.jsonl", "--alerts", "alerts.jsonl")
    assert "in 1,000 events" in result.err
    alerts = read_lines(folder / "alerts.jsonl")
    assert {each["include"]["order_id"] for each in alerts if "include" in each} == {"o2100"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.csv"], "cannot read missing.csv: No such file"),
        (["."], "cannot read .: Is a directory"),
        (["events.jsonl", "--alerts", "nowhere/alerts.jsonl"], "cannot write nowhere/alerts.jsonl"),
        (["events.jsonl", "--alerts", "events.jsonl"], "already an input"),
        (["events.jsonl", "--alerts", "/dev/full"], "/dev/full: No space left"),
        (["events.jsonl", "--time", "country"], "none of the 3,000 events could be read"),
        (["events.jsonl", "--threshold", "often"], "not a threshold"),
        (["events.jsonl", "--since", "2027-01-01"], "not of a file"),
        ([], "name a file"),
    ],
)
def test_a_mistake_exits_with_2_and_its_cause(capsys, arguments, cause):
    result = scan(capsys, *arguments)
    assert result.status == 2 and cause in result.err and "Traceback" not in result.err


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_a_pipe_alerts_at_once_and_an_interruption_overwrites_nothing(folder, interruption):
    (folder / "alerts.jsonl").write_text("earlier\n")
    arguments = ("scan", "-", "--config", "monitors.yaml", "--alerts", "alerts.jsonl")
    with spawn(*arguments, stdin=subprocess.PIPE) as process:
        process.stdin.write(as_lines(purchases(2001)))
        process.stdin.flush()
        assert "FIRING" in process.stdout.readline()
        process.send_signal(interruption)
        assert process.wait() == 128 + interruption
        assert "interrupted" in process.stderr.read()
    assert (folder / "alerts.jsonl").read_text() == "earlier\n"
    assert not list(folder.glob(".*partial"))


def proposed(capsys, folder, rows):
    (folder / "sample.jsonl").write_text(as_lines(rows))
    monitors = parse_config(call(capsys, "init", "sample.jsonl").out).monitors
    return {each.kind: each for each in monitors.values()}


def test_readings_of_hosts_become_a_series(capsys, folder):
    rng = np.random.default_rng(0)
    rows = [
        {"time": START + 60 * (row // 4), "host": f"db{row % 4}", "cpu": rng.random()}
        for row in range(800)
    ]
    (series,) = proposed(capsys, folder, rows).values()
    assert (series.kind, series.value, series.entity) == ("series", "cpu", ["host"])


def test_flows_become_a_graph_and_logs_a_text_monitor(capsys, folder):
    rng = np.random.default_rng(0)
    rows = [
        {
            "created_at": (START + 10 * row) * 1000,
            "src_ip": f"10.0.0.{rng.integers(50)}",
            "dst_ip": f"10.0.1.{rng.integers(50)}",
            "src_bytes": int(rng.integers(9999)),
            "dst_bytes": int(rng.integers(9999)),
            "message": f"request {row} took {rng.integers(500)} ms",
        }
        for row in range(800)
    ]
    monitors = proposed(capsys, folder, rows)
    assert (monitors["graph"].source, monitors["graph"].target) == ("src_ip", "dst_ip")
    assert monitors["event"].fields == ["src_bytes", "dst_bytes"]
    assert monitors["embedding"].text == "message"
    assert monitors["series"].entity == ["template(message)"]


def test_a_numeric_code_is_proposed_as_a_category(capsys, folder):
    rng = np.random.default_rng(0)
    rows = [
        {"status": int(rng.choice([200, 304, 404])), "ms": rng.random(), "method": "GET"}
        for _ in range(400)
    ]
    assert proposed(capsys, folder, rows)["event"].types == {"status": "category"}
