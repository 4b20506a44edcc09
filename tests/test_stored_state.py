"""State that a release wrote opens, whole, in every later one.

``python -m tests.test_stored_state`` writes the fixture of today's format. Never rewrite that of a
released one: raise `FORMAT_VERSION`, and migrate.
"""

import lzma
import tempfile
import threading
from contextlib import chdir, closing
from pathlib import Path

import pytest

from connectors.config_file import parse_config
from connectors.local.feeds import FileFeed, check_same_file
from connectors.local.journal import Journal
from connectors.local.service import LocalService
from stream.commands import AddSilence, SetThreshold
from stream.snapshot import FORMAT_VERSION
from tests.cli import as_lines

FIXTURES = Path(__file__).with_name("fixtures")
CONFIG = """
time: ts
monitors:
  odd: {kind: event, fields: [amount, country], entity: payer, reference_size: 256, recall: 16}
  shape: {kind: embedding, vector: shape, threshold: 4, recall: 16}
  spend: {kind: series, value: amount, entity: country, aggregate: sum, every: 10s, recall: 16}
  rings: {kind: graph, from: payer, to: payee, window: 1m, every: 30s, threshold: 5, recall: 16}
"""
STORED_ROWS = 1_500


def payment(row):
    """From integer arithmetic, which no library's release can change."""
    draws = [(row * row * prime + row * 7919) % 10_007 for prime in (31, 131, 523, 1031, 2069)]
    event = {
        "ts": 1_700_000_000 + row,
        "payer": f"u{draws[0] % 60}",
        "payee": f"u{draws[1] % 60}",
        "amount": 20 + (draws[2] % 100 + draws[3] % 100) / 10,
        "country": ["DE", "FR"][draws[4] % 2],
        "shape": [1 + draw % 50 / 100 for draw in draws],
    }
    if 20 <= row - STORED_ROWS < 50:
        ring = {"payer": f"u{row % 6}", "payee": f"u{(row + 1 + row // 6 % 5) % 6}"}
        event |= {**ring, "amount": 9_000, "shape": [9, -9, 0, 0, 9]}
    return event


def serve(rows, commands=()):
    """Runs the service in the working directory, up to this many rows."""
    config, path = parse_config(CONFIG), Path("events.jsonl")
    path.write_text(as_lines(map(payment, range(rows))))
    with closing(Journal(Path("state"))) as journal:
        check_same_file(path, journal)
        service = LocalService(config, journal, lambda: FileFeed(path, config, follow=False))
        for command in commands:
            service.submit(command)
        stored = len(service.recent_alerts())
        service.run(threading.Event())
        return service, service.recent_alerts()[stored:]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_journal_carries_on_with_no_warm_up(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("state").mkdir()
    stored = (FIXTURES / f"journal-{version}.sqlite.xz").read_bytes()
    Path("state/journal.sqlite").write_bytes(lzma.decompress(stored))

    service, alerts = serve(STORED_ROWS + 100)

    fired = {alert["monitor"] for alert in alerts if alert.get("status") == "firing"}
    assert fired == {"odd", "shape", "spend", "rings"}
    statuses = {status["monitor"]: status for status in service.statuses()}
    assert statuses["odd"]["threshold"] == "5.5"
    assert "quiet-one" in service.controls("spend").silences
    # A monitor that had started afresh would have written one more, at its start.
    assert service.health().counters["checkpoints"] == len(statuses)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        silence = AddSilence(monitor="spend", id="quiet-one", entity="nobody")
        serve(STORED_ROWS, [SetThreshold(monitor="odd", value="5.5"), silence])
        journal = Path("state/journal.sqlite").read_bytes()
    with (FIXTURES / f"journal-{FORMAT_VERSION}.sqlite.xz").open("xb") as fixture:
        fixture.write(lzma.compress(journal))
