"""The reconstruction error of a dense autoencoder."""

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


@dataclass(eq=False, repr=False)
class AutoEncoder(InductiveDetector):
    """Scores a row by its distance from what a narrow network rebuilds of it.

    The encoder has the sizes in `hidden_neuron_list`, and the decoder mirrors it. Without
    `optimizer_params`, weight decay is 1e-5. It trains on `device` and scores on the CPU.
    `use_compile`, `compile_mode` and `verbose` are PyOD's, and have no effect.

    Cost: the fit takes `epoch_num` × rows ÷ `batch_size` steps; scores do not depend on the rows.
    Blind spots: layers wider than the data learn to copy anomalies too, and so does long training
    on polluted rows.

    >>> rows = np.random.default_rng(0).normal(size=(200, 3))
    >>> AutoEncoder(epoch_num=2).fit(rows).predict([[0, 0, 0], [9, 9, 9]]).tolist()
    [0, 1]
    """

    contamination: float = 0.1
    preprocessing: bool = True
    lr: float = 1e-3
    epoch_num: int = 10
    batch_size: int = 32
    optimizer_name: str = "adam"
    device: Any = None
    random_state: Any = 42
    use_compile: bool = False
    compile_mode: str = "default"
    verbose: int = 1
    optimizer_params: dict[str, Any] | None = None
    hidden_neuron_list: Sequence[int] = (64, 32)
    hidden_activation_name: str = "relu"
    batch_norm: bool = True
    dropout_rate: float = 0.2

    def learn(self, rows: Floats) -> None:
        self.scaler_ = Standardiser.of(rows, self.preprocessing)
        network = self._network(rows.shape[1])
        options = {"weight_decay": 1e-5} if self.optimizer_params is None else self.optimizer_params
        optimizer = network.optimizer(self.optimizer_name, lr=self.lr, **options)

        def loss_of(batch: Tensor) -> Tensor:
            return mse_loss(network(batch), batch)

        inputs = network.tensor(single_precision(self.scaler_.transform(rows)))
        losses = train(optimizer, loss_of, inputs, self.epoch_num, self.batch_size, network.random)
        self.history_, self._layers = {"loss": losses}, network.export()

    def score(self, rows: Floats) -> Floats:
        return in_blocks(self._errors, rows)

    def _network(self, width: int) -> Network:
        hidden = list(self.hidden_neuron_list)
        checks.whole_number("the length of hidden_neuron_list", len(hidden))
        network = Network(np.random.default_rng(checks.seed_of(self.random_state)), self.device)
        sizes = [width, *hidden, *hidden[-2::-1]]
        network.add(
            sizes, self.hidden_activation_name, normalise=self.batch_norm, dropout=self.dropout_rate
        )
        network.add([hidden[0], width], "linear")
        return network

    def _errors(self, rows: Floats) -> Floats:
        scaled = self.scaler_.transform(rows)
        return np.sqrt(squared_lengths(scaled - forward(self._layers, single_precision(scaled))))
