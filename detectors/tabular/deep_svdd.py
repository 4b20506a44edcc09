"""Deep support vector data description."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import mse_loss

from detectors import checks
from detectors.arrays import Floats
from detectors.inductive import InductiveDetector
from detectors.tabular._blocks import in_blocks
from detectors.tabular._neural.layers import forward, single_precision
from detectors.tabular._neural.network import Network, train
from detectors.tabular._spread import Standardiser, squared_lengths

_LEAST_OFFSET = 0.1
"""A centre at the origin would be reached by zero weights."""


@dataclass(eq=False, repr=False)
class DeepSVDD(InductiveDetector):
    """Trains a network to map rows close to a centre, and scores the squared distance from it.

    Ruff et al., 2018. Layers have no biases, lest all rows be mapped to one point. `use_ae` adds a
    decoder's error to the training loss. `n_features` is optional; `validation_size` and `verbose`
    are PyOD's, and have no effect. It trains on `device` and scores on the CPU.

    Cost: the fit takes `epochs` × rows ÷ `batch_size` steps; scores do not depend on the rows.
    Blind spots: results vary with the seed, and anomalies in the training rows are pulled in too.

    >>> rows = np.random.default_rng(0).normal(size=(200, 3))
    >>> DeepSVDD(epochs=2, random_state=0).fit(rows).predict([[0.5, 0.5, 0], [9, 9, 9]]).tolist()
    [0, 1]
    """

    n_features: int | None = None
    c: Any = None
    use_ae: bool = False
    hidden_neurons: Sequence[int] | None = None
    hidden_activation: str = "relu"
    output_activation: str = "sigmoid"
    optimizer: str = "adam"
    epochs: int = 100
    batch_size: int = 32
    dropout_rate: float = 0.2
    l2_regularizer: float = 5e-7
    validation_size: float = 0.1
    preprocessing: bool = True
    verbose: int = 1
    random_state: Any = None
    contamination: float = 0.1
    learning_rate: float = 1e-4
    device: Any = "cpu"

    def learn(self, rows: Floats) -> None:
        if self.n_features not in (None, rows.shape[1]):
            raise ValueError(f"n_features is {self.n_features}, but the rows have {rows.shape[1]}")
        self.scaler_ = Standardiser.of(rows, self.preprocessing)
        scaled = single_precision(self.scaler_.transform(rows))
        sizes = [rows.shape[1], *(self.hidden_neurons or (64, 32))]
        network, depth = self._network(sizes), len(sizes) - 1
        self.c_ = self._centre(forward(network.export()[:depth], scaled))
        centre = network.tensor(self.c_)

        def loss_of(batch: Tensor) -> Tensor:
            mapped = network(batch, slice(depth))
            loss = mse_loss(mapped, centre.expand_as(mapped), reduction="sum") / len(batch)
            if self.use_ae:
                loss = loss + mse_loss(network(mapped, slice(depth, None)), batch)
            return loss

        optimizer = network.optimizer(
            self.optimizer, lr=self.learning_rate, weight_decay=self.l2_regularizer
        )
        inputs = network.tensor(scaled)
        losses = train(optimizer, loss_of, inputs, self.epochs, self.batch_size, network.random)
        self.history_, self._layers = {"loss": losses}, network.export()[:depth]

    def score(self, rows: Floats) -> Floats:
        return in_blocks(self._distances, rows, size=1024)

    def _network(self, sizes: list[int]) -> Network:
        network = Network(np.random.default_rng(checks.seed_of(self.random_state)), self.device)
        activation, dropout = self.hidden_activation, self.dropout_rate
        network.add(sizes[:2], activation, bias=False)
        network.add(sizes[1:-1], activation, bias=False, dropout=dropout)
        network.add(sizes[1:][-2:], activation, bias=False)
        if self.use_ae:
            network.add(sizes[:0:-1], activation, bias=False, dropout=dropout)
            network.add(sizes[1::-1], self.output_activation, bias=False)
        return network

    def _centre(self, mapped: Floats) -> Floats:
        if self.c is None:
            mean = mapped.mean(axis=0)
            return np.copysign(np.maximum(np.abs(mean), _LEAST_OFFSET), mean)
        centre, width = np.asarray(self.c, np.float32), mapped.shape[1]
        if centre.shape not in ((), (width,)) or not centre.any() or not np.isfinite(centre).all():
            raise ValueError(f"c must be one finite number or {width}, not all zero")
        return np.full(width, centre)

    def _distances(self, rows: Floats) -> Floats:
        scaled = single_precision(self.scaler_.transform(rows))
        return squared_lengths(forward(self._layers, scaled) - self.c_)
