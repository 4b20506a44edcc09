"""LUNAR's two networks, which turn a row's neighbour distances into a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detectors.arrays import Floats
from detectors.tabular._neural.layers import Layer, forward
from detectors.tabular._neural.network import NORM_EPSILON, Network, to_array

_HIDDEN = [256, 256, 256]


class ScoreModel(Network):
    """Maps the distances straight to a score between 0 and 1."""

    def __init__(self, neighbours: int, random: np.random.Generator, device: Any) -> None:
        super().__init__(random, device)
        self.add([neighbours, *_HIDDEN], "tanh")
        self.add([_HIDDEN[-1], 1], "linear")

    def predict(self, distances: Tensor) -> Tensor:
        return self(distances)[:, 0].sigmoid()

    def frozen(self, examples: Floats) -> "FrozenScoreModel":
        return FrozenScoreModel(self.export())


@dataclass
class FrozenScoreModel:
    layers: list[Layer]

    def __call__(self, distances: Floats) -> Floats:
        logits = forward(self.layers, distances)[:, 0].astype(np.float64)
        return 0.5 + 0.5 * np.tanh(logits / 2)


class WeightModel(Network):
    """Chooses weights for the distances, and standardises their weighted mean."""

    def __init__(self, neighbours: int, random: np.random.Generator, device: Any) -> None:
        super().__init__(random, device)
        self.add([neighbours, *_HIDDEN], "relu")
        self.add([_HIDDEN[-1], neighbours], "linear")
        self._gain, self._shift = self.parameter(1.0), self.parameter(0.0)

    def predict(self, distances: Tensor) -> Tensor:
        hidden = functional.layer_norm(self(distances, slice(-1)), _HIDDEN[-1:])
        means = (self.layers[-1](hidden).softmax(dim=1) * distances).sum(dim=1)
        variance, centre = torch.var_mean(means, correction=0)
        return (means - centre) * (variance + NORM_EPSILON).rsqrt() * self._gain + self._shift

    def frozen(self, examples: Floats) -> "FrozenWeightModel":
        model = FrozenWeightModel(self.export())
        means = model(examples)
        model.gain = abs(float(to_array(self._gain))) / float(np.sqrt(means.var() + NORM_EPSILON))
        model.shift = float(to_array(self._shift)) - model.gain * float(means.mean())
        return model


@dataclass
class FrozenWeightModel:
    layers: list[Layer]
    gain: float = 1.0
    shift: float = 0.0

    def __call__(self, distances: Floats) -> Floats:
        hidden = forward(self.layers[:-1], distances)
        hidden -= hidden.mean(axis=1, keepdims=True)
        variance = np.einsum("ij,ij->i", hidden, hidden) / hidden.shape[1]
        hidden /= np.sqrt(variance + NORM_EPSILON)[:, None]
        logits = self.layers[-1](hidden).astype(np.float64)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return (weights * distances).sum(axis=1) / weights.sum(axis=1) * self.gain + self.shift
