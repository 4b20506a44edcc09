"""Time and peak memory on large graphs with ten edges a node, each fit in a process of its own."""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks.graph_fits import NETWORKS, fit_seconds, ours, random_graph, warm_up
from benchmarks.harness import cpu_seconds, parser, print_table


def window_seconds(nodes: int) -> float:
    """One step of a sliding window of five: the events of one interval, and the refit."""
    from stream.batch import Batch
    from stream.lane import Lane
    from stream.monitors.kinds import monitor_settings

    keys = {"from": "payer", "to": "payee", "window": "5m", "every": "1m", "max_edges": 20 * nodes}
    lane = Lane("rings", monitor_settings(kind="graph", lateness="0s", **keys))
    chance, seconds = np.random.default_rng(0), 0.0
    for minute in range(6):
        payer, payee = chance.integers(nodes, size=(2, 2 * nodes)).astype(str)
        events = Batch.of({"payer": payer, "payee": payee}, np.full(2 * nodes, 60 * minute))
        end = (minute + 1) * 60_000_000
        seconds = cpu_seconds(lambda events=events, end=end: lane.process(events, end))
    return seconds


def measure(name: str, nodes: int, device: str) -> list[Any]:
    if name == "monitor":
        rows = [["monitor, one window", window_seconds(nodes)]]
    elif name in NETWORKS:
        warm_up(name, device)
        graph, detector = random_graph(nodes), ours(name, device, epochs=0, warm_start=True)
        none = fit_seconds(detector, graph)
        two = fit_seconds(detector.set_params(epochs=2), graph)
        rows = [[f"{name}, one epoch", (two - none) / 2], [f"{name}, warm refit", two]]
    else:
        warm_up(name, device)
        rows = [[name, fit_seconds(ours(name, device), random_graph(nodes))]]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return [[what, nodes, seconds, peak] for what, seconds in rows]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("names", nargs="*", default=["AutoGraph", "SCAN", "DOMINANT", "monitor"])
    options.add_argument("--nodes", type=int, nargs="+", default=[100_000, 1_000_000])
    options.add_argument("--device", default="cpu")
    arguments = options.parse_args()
    rows = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in arguments.names:
            for nodes in arguments.nodes:
                rows += pool.submit(measure, name, nodes, arguments.device).result()
    print_table(["what", "nodes", "seconds", "peak GiB"], rows)


if __name__ == "__main__":
    main()
