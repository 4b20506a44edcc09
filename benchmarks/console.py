"""How fast a running service answers its operators, and what being watched costs it.

Needs Chromium on the PATH, and Java and Maven for the Kafka broker.
"""

import json
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.csv
from kafka import KafkaProducer
from playwright.sync_api import sync_playwright

from benchmarks.harness import ODDWATCH, parser, print_table
from tests.kafka.broker import Broker, free_port, wait_for

FIELDS = [f"x{number}" for number in range(10)]
START = 1_799_020_800
REPEATS = 15
PHASE_SECONDS = 4


@contextmanager
def service(folder: Path, config: dict[str, Any], *options: str) -> Iterator[httpx.Client]:
    path, address = folder / "oddwatch.yml", f"127.0.0.1:{free_port()}"
    path.write_text(json.dumps(config))
    command = [ODDWATCH, "run", str(path), "--http", address, *options]
    client = httpx.Client(base_url=f"http://{address}", timeout=60)

    def is_ready() -> bool:
        with suppress(httpx.TransportError):
            return client.get("/readyz").is_success
        return False

    with subprocess.Popen(command, cwd=folder) as process, client:
        try:
            wait_for(is_ready, 600, "the service")
            yield client
        finally:
            process.kill()


@contextmanager
def repeating(work: Callable[[], Any], seconds: float) -> Iterator[None]:
    stop = threading.Event()

    def keep_working() -> None:
        while not stop.wait(seconds):
            work()

    thread = threading.Thread(target=keep_working)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def from_file(folder: Path, events: int, monitors: int, **keys: Any) -> dict[str, Any]:
    random = np.random.default_rng(0)
    columns: dict[str, Any] = {name: random.normal(size=events).round(3) for name in FIELDS}
    columns |= {"ts": START + np.arange(events), "user": random.integers(500, size=events)}
    pyarrow.csv.write_csv(pa.table(columns), folder / "events.csv")
    monitor = {"kind": "event", "fields": FIELDS, "entity": "user", **keys}
    return {
        "source": {"file": "events.csv"},
        "time": "ts",
        "monitors": {f"m{number}": monitor for number in range(monitors)},
    }


def milliseconds(work: Callable[[], Any]) -> tuple[float, float]:
    """The median and the worst, after one run to warm up."""
    times = []
    for _ in range(REPEATS + 1):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:]), max(times[1:])


def metric(client: httpx.Client, *names: str) -> list[float]:
    lines = client.get("/metrics").text.splitlines()
    return [
        sum(float(each.split()[-1]) for each in lines if each.startswith(name)) for name in names
    ]


@contextmanager
def watched(client: httpx.Client) -> Iterator[None]:
    """The requests of an open overview page, and a scrape every second."""
    paths = ("/api/status", "/api/incidents?status=resolved&limit=4")
    with (
        repeating(lambda: list(map(client.get, paths)), 2),
        repeating(lambda: client.get("/metrics"), 1),
    ):
        yield


def page_times(url: str, incident: str) -> list[list[Any]]:
    """From a click on a link to the page's content."""
    visit = """([hash, selector]) => new Promise((done) => {
        const start = performance.now();
        location.hash = hash;
        new MutationObserver((_, observer) => {
            if (!document.querySelector(selector)) return;
            observer.disconnect();
            document.body.offsetHeight;
            done(performance.now() - start);
        }).observe(document.body, {childList: true, subtree: true});
    })"""
    pages = {
        "overview": ["#/", ".monitor"],
        "incident": [f"#/incidents/{incident}", ".facts"],
        "threshold, with its preview": ["#/monitors/m7", ".tally"],
    }
    with sync_playwright() as playwright:
        quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=quiet
        ).new_page()
        page.goto(f"{url}/#/changes")
        rounds = [
            [page.evaluate(visit, each) for each in pages.values()] for _ in range(REPEATS + 1)
        ]
    return [
        [f"page in Chromium: {name}", statistics.median(times), max(times)]
        for name, times in zip(pages, zip(*rounds[1:], strict=True), strict=True)
    ]


