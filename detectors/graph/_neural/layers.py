"""The layers that the graph networks are made of."""

import math

import torch
from torch import Tensor, nn

from detectors.graph._graph import Graph
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.sparse import Sparse
from detectors.graph._neural.structure import Structure


class Dense(nn.Module):
    """A linear layer that starts as torch's does or, with `glorot`, as a convolution's does."""

    def __init__(self, inputs: int, outputs: int, chance: Chance, glorot: bool = False) -> None:
        super().__init__()
        bound = math.sqrt(6 / (inputs + outputs) if glorot else 1 / inputs)
        self.weight = nn.Parameter(chance.uniform(bound, outputs, inputs))
        self.bias = nn.Parameter(chance.uniform(0 if glorot else bound, outputs))

    def forward(self, rows: Tensor) -> Tensor:
        return nn.functional.linear(rows, self.weight, self.bias)


class View:
    """A graph on the device, as an encoder reads it."""

    def __init__(self, features: Tensor, smoothing: Sparse) -> None:
        self.features = features
        self.smoothing = smoothing
        # The first convolution's input is the same in every epoch.
        self.smoothed = smoothing @ features


class Target:
    """A graph on the device, as an autoencoder reads and reconstructs it."""

    def __init__(self, graph: Graph, features: Tensor) -> None:
        edges = edge_tensor(graph, features)
        self.view = View(features, Sparse.smoothing(graph.size, edges))
        self.structure = Structure(graph.size, edges)


def edge_tensor(graph: Graph, beside: Tensor) -> Tensor:
    ends = (torch.from_numpy(each).to(beside.device) for each in (graph.source, graph.target))
    return torch.stack(list(ends)).long()


class Encoder(nn.Module):
    """Graph convolutions (Kipf and Welling, 2017), with ReLU and dropout between them."""

    def __init__(self, inputs: int, width: int, depth: int, dropout: float, chance: Chance):
        super().__init__()
        sizes = [inputs] + [width] * (depth - 1)
        self.layers = nn.ModuleList(Dense(size, width, chance, glorot=True) for size in sizes)
        self._dropout = dropout

    def forward(self, view: View, chance: Chance) -> Tensor:
        first, *others = self.layers
        z = first(view.smoothed)
        for layer in others:
            if self.training and self._dropout:
                z.mul_(chance.dropout(z.shape, self._dropout))
            z = layer(view.smoothing @ z.relu_())
        return z


class Decoder(Dense):
    """Reconstructs features by a linear layer, and edges by σ(ZZᵀ). `weights` are of the two
    errors: structure, then features."""

    def __init__(self, width: int, features: int, weights: tuple[float, float], chance: Chance):
        super().__init__(width, features, chance)
        self._weights = weights

    def loss(self, z: Tensor, features: Tensor, structure: Structure, chance: Chance) -> Tensor:
        misses = self(z).sub_(features).view(-1)
        of_structure, of_features = self._weights
        return of_structure * structure.loss(z, chance) + misses @ misses * (of_features / len(z))

    def errors(self, z: Tensor, features: Tensor, structure: Structure, chance: Chance) -> Tensor:
        misses = self(z).sub_(features).square_().sum(1)
        of_structure, of_features = self._weights
        return of_structure * structure.errors(z, chance) + of_features * misses


class Autoencoder(nn.Module):
    def __init__(self, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder

    def loss(self, target: Target, chance: Chance) -> Tensor:
        z = self.encoder(target.view, chance)
        return self.decoder.loss(z, target.view.features, target.structure, chance)

    def scores(self, target: Target, chance: Chance) -> Tensor:
        z = self.encoder(target.view, chance)
        return self.decoder.errors(z, target.view.features, target.structure, chance)
