"""A trainable stack of dense layers that draws only from the generator it is given."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from detectors import checks
from detectors.arrays import Floats
from detectors.devices import resolve_device
from detectors.tabular._neural.layers import ACTIVATIONS, Layer

NORM_EPSILON = 1e-5
OPTIMIZERS = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
    "adadelta": torch.optim.Adadelta,
    "adamax": torch.optim.Adamax,
    "nadam": torch.optim.NAdam,
    "asgd": torch.optim.ASGD,
    "rmsprop": torch.optim.RMSprop,
}


class Network:
    """torch's own modules are not used, because they draw from the global generator."""

    def __init__(self, random: np.random.Generator, device: Any) -> None:
        self.random = random
        self.device = resolve_device(str(device or "auto"))
        self.parameters: list[Tensor] = []
        self.layers: list[Dense] = []

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def parameter(self, values: Any) -> Tensor:
        self.parameters.append(self.tensor(values).requires_grad_())
        return self.parameters[-1]

    def add(self, sizes: Sequence[int], activation: str, **options: Any) -> None:
        """Appends a layer between each two sizes. The options are those of `Dense`."""
        checks.one_of("the activation", activation, ACTIVATIONS)
        for inputs, outputs in pairwise(sizes):
            checks.whole_number("the size of a layer", outputs)
            self.layers.append(Dense(self, inputs, outputs, activation, **options))

    def __call__(self, values: Tensor, layers: slice = slice(None)) -> Tensor:
        for layer in self.layers[layers]:
            values = layer(values)
        return values

    def optimizer(self, name: str, **options: Any) -> torch.optim.Optimizer:
        checks.one_of("the optimizer", name, OPTIMIZERS)
        if name in ("adam", "adamw") and self.device.type in ("cpu", "cuda"):
            options = {"fused": True, **options}
        return OPTIMIZERS[name](self.parameters, **options)

    def export(self) -> list[Layer]:
        layers = [layer.export() for layer in self.layers]
        if not all(np.isfinite(layer.weights).all() for layer in layers):
            raise ValueError("training diverged: lower the learning rate, or scale the fields")
        return layers


class Dense:
    """A linear map, optional batch normalisation, an activation, then dropout."""

    def __init__(
        self,
        network: Network,
        inputs: int,
        outputs: int,
        activation: str,
        bias: bool = True,
        normalise: bool = False,
        dropout: float = 0.0,
    ) -> None:
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout_rate must be in [0, 1), got {dropout}")
        self._network, self._activation, self._dropout = network, activation, dropout
        bound, uniform = inputs**-0.5, network.random.uniform
        self._weights = network.parameter(uniform(-bound, bound, (outputs, inputs)))
        biased = bias and not normalise
        self._bias = network.parameter(uniform(-bound, bound, outputs)) if biased else None
        self._norm: list[Tensor] = []
        if normalise:
            running = [network.tensor(make(outputs)) for make in (np.zeros, np.ones)]
            learned = [network.parameter(make(outputs)) for make in (np.ones, np.zeros)]
            self._norm = running + learned

    def __call__(self, values: Tensor) -> Tensor:
        values = functional.linear(values, self._weights, self._bias)
        if self._norm:
            mean, variance, gain, shift = self._norm
            values = functional.batch_norm(values, mean, variance, gain, shift, training=True)
        if self._activation != "linear":
            values = getattr(functional, self._activation)(values)
        if self._dropout:
            kept = self._network.random.random(values.shape, np.float32) >= self._dropout
            values = values * self._network.tensor(kept / np.float32(1 - self._dropout))
        return values

    def export(self) -> Layer:
        """With normalisation folded into the weights, and without dropout."""
        weights = to_array(self._weights).T
        bias = np.zeros_like(weights[0]) if self._bias is None else to_array(self._bias)
        if self._norm:
            mean, variance, gain, shift = map(to_array, self._norm)
            scale = gain / np.sqrt(variance + NORM_EPSILON)
            weights, bias = weights * scale, shift - mean * scale
        return Layer(np.ascontiguousarray(weights), bias, self._activation)


def to_array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy().copy()


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    """One step of training. Returns the loss."""
    loss.backward()
    optimizer.step()
    for parameter in optimizer.param_groups[0]["params"]:
        parameter.grad = None
    return loss.item()


def train(
    optimizer: torch.optim.Optimizer,
    loss_of: Callable[[Tensor], Tensor],
    rows: Tensor,
    epochs: int,
    batch_size: int,
    random: np.random.Generator,
) -> list[float]:
    """Passes over the rows in shuffled, full batches. Returns each pass's mean loss."""
    checks.whole_number("the number of epochs", epochs)
    checks.whole_number("batch_size", batch_size)
    batch_size = min(batch_size, len(rows))
    used = len(rows) // batch_size * batch_size
    history = []
    for _ in range(epochs):
        batches = rows[torch.from_numpy(random.permutation(len(rows))[:used])].split(batch_size)
        history.append(float(np.mean([descend(optimizer, loss_of(batch)) for batch in batches])))
    return history
