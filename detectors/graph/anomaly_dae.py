"""AnomalyDAE (Fan, Zhang and Li, 2020)."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from detectors.graph._graph import Graph
from detectors.graph._neural import geometric
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.layers import Decoder, Dense, edge_tensor
from detectors.graph._neural.sparse import Sparse
from detectors.graph._neural.structure import Structure
from detectors.graph._neural.training import NeuralDetector


class AnomalyDAE(NeuralDetector):
    """DOMINANT's score, on the mean of a graph attention layer and a layer on features alone.

    As in PyOD, the second layer embeds nodes, where the paper embeds attributes, and non-zero
    entries get no extra weight. Features count by their scale.

    >>> features, edges = [[0.0], [0.1], [0.2], [9.0]], [[0, 1, 2, 3], [1, 2, 3, 0]]
    >>> AnomalyDAE(epochs=5, random_state=0).fit(features, edge_index=edges).decision_scores_.shape
    (4,)
    """

    def __init__(
        self,
        embed_dim: int = 64,
        num_heads: int = 4,
        alpha: float = 0.5,
        dropout: float = 0.3,
        epochs: int = 100,
        lr: float = 5e-3,
        contamination: float = 0.1,
        random_state: Any = None,
        device: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self.embed_dim = embed_dim
        self.num_heads = num_heads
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
            _Attention(features, self.embed_dim, self.num_heads, self.dropout, chance),
            Dense(features, self.embed_dim, chance),
            Decoder(self.embed_dim, features, (self.alpha, 1 - self.alpha), chance),
        )

    def _inputs(self, graph: Graph, features: Tensor) -> "_Inputs":
        edges = edge_tensor(graph, features)
        (source, target), _ = geometric.utils.add_remaining_self_loops(edges, num_nodes=graph.size)
        incoming = Sparse(graph.size, target, source)
        ends = incoming.pattern.columns.long(), incoming.rows.long()
        return _Inputs(features, incoming, *ends, Structure(graph.size, edges))


class _Inputs(NamedTuple):
    features: Tensor
    incoming: Sparse
    source: Tensor
    target: Tensor
    structure: Structure


class _Attention(nn.Module):
    """Graph attention (Veličković et al., 2018), with the heads averaged."""

    def __init__(self, inputs: int, width: int, heads: int, dropout: float, chance: Chance):
        super().__init__()
        bound = math.sqrt(6 / (inputs + heads * width))
        self.weight = nn.Parameter(chance.uniform(bound, heads, width, inputs))
        self.ends = nn.Parameter(chance.uniform(math.sqrt(6 / (heads + width)), 2, heads, width))
        self.bias = nn.Parameter(chance.uniform(0, width))
        self._dropout = dropout

    def forward(self, inputs: _Inputs, chance: Chance) -> Tensor:
        features, incoming = inputs.features, inputs.incoming
        heads, width, count = self.weight.shape
        shares = self._shares(inputs)
        if self.training and self._dropout:
            shares = shares * chance.dropout(shares.shape, self._dropout)
        z: Tensor = self.bias
        for share, weight in zip(shares, self.weight / heads, strict=True):
            # Whichever is narrower, the features or their projection, crosses the edges.
            if count <= width:
                z = torch.addmm(z, incoming.weighted(share, features), weight.T)
            else:
                z = z + incoming.weighted(share, features @ weight.T)
        return z

    def _shares(self, inputs: _Inputs) -> Tensor:
        """Heads × edges: a softmax over the edges into each node."""
        size, heads = len(inputs.features), len(self.weight)
        source, target = inputs.source.expand(heads, -1), inputs.target.expand(heads, -1)
        sent, received = torch.einsum("ehw,hwi->ehi", self.ends, self.weight) @ inputs.features.T
        logits = nn.functional.leaky_relu(sent.gather(1, source) + received.gather(1, target), 0.2)
        highest = geometric.utils.scatter(logits.detach(), inputs.target, 1, size, "max")
        powers = (logits - highest.gather(1, target)).exp()
        return powers / geometric.utils.scatter(powers, inputs.target, 1, size).gather(1, target)


class _Network(nn.Module):
    def __init__(self, attention: _Attention, attributes: Dense, decoder: Decoder) -> None:
        super().__init__()
        self.attention = attention
        self.attributes = attributes
        self.decoder = decoder

    def loss(self, inputs: _Inputs, chance: Chance) -> Tensor:
        z = self._embed(inputs, chance)
        return self.decoder.loss(z, inputs.features, inputs.structure, chance)

    def scores(self, inputs: _Inputs, chance: Chance) -> Tensor:
        z = self._embed(inputs, chance)
        return self.decoder.errors(z, inputs.features, inputs.structure, chance)

    def _embed(self, inputs: _Inputs, chance: Chance) -> Tensor:
        return (self.attention(inputs, chance) + self.attributes(inputs.features).relu_()) / 2
