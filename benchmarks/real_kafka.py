"""Three labelled data sets through a real broker and `oddwatch run`, with a threshold set live."""

import json
import subprocess
import tempfile
from pathlib import Path

import httpx
import numpy as np

from benchmarks.harness import ODDWATCH, parser, print_table
from connectors.config_file import from_options
from connectors.files.event_file import EventFile
from connectors.proposal.proposal import propose
from connectors.scan.inputs import open_input
from connectors.scan.labels import covered, is_anomalous
from stream.batch import Batch
from tests.kafka.broker import Broker, free_port, wait_for

FILES = ["events/zeek_011_rare.csv.gz", "edges/darpa_weeks1-5.csv.gz", "logs/bgl.jsonl.gz"]
LIVE_THRESHOLD = "2/day"


def scored_events(url: str) -> dict[str, float]:
    lines = httpx.get(f"{url}/metrics").text.splitlines()
    counts = (line.rsplit(" ", 1) for line in lines if line.startswith("oddwatch_events_total"))
    return {labels: float(value) for labels, value in counts}


def produce(broker: Broker, topic: str, events: Batch) -> None:
    names = [name for name in events.columns if name != "label"]
    rows = zip(*(events.columns[name].strings() for name in names), strict=True)
    broker.produce(topic, (dict(zip(names, row, strict=True)) for row in rows))


def run_one(broker: Broker, path: Path, folder: Path) -> list[list[object]]:
    name, address = path.name.partition(".")[0], f"127.0.0.1:{free_port()}"
    url = f"http://{address}"
    keys = propose(open_input([str(path)], None).sample(None)).keys()
    keys |= {
        "name": name,
        "source": {"kafka": {"brokers": broker.address, "topics": [name], "start": "earliest"}},
        "sinks": [{"kafka": {"topic": f"{name}-alerts"}}],
    }
    config, file = from_options(keys), EventFile(str(path))
    events = Batch.concat([part for part, _ in file.chunks(file.format.names, config.time_field)])
    (folder / "oddwatch.yaml").write_text(json.dumps(keys))
    broker.create(name)
    cut = len(events) * 9 // 10
    produce(broker, name, events[:cut])

    def wait_until_scored(count: int) -> None:
        def is_done() -> bool:
            counts = scored_events(url).values()
            return len(counts) == len(config.monitors) and min(counts) >= count

        wait_for(is_done, 900, f"/metrics to count {count} events")

    command = [ODDWATCH, "run", str(folder / "oddwatch.yaml"), "--http", address]
    with subprocess.Popen(command) as service:
        try:
            httpx.Client(transport=httpx.HTTPTransport(retries=10)).get(f"{url}/healthz")
            wait_until_scored(cut)
            first = next(iter(config.monitors))
            change = [ODDWATCH, "threshold", "set", first, LIVE_THRESHOLD, "--url", url]
            subprocess.run(change, check=True)
            produce(broker, name, events[cut:])
            wait_until_scored(len(events))
        finally:
            service.terminate()

    latest = {alert["incident"]: alert for alert in broker.read(f"{name}-alerts")}
    anomalies, rows = events[is_anomalous(events.column("label"))], []
    for monitor, settings in config.monitors.items():
        alerts = [alert for alert in latest.values() if alert["monitor"] == monitor]
        hits = [covered(alert, settings, anomalies) for alert in alerts]
        found = len(np.unique(np.concatenate([[], *hits])))
        false = sum(not len(each) for each in hits)
        about = [name, f"{monitor} ({settings.kind})", settings.threshold]
        rows.append([*about, len(alerts), false, found, len(anomalies) - found])
        for alert in alerts[:2]:
            print(f"{name}, {monitor}: {alert['summary']}")
    return rows


def main() -> None:
    data = parser(__doc__, needs_data=True).parse_args().data
    with Broker() as broker, tempfile.TemporaryDirectory() as folder:
        rows = [row for name in FILES for row in run_one(broker, data / name, Path(folder))]
    print_table(["data", "monitor", "threshold", "incidents", "false", "found", "missed"], rows)


if __name__ == "__main__":
    main()
