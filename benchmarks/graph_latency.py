"""Per-event latency while a graph refits without pause on another thread. Needs two quiet cores.

Events arrive at 1,000 a second and are polled every 10 ms, as a service polls its source.
"""

import gc
import threading
import time

import numpy as np

from benchmarks.harness import parser, print_table
from connectors.tuning import tune_process
from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings

RATE, POLL, SECONDS = 1_000, 0.01, 10


def refit(lane: Lane, nodes: int, running: threading.Event, stop: threading.Event) -> None:
    ends = np.random.default_rng(0).integers(nodes, size=(2, 5 * nodes))
    edges, minute = Batch.of({"payer": ends[0], "payee": ends[1]}, np.zeros(5 * nodes)), 0
    while not stop.is_set():
        edges.time[:], minute = minute * 60_000_000, minute + 1
        lane.process(edges, minute * 60_000_000 + 30_000_000)
        if minute == 4:
            running.set()


def latencies() -> np.ndarray:
    """Of each event, in milliseconds."""
    columns = dict(enumerate(np.random.default_rng(0).normal(size=(10, (SECONDS + 10) * RATE))))
    events = Batch.of({f"f{number}": values for number, values in columns.items()})
    lane = Lane("odd", monitor_settings(kind="event", fields=list(events.columns), threshold=6))
    lane.process(events[: 10 * RATE])
    tune_process()  # As a service does once its monitors are built.
    events, waits, done, start = events[10 * RATE :], [], 0, time.perf_counter()
    while done < len(events):
        time.sleep(POLL)
        arrived = min(int((time.perf_counter() - start) * RATE), len(events))
        lane.process(events[done:arrived])
        waits.append(time.perf_counter() - start - np.arange(done, arrived) / RATE)
        done = arrived
    gc.unfreeze()
    return 1000 * np.concatenate(waits)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--nodes", type=int, default=50_000)
    options.add_argument("--device", default="cpu")
    arguments = options.parse_args()
    rows = [["nothing", *np.quantile(latencies(), [0.5, 0.99])]]
    for detector in ("auto", {"name": "dominant", "epochs": 2}):
        keys = {"from": "payer", "to": "payee", "window": "1m", "device": arguments.device}
        lane = Lane("rings", monitor_settings(kind="graph", detector=detector, **keys))
        running, stop = threading.Event(), threading.Event()
        thread = threading.Thread(target=refit, args=(lane, arguments.nodes, running, stop))
        thread.start()
        while thread.is_alive() and not running.wait(1):
            pass
        rows.append([lane.settings.detector.name, *np.quantile(latencies(), [0.5, 0.99])])
        stop.set()
        thread.join()
    print_table(["refitting", "median ms", "p99 ms"], rows)


if __name__ == "__main__":
    main()
