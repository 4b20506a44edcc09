"""Dense layers as plain arrays, and the activations that they can use."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from detectors.arrays import Floats

_LARGEST_INPUT = 1e12
"""Leaves room in single precision for a square and a sum."""

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "linear": lambda values: values,
    "relu": lambda values: np.maximum(values, 0, out=values),
    "leaky_relu": lambda values: np.maximum(values, 0.01 * values),
    "elu": lambda values: np.maximum(values, np.expm1(np.minimum(values, 0))),
    "softplus": lambda values: np.logaddexp(values, 0),
    "tanh": lambda values: np.tanh(values, out=values),
    "sigmoid": lambda values: 0.5 + 0.5 * np.tanh(0.5 * values),
}
"""Named as in ``torch.nn.functional``."""


@dataclass(frozen=True)
class Layer:
    weights: Floats
    """Inputs × outputs."""
    bias: Floats
    activation: str

    def __call__(self, values: Floats) -> Floats:
        values = values @ self.weights
        values += self.bias
        return ACTIVATIONS[self.activation](values)


def single_precision(rows: Floats) -> Floats:
    return np.minimum(np.maximum(rows, -_LARGEST_INPUT), _LARGEST_INPUT).astype(np.float32)


def forward(layers: list[Layer], values: Floats) -> Floats:
    for layer in layers:
        values = layer(values)
    return values
