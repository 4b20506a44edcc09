"""Fits a graph detector of another library, such as PyGOD or PyOD."""

import copy
import sys
from typing import Any

import numpy as np
import torch

from detectors.arrays import Floats
from detectors.graph._graph import Graph
from detectors.graph._neural import geometric


def fit_foreign(chosen: type, parameters: dict[str, Any], graph: Graph) -> Floats:
    edges = torch.from_numpy(np.stack([graph.source, graph.target])).long()
    data = geometric.data.Data(x=torch.from_numpy(graph.features), edge_index=edges)
    _supply_missing_loader()
    # These libraries draw from torch's global generator.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        detector = chosen(**parameters)
        detector.fit(data)
    scores = getattr(detector, "decision_score_", None)  # PyGOD's spelling, then PyOD's.
    scores = torch.as_tensor(detector.decision_scores_ if scores is None else scores)
    return scores.detach().cpu().numpy()


def _supply_missing_loader() -> None:
    """PyGOD's networks read even a whole graph through a sampler that pip does not install."""
    if geometric.typing.WITH_PYG_LIB or geometric.typing.WITH_TORCH_SPARSE:
        return
    for name in ("pygod.detector.base", "pygod.detector.gadnr"):
        if name in sys.modules:
            vars(sys.modules[name])["NeighborLoader"] = _WholeGraph


class _WholeGraph:
    """A loader of one batch."""

    def __init__(self, data: Any, *ignored: Any, **also_ignored: Any) -> None:
        self._data = data

    def __iter__(self) -> Any:
        batch = copy.copy(self._data)
        batch.batch_size = batch.num_nodes
        batch.n_id = batch.input_id = torch.arange(batch.num_nodes)
        yield batch
