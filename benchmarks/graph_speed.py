"""Graph detectors beside PyOD's: cold fits, warm refits, and quality over many windows.

PyOD's networks are timed on two epochs and extrapolated to a hundred. Its Radar and ANOMALOUS are
timed on one iteration at a quarter of the nodes, and extrapolated by the cube of the size.
"""

import importlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from benchmarks.graph_fits import NETWORKS, fit_seconds, ours, random_graph, warm_up
from benchmarks.harness import parser, print_table


def rewired(edges: Any, chance: np.random.Generator, nodes: int) -> Any:
    """With a tenth of the pairs replaced."""
    pairs = edges[:, : edges.shape[1] // 2].copy()
    chosen = np.flatnonzero(chance.random(pairs.shape[1]) < 0.1)
    pairs[:, chosen] = chance.integers(nodes, size=(2, len(chosen)))
    return np.hstack([pairs, pairs[::-1]])


def pyod_seconds(name: str, nodes: int) -> float:
    peer = getattr(importlib.import_module(f"pyod.models.pyg_{name.lower()}"), name)
    if name == "SCAN":
        return fit_seconds(peer(), random_graph(nodes), 3)
    if name not in NETWORKS:
        return fit_seconds(peer(max_iter=1), random_graph(nodes // 4)) * 4**3 * 100
    fit_seconds(peer(epochs=1), random_graph(100))
    none, two = (fit_seconds(peer(epochs=epochs), random_graph(nodes)) for epochs in (0, 2))
    return none + (two - none) * 50


def pyod_seconds_on_gpu(nodes: int, device: str) -> float:
    """PyOD has no device setting, so torch's default device moves its DOMINANT there."""
    import torch
    from pyod.models.pyg_dominant import DOMINANT
    from torch_geometric.data import Data

    features, edges = (torch.tensor(each, device=device) for each in random_graph(nodes))
    with torch.device(device):
        DOMINANT(epochs=1).fit(Data(features, edges))
        start = time.perf_counter()
        DOMINANT().fit(Data(features, edges))
    return time.perf_counter() - start


def cold(names: list[str], nodes: int, device: str) -> None:
    rows = []
    for name in names or ["SCAN", "Radar", "ANOMALOUS", *NETWORKS]:
        warm_up(name, device)
        seconds = fit_seconds(ours(name, device), random_graph(nodes), 1 if name in NETWORKS else 3)
        on_gpu = name == "DOMINANT" and device.startswith("cuda")
        theirs = pyod_seconds_on_gpu(nodes, device) if on_gpu else pyod_seconds(name, nodes)
        rows.append([name, seconds, theirs, theirs / seconds])
    print_table(["cold fit", "seconds", "PyOD", "times faster"], rows)


def warm(names: list[str], nodes: int, device: str) -> None:
    features, edges = random_graph(nodes)
    changed = features, rewired(edges, np.random.default_rng(1), nodes)
    rows = []
    for name in names or NETWORKS:
        warm_up(name, device)
        old, new = ours(name, device, warm_start=True), ours(name, device)
        old.fit(features, edge_index=edges)
        seconds, cold_seconds = fit_seconds(old, changed), fit_seconds(new, changed)
        agreement = spearmanr(old.decision_scores_, new.decision_scores_)[0]
        rows.append([name, seconds, cold_seconds / seconds, agreement])
    print_table(["warm refit", "seconds", "times faster than cold", "Spearman with cold"], rows)


def windows(names: list[str], nodes: int, device: str) -> None:
    """In each window a tenth of the edges change, and another 2% of nodes have wider features."""
    rows = []
    for name in names or ["DOMINANT"]:
        chance, detector = np.random.default_rng(1), ours(name, device, warm_start=True)
        features, edges = random_graph(nodes)
        for window in range(201):
            odd, edges = chance.random(nodes) < 0.02, rewired(edges, chance, nodes)
            shown = features * np.where(odd, 1.3, 1)[:, None]
            scores = detector.fit(shown, edge_index=edges).decision_scores_
            if window in (1, 100, 200):
                fresh = ours(name, device).fit(shown, edge_index=edges).decision_scores_
                areas = [roc_auc_score(odd, each) for each in (scores, fresh)]
                rows.append([name, window, *areas, spearmanr(scores, fresh)[0]])
    print_table(["detector", "window", "AUROC warm", "AUROC cold", "Spearman"], rows)


def main() -> None:
    parts: dict[str, Callable[..., None]] = {"cold": cold, "warm": warm, "windows": windows}
    options = parser(__doc__)
    options.add_argument("part", choices=parts)
    options.add_argument("names", nargs="*", help="detectors")
    options.add_argument("--nodes", type=int, default=10_000)
    options.add_argument("--device", default="cpu")
    arguments = options.parse_args()
    parts[arguments.part](arguments.names, arguments.nodes, arguments.device)


if __name__ == "__main__":
    main()
