import os
import subprocess
import sys
from pathlib import Path

import pytest

from connectors.kafka.faust_host import _Storage
from stream.errors import InputError
from tests.kafka.broker import wait_for
from tests.kafka.traffic import configure, payments, replayed, watch

EXAMPLE = Path(__file__).parents[2] / "examples" / "faust_app.py"


def test_the_example_keeps_its_state_and_alert_ids_through_a_kill(broker, name, tmp_path):
    alerts, events = f"{name}-alerts", list(payments(0, 2500, calm=True))
    events[1200]["amount"] = events[2400]["amount"] = 5000
    broker.create(name)
    broker.create(alerts)
    names = {"APP": name, "BROKER": broker.address, "TOPIC": name, "ALERTS": alerts}

    def run_until(offset):
        def is_done():
            assert worker.poll() is None
            firing = (it for it in broker.read(alerts) if it["status"] == "firing")
            return offset in (it["origin"]["offset"] for it in firing)

        command = [sys.executable, EXAMPLE, "worker", "--without-web", "-l", "warn"]
        worker = subprocess.Popen(command, env=os.environ | names, cwd=tmp_path)
        try:
            wait_for(is_done)
            wait_for(lambda: broker.records(f"{name}.oddwatch.snapshots.{name}"))
        finally:
            worker.kill()
            worker.wait()

    broker.produce(name, events[:2300])
    run_until(1200)
    broker.produce(name, [*events[2300:], b"{broken", None], key=lambda _: b"k")
    run_until(2400)

    settings = {"kind": "event", "fields": ["amount", "size"], "entity": "payer"}
    expected = [it["time"] for it in replayed(settings, events) if it["status"] == "firing"]
    sent = {it["id"]: it["time"] for it in broker.read(alerts) if it["status"] == "firing"}
    assert list(sent.values()) == expected


def test_a_graph_over_several_partitions_is_refused(broker, name):
    broker.create(name, 2)
    with pytest.raises(InputError, match="only a part"):
        _ = _Storage(configure(broker, name, watch("graph")), keyed=True).config
