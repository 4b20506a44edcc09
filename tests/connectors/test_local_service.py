"""``oddwatch run`` on a file, and the demo."""

import re
import socket
import sqlite3
import threading
import time
from contextlib import closing, contextmanager

import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from connectors.config_file import parse_config
from connectors.decoding.json_events import JsonDecoder
from connectors.local import durable_lane, service
from connectors.local.durable_lane import DurableLane
from connectors.local.feeds import FileFeed
from connectors.local.journal import Journal
from stream.commands import SetThreshold
from stream.units import HOUR
from tests.cli import as_lines, call, purchases, read_lines, spawn

CONFIG = """\
source: {file: events.jsonl}
time: ts
http: 127.0.0.1:0
monitors:
  odd: {kind: event, fields: [amount, items, country], entity: user, threshold: 5}
  spend: {kind: series, value: amount, aggregate: sum, every: 5m, threshold: 5}
sinks:
  - file: alerts.jsonl
"""
ONCE = CONFIG.replace("events.jsonl}", "events.jsonl, follow: false}")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "oddwatch.yaml").write_text(CONFIG)
    (tmp_path / "events.jsonl").write_text(as_lines(purchases()))
    return tmp_path


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@contextmanager
def running():
    with spawn("run", "oddwatch.yaml") as process:
        try:
            url = re.search(r"http://\S+", process.stderr.readline())[0]
            eventually(lambda: httpx.get(f"{url}/readyz").is_success)
            yield process, url
        finally:
            process.kill()


def fired(folder):
    alerts = read_lines(folder / "alerts.jsonl")
    return [each for each in alerts if (each["monitor"], each["status"]) == ("odd", "firing")]


def test_baselines_and_a_live_threshold_survive_a_kill(capsys, folder):
    with running() as (_, url):
        eventually(lambda: fired(folder))
        assert call(capsys, "threshold", "set", "odd", "5.5", "--url", url).status == 0
        assert "oddwatch_consumed_events_total 3000" in httpx.get(f"{url}/metrics").text
    with (folder / "events.jsonl").open("a") as file:
        file.write("broken\n" + as_lines(purchases(100, planted=[3050], first=3000)))
    with running() as (process, url):
        eventually(lambda: len(fired(folder)) > 1)
        assert "5.5" in call(capsys, "threshold", "show", "--url", url).out
        assert "another oddwatch is using it" in call(capsys, "run", "oddwatch.yaml").err
        process.terminate()
        assert process.wait() == 0
    found = [(each["origin"]["row"], each["threshold"]) for each in fired(folder)]
    assert found == [(2000, 5), (3051, 5.5)]
    (letter,) = read_lines(folder / "oddwatch-state/dead-letters.jsonl")
    assert letter["origin"]["row"] == 3000


def alerts_through(crashes, replay_limit, name):
    """Feeds 30 batches, a command and a tick, and restarts after each of `crashes`."""
    config, journal, commands = parse_config(CONFIG), Journal(None), {}
    rows = purchases(planted=(700, 1490, 1495, 2500))
    events, _ = JsonDecoder(config.fields(), "ts").from_records(rows, {"file": "f"}, range(3000))
    done = 0
    with pytest.MonkeyPatch.context() as patch, closing(journal):
        patch.setattr(durable_lane, "REPLAY_LIMIT_SECONDS", replay_limit)
        for crash in [*sorted(crashes), 30]:
            lane = DurableLane(name, config, journal, commands, lambda output: None)
            for step in range(crash):
                lane.feed(events[100 * step : 100 * step + 100], 100 * step + 100)
                if step >= done and step == 9:
                    commands[1] = SetThreshold(monitor=name, value="2.5")
                    lane.obey()
                if step >= done and step == 14:
                    lane.tick(HOUR)
            done = max(done, crash)
        lane.finish()
        return [alert for _, alert in journal.alerts_after(0)]


