"""What the graph benchmarks share. It imports little, so that peak memory is the detector's."""

import time
from typing import Any

import numpy as np

import detectors
from benchmarks.harness import cpu_seconds

NETWORKS = ["DOMINANT", "AnomalyDAE", "CoLA", "CONAD", "GUIDE"]
Graph = tuple[Any, Any]


def random_graph(nodes: int) -> Graph:
    """32 features, and ten edges a node: five pairs, both ways."""
    chance = np.random.default_rng(0)
    edges = chance.integers(nodes, size=(2, 5 * nodes))
    return chance.standard_normal((nodes, 32), np.float32), np.hstack([edges, edges[::-1]])


def ours(name: str, device: str, **parameters: Any) -> Any:
    on_device = {"device": device} if name in NETWORKS else {}
    return getattr(detectors, name)(**{"random_state": 0, **on_device, **parameters})


def fit_seconds(detector: Any, graph: Graph, repeats: int = 1) -> float:
    """CPU time, or wall time where a GPU does the work."""
    start = time.perf_counter()
    seconds = cpu_seconds(lambda: detector.fit(graph[0], edge_index=graph[1]), repeats)
    on_cpu = getattr(detector, "device_", "cpu") == "cpu"
    return seconds if on_cpu else (time.perf_counter() - start) / repeats


def warm_up(name: str, device: str) -> None:
    """Loads the compiled kernels."""
    brief = {"epochs": 1} if name in NETWORKS else {}
    fit_seconds(ours(name, device, **brief), random_graph(600))
