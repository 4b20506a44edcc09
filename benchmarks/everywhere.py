"""Every kind of monitor through every interface, and every detector, in events per CPU second.

Start-up is left out: `benchmarks.scan` measures it. Peers of single detectors are in
`benchmarks.catalogue`, `benchmarks.graph_speed` and `benchmarks.embedding_speed`.
"""

import contextlib
import io
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import cpu_seconds, parser, print_table
from benchmarks.river_peer import score_file
from benchmarks.synthetic import json_lines, numeric_blocks, numeric_fields, write
from connectors.config_file import from_options
from connectors.kafka.service import KafkaService
from connectors.scan.inputs import open_input
from connectors.scan.replay import replay
from connectors.scan.results import Destinations
from detectors import catalogue
from stream.batch import Batch
from stream.engine import Engine
from stream.errors import InputError
from tests.kafka.broker import Broker, wait_for

FORMATS = ("csv", "jsonl", "parquet")
VERBS = pa.array([f"{verb} request from " for verb in ("read", "write", "login", "list", "sync")])


@dataclass(frozen=True)
class Case:
    name: str
    monitor: dict[str, Any]
    width: int = 3
    monitors: int = 1
    large: int = 300_000

    def blocks(self, count: int) -> Iterator[dict[str, Any]]:
        users = 0 if self.monitor["kind"] == "event" else 1_000
        for block in numeric_blocks(count, self.width, users, per_second=100):
            if "text" in self.monitor:
                verbs = VERBS.take(np.arange(len(block["ts"])) % len(VERBS))
                block["line"] = pc.binary_join_element_wise(verbs, block["user"], "")
            yield block

    def keys(self) -> dict[str, Any]:
        return {"time": "ts", "monitors": {f"m{n}": self.monitor for n in range(self.monitors)}}


EVENT = Case("event, 3 fields", {"kind": "event", "fields": numeric_fields(3)})
POINTS = Case("series, points", {"kind": "series", "value": "f0", "entity": "user"})
GRAPH = Case("graph", {"kind": "graph", "from": "user", "to": "peer", "window": "1m"})
CASES = [
    EVENT,
    Case("event, 300 fields", {"kind": "event", "fields": numeric_fields(300)}, 300, large=30_000),
    replace(EVENT, name="event, 3 fields, 50 monitors", monitors=50, large=30_000),
    POINTS,
    Case(
        "series, counts", {"kind": "series", "aggregate": "count", "every": "1m", "entity": "user"}
    ),
    GRAPH,
    Case("embedding, log lines", {"kind": "embedding", "text": "line"}, large=100_000),
]


def through_python(case: Case, count: int) -> float:
    blocks, config = list(case.blocks(count)), from_options(case.keys())

    def work() -> None:
        engine = Engine(config.monitors)
        for block in blocks:
            engine.process(Batch.of(block, block["ts"]))
        engine.finish()

    return count / cpu_seconds(work)


def through_scan(case: Case, count: int, path: Path) -> float:
    config = from_options(case.keys())
    write(path, case.blocks(count))
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        spent = cpu_seconds(lambda: replay(open_input([str(path)], config), config, Destinations()))
    return count / spent


def through_kafka(case: Case, count: int, broker: Broker) -> float:
    topic = f"t{uuid.uuid4().hex[:8]}"
    broker.create(topic)
    source = {"kafka": {"brokers": broker.address, "topics": [topic], "start": "earliest"}}
    config, stop = from_options({**case.keys(), "name": topic, "source": source}), threading.Event()
    broker.produce(
        topic, (line for each in case.blocks(count) for line in json_lines(each).splitlines())
    )
    with KafkaService(config) as service:

        def is_done() -> bool:
            seen = sum(status["counters"]["events"] for status in service.statuses())
            return seen == count * case.monitors

        started, worker = time.process_time(), threading.Thread(target=service.run, args=(stop,))
        worker.start()
        try:
            wait_for(is_done, 600, "the topic to be scored")
            return count / (time.process_time() - started)
        finally:
            stop.set()
            worker.join()


def through_river(case: Case, folder: Path) -> Any:
    if case.monitor["kind"] != "event":
        return ""
    path = write(folder / "peer.jsonl", case.blocks(5_000))
    return 5_000 / case.monitors / cpu_seconds(lambda: score_file(str(path)), repeats=2)


def interfaces(folder: Path) -> None:
    rows = []
    with Broker() as broker:
        through_kafka(EVENT, 1_000, broker)  # Loads the client's code and the record parser.
        for case in CASES:
            through_scan(case, 10_000, folder / "warm.csv")  # Loads the kernels and models.
            for count in (5_000, case.large):
                scans = [through_scan(case, count, folder / f"events.{end}") for end in FORMATS]
                rates = [through_python(case, count), *scans, through_kafka(case, count, broker)]
                rows.append([case.name, count, *rates, through_river(case, folder)])
    print_table(
        ["monitor", "events", "Python", "CSV", "JSON Lines", "Parquet", "Kafka", "River"], rows
    )


def detectors() -> None:
    wide = Case("event", {"kind": "event", "fields": numeric_fields(10)}, 10)
    rows = []
    for family, case in (("tabular", wide), ("series", POINTS), ("graph", GRAPH)):
        for name in catalogue.names(family):
            chosen = replace(case, monitor={**case.monitor, "detector": name})
            try:
                through_python(chosen, 7_000 if family == "graph" else 1_000)
                rows.append([family, name, through_python(chosen, 50_000)])
            except InputError as error:
                rows.append([family, name, f"needs more settings: {error}"])
    print_table(["family", "detector", "events per CPU second"], rows)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=["interfaces", "detectors"])
    only = options.parse_args().only
    if only != "detectors":
        with tempfile.TemporaryDirectory() as folder:
            interfaces(Path(folder))
    if only != "interfaces":
        detectors()


if __name__ == "__main__":
    main()
