"""CONAD (Xu, Huang, Zhao, Dong and Li, 2022)."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from detectors.graph._graph import Graph
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.layers import Decoder, Encoder, Target, View, edge_tensor
from detectors.graph._neural.sparse import Sparse
from detectors.graph._neural.training import NeuralDetector


class CONAD(NeuralDetector):
    """α times an autoencoder's error, plus 1 − the cosine to the node in a disturbed graph.

    As in PyOD, the disturbance swaps `aug_ratio` of the features and adds as many edges, and
    training draws the two views together; the paper plants four kinds of anomaly and pushes those
    apart. On large graphs the error outweighs the cosine, and it ranks much as DOMINANT does.

    >>> features, edges = [[0.0], [0.1], [0.2], [9.0]], [[0, 1, 2, 3], [1, 2, 3, 0]]
    >>> CONAD(epochs=5, random_state=0).fit(features, edge_index=edges).decision_scores_.shape
    (4,)
    """

    def __init__(
        self,
        hidden_dim: int = 64,
        num_layers: int = 2,
        aug_ratio: float = 0.2,
        alpha: float = 0.5,
        dropout: float = 0.3,
        epochs: int = 100,
        lr: float = 1e-3,
        contamination: float = 0.1,
        random_state: Any = None,
        device: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self.hidden_dim = hidden_dim
        self.num_layers = num_layers
        self.aug_ratio = aug_ratio
        self.alpha = alpha
        self.dropout = dropout
        self.epochs = epochs
        self.lr = lr
        self.contamination = contamination
        self.random_state = random_state
        self.device = device
        self.warm_start = warm_start

    def _network(self, features: int, chance: Chance) -> nn.Module:
        return _Network(
            Encoder(features, self.hidden_dim, self.num_layers, self.dropout, chance),
            Decoder(self.hidden_dim, features, (self.alpha, self.alpha), chance),
            self.aug_ratio,
        )

    def _inputs(self, graph: Graph, features: Tensor) -> "_Inputs":
        edges = edge_tensor(graph, features)
        return _Inputs(Target(graph, features), edges[:, edges[0] != edges[1]].int())


class _Inputs(NamedTuple):
    target: Target
    edges: Tensor
    """Without loops."""


class _Network(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder, ratio: float) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self._ratio = ratio

    def loss(self, inputs: _Inputs, chance: Chance) -> Tensor:
        target, (z, distance) = inputs.target, self._contrast(inputs, chance)
        error = self.decoder.loss(z, target.view.features, target.structure, chance)
        return error + distance.mean()

    def scores(self, inputs: _Inputs, chance: Chance) -> Tensor:
        target, (z, distance) = inputs.target, self._contrast(inputs, chance)
        return distance + self.decoder.errors(z, target.view.features, target.structure, chance)

    def _contrast(self, inputs: _Inputs, chance: Chance) -> tuple[Tensor, Tensor]:
        z = self.encoder(inputs.target.view, chance)
        other = self.encoder(self._disturbed(inputs, chance), chance)
        dot = torch.linalg.vecdot
        return z, 1 - dot(z, other) * (dot(z, z) * dot(other, other) + 1e-20).rsqrt()

    def _disturbed(self, inputs: _Inputs, chance: Chance) -> View:
        features = inputs.target.view.features
        size = len(features)
        changed, copied = (
            chance.permutation(size)[: max(1, int(size * self._ratio))] for _ in range(2)
        )
        added = chance.integers(size, 2, max(1, int(inputs.edges.shape[1] * self._ratio)))
        # Not `Sparse.smoothing`: its search for loops would wait for the device in every epoch.
        loops = torch.arange(size, device=features.device).expand(2, size)
        source, target = torch.cat([inputs.edges, added.int(), loops.int()], dim=1)
        smoothing = Sparse(size, target, source)
        scale = smoothing.pattern.starts.diff().rsqrt()
        smoothing.values = scale[smoothing.rows] * scale[smoothing.pattern.columns]
        return View(features.index_copy(0, changed, features[copied]), smoothing)