@settings(max_examples=6)
@example({10, 15}, 60)
@given(st.sets(st.integers(1, 29), min_size=1, max_size=3), st.sampled_from([0.003, 60]))
@pytest.mark.parametrize("name", ["odd", "spend"])
def test_the_journal_holds_each_alert_once_through_any_crash(name, crashes, replay_limit):
    whole = alerts_through((), 60, name)
    assert len(whole) >= 4
    assert alerts_through(crashes, replay_limit, name) == whole


def test_a_command_accepted_just_before_a_crash_comes_before_new_events():
    config, commands = parse_config(CONFIG), {}
    rows = purchases(planted=(700, 2500))
    events, _ = JsonDecoder(config.fields(), "ts").from_records(rows, {"file": "f"}, range(3000))
    with closing(Journal(None)) as journal:
        for rows_read in (1000, 3000):
            lane = DurableLane("odd", config, journal, commands, lambda output: None)
            lane.obey()
            lane.feed(events[:rows_read], rows_read)
            commands[1] = SetThreshold(monitor="odd", value="5.5")
        alerts = [alert for _, alert in journal.alerts_after(0)]
    assert [each["threshold"] for each in alerts if each["status"] == "firing"] == [5, 5.5]


def test_a_changed_monitor_relearns_in_silence(capsys, folder):
    for config in (ONCE, ONCE, ONCE.replace("amount, items, country", "amount, country")):
        (folder / "oddwatch.yaml").write_text(config)
        assert call(capsys, "run", "oddwatch.yaml").status == 0
        assert len(fired(folder)) == 1


def test_another_file_or_a_damaged_checkpoint_is_refused_and_kept(capsys, folder):
    (folder / "oddwatch.yaml").write_text(ONCE)
    call(capsys, "run", "oddwatch.yaml")
    journal = folder / "oddwatch-state/journal.sqlite"
    with closing(sqlite3.connect(journal)) as db, db:
        db.execute("UPDATE checkpoints SET bytes = substr(bytes, 1, 500)")
    for _ in range(2):
        result = call(capsys, "run", "oddwatch.yaml")
        assert result.status == 2 and "damaged or cut short" in result.err
    (folder / "events.jsonl").write_text(as_lines(purchases(first=5, planted=())))
    assert "is not the file that the state" in call(capsys, "run", "oddwatch.yaml").err


def test_a_full_disk_is_named_and_loses_nothing(capsys, folder):
    (folder / "oddwatch.yaml").write_text(ONCE)
    opening = Journal.__init__

    def cramped(journal, *arguments):
        opening(journal, *arguments)
        journal._db.execute("PRAGMA max_page_count = 40")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "__init__", cramped)
        result = call(capsys, "run", "oddwatch.yaml")
    assert result.status == 2 and "disk is full" in result.err
    assert call(capsys, "run", "oddwatch.yaml").status == 0
    assert [each["origin"]["row"] for each in fired(folder)] == [2000]


def test_a_port_in_use_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = call(capsys, "run", "oddwatch.yaml", "--http", address)
    assert result.status == 2 and address in result.err


def test_a_service_that_no_longer_consumes_is_not_alive(folder, monkeypatch):
    stuck, release, stop = threading.Event(), threading.Event(), threading.Event()
    monkeypatch.setattr(DurableLane, "feed", lambda *_: (stuck.set(), release.wait()))
    config, path = parse_config(CONFIG), folder / "events.jsonl"
    local = service.LocalService(config, Journal(None), lambda: FileFeed(path, config, True))
    thread = threading.Thread(target=local.run, args=(stop,))
    thread.start()
    try:
        assert stuck.wait(60) and local.health().alive
        monkeypatch.setattr(service, "STALLED_AFTER_SECONDS", 0)
        assert not local.health().alive and "stopped consuming" in local.health().problem
    finally:
        stop.set()
        release.set()
        thread.join()


def test_the_demo_finds_an_incident_with_each_kind_of_monitor(capsys):
    result = call(capsys, "demo", "--seconds", "0", "--http", "127.0.0.1:0")
    assert result.status == 0
    monitors = re.findall(r"FIRING  (\S+)", result.out)
    assert set(monitors) == {"odd-payment", "memo", "merchant-traffic", "rings"}
    assert len(monitors) <= 10