def answers(folder: Path) -> None:
    events = 7_000
    config = from_file(folder, events, 100, fields=FIELDS[:3], threshold=1.7, resolve_after="1s")
    with service(folder, config) as client:
        while metric(client, "oddwatch_events_total")[0] < 100 * events:
            time.sleep(2)
        found = client.get("/api/incidents?offset=5000").json()

        def fetch(path: str) -> None:
            client.get(path).raise_for_status()

        incident = found["incidents"][0]["incident"]
        paths = {
            "overview": "/api/status",
            "incidents of one entity": "/api/incidents?entity=7",
            "what moved with an incident": f"/api/incidents/{incident}/related",
            "preview": "/api/monitors/m7/threshold/preview?value=1.2",
            "scrape": "/metrics",
        }
        rows = [[name, *milliseconds(partial(fetch, path))] for name, path in paths.items()]
        rows += page_times(str(client.base_url), incident)
        print_table([f"100 monitors, {found['total']:,} incidents", "median ms", "worst ms"], rows)

        shares = []
        for watching in (ExitStack(), watched(client)):
            (before,) = metric(client, "process_cpu_seconds_total")
            with watching:
                time.sleep(20)
            shares.append((metric(client, "process_cpu_seconds_total")[0] - before) / 20)
        print(f"A console and a scrape a second take {shares[1] - shares[0]:.1%} of a core.\n")


def throughput(folder: Path) -> None:
    """Works through a backlog, watched and unwatched in turns."""
    events, totals = 1_500_000, np.zeros((2, 2))
    names = ("oddwatch_events_total", "process_cpu_seconds_total")
    with service(folder, from_file(folder, events, 8)) as client:
        wait_for(lambda: metric(client, *names)[0] > 400_000, 600)
        before, phase = metric(client, *names), 0
        while phase < 24:
            with watched(client) if phase % 2 else ExitStack():
                time.sleep(PHASE_SECONDS + 0.2)
            after = metric(client, *names)
            if after[0] >= 8 * events:
                break
            totals[phase % 2] += np.subtract(after, before)
            before, phase = after, phase + 1
    alone, observed = totals[:, 0] / totals[:, 1]
    header = ["8 monitors: scores a CPU second, unwatched", "watched", "cost", "turns"]
    print_table(header, [[alone, observed, f"{1 - observed / alone:.1%}", phase]])


def propagation(folder: Path) -> None:
    """From a request to one worker until an alert from the other carries the new threshold.

    That is an upper bound: it includes the alert's way back, and up to 0.1 s of polling.
    """
    random = np.random.default_rng(0)
    monitor = {"kind": "event", "fields": FIELDS, "threshold": 9, "resolve_after": "1ms"}
    with ExitStack() as stack:
        broker = stack.enter_context(Broker())
        broker.create("events", 2)
        producer = KafkaProducer(bootstrap_servers=broker.address)
        stack.callback(producer.close, timeout=5)

        def produce() -> None:
            for row in random.normal(size=(20, len(FIELDS))).tolist():
                producer.send("events", json.dumps(dict(zip(FIELDS, row, strict=True))).encode())

        source = {"kafka": {"brokers": broker.address, "topics": "events", "start": "earliest"}}
        config = {"source": source, "monitors": {"here": monitor, "there": monitor}}
        with ExitStack() as workers, repeating(produce, 0.02):
            here = workers.enter_context(service(folder, config, "--only", "here"))
            workers.enter_context(service(folder, config, "--only", "there"))
            wait_for(lambda: here.get("/api/monitors/there").json()["surprise"], 300, "scores")
            wait_for(lambda: here.get("/api/monitors/there").json()["lag"] < 500, 300, "no backlog")
            values = iter(range(130, 200))

            def has_alerted_at(value: float) -> bool:
                latest = here.get("/api/alerts?limit=10").json()["alerts"]
                return any(each["threshold"] == value for each in latest)

            def change() -> None:
                value = next(values) / 100
                here.put("/api/monitors/there/threshold", json={"value": value}).raise_for_status()
                wait_for(partial(has_alerted_at, value), 60, "an alert with the new threshold")

            rows = [["set on one, seen in the other's alerts", *milliseconds(change)]]
    print_table(["a threshold, two Kafka workers", "median ms", "worst ms"], rows)


def main() -> None:
    parts = {each.__name__: each for each in (answers, throughput, propagation)}
    options = parser(__doc__)
    options.add_argument("--only", choices=parts)
    chosen = options.parse_args().only
    for name in [chosen] if chosen else parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
