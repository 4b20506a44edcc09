"""CoLA (Liu, Li, Pan, Gong, Zhou and Karypis, 2021)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from detectors.graph._graph import Graph
from detectors.graph._neural import geometric
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.layers import Encoder, View, edge_tensor
from detectors.graph._neural.sparse import Sparse
from detectors.graph._neural.training import NeuralDetector

_DROPOUT = 0.3


class CoLA(NeuralDetector):
    """Learns to tell a node from a shuffled one by its neighbours' mean c, and scores −zᵀWc.

    As in PyOD, the context is the whole neighbourhood, where the paper samples random walks.
    PyOD averages five passes with dropout; this takes one without, which is free of their noise.
    It is blind to dense groups whose members resemble one another.

    >>> features, edges = [[0.0], [0.1], [0.2], [9.0]], [[0, 1, 2, 3], [1, 2, 3, 0]]
    >>> CoLA(epochs=5, random_state=0).fit(features, edge_index=edges).decision_scores_.shape
    (4,)
    """

    def __init__(
        self,
        hidden_dim: int = 64,
        num_layers: int = 2,
        epochs: int = 100,
        lr: float = 1e-3,
        contamination: float = 0.1,
        random_state: Any = None,
        device: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self.hidden_dim = hidden_dim
        self.num_layers = num_layers
        self.epochs = epochs
        self.lr = lr
        self.contamination = contamination
        self.random_state = random_state
        self.device = device
        self.warm_start = warm_start

    def _network(self, features: int, chance: Chance) -> nn.Module:
        encoder = Encoder(features, self.hidden_dim, self.num_layers, _DROPOUT, chance)
        return _Network(encoder, self.hidden_dim, chance)

    def _inputs(self, graph: Graph, features: Tensor) -> "_Inputs":
        edges = edge_tensor(graph, features)
        source, target = edges
        shares = 1 / geometric.utils.degree(source, graph.size, torch.float32)[source]
        view = View(features, Sparse.smoothing(graph.size, edges))
        return _Inputs(view, Sparse(graph.size, source, target, shares))


class _Inputs(NamedTuple):
    view: View
    averaging: Sparse


class _Network(nn.Module):
    def __init__(self, encoder: Encoder, width: int, chance: Chance) -> None:
        super().__init__()
        self.encoder = encoder
        self.weight = nn.Parameter(chance.uniform(width**-0.5, width, width))
        self.bias = nn.Parameter(chance.uniform(width**-0.5, 1))

    def loss(self, inputs: _Inputs, chance: Chance) -> Tensor:
        view = inputs.view
        z, context = self._embed(inputs, chance)
        shuffled = view.features.index_select(0, chance.permutation(len(z)))
        other = self.encoder(View(shuffled, view.smoothing), chance)
        real, false = (torch.linalg.vecdot(each, context) + self.bias for each in (z, other))
        return (nn.functional.softplus(-real) + nn.functional.softplus(false)).mean()

    def scores(self, inputs: _Inputs, chance: Chance) -> Tensor:
        return -torch.linalg.vecdot(*self._embed(inputs, chance)) - self.bias

    def _embed(self, inputs: _Inputs, chance: Chance) -> tuple[Tensor, Tensor]:
        z = self.encoder(inputs.view, chance)
        return z, (inputs.averaging @ z) @ self.weight.T
