"""The one training loop of the graph networks."""

import logging
from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from detectors.arrays import Floats
from detectors.checks import seed_of, whole_number
from detectors.devices import resolve_device
from detectors.graph._graph import Graph, GraphDetector
from detectors.graph._neural.chance import Chance
from detectors.state import Stateful

WARM_EPOCHS = 2
WARM_RATE = 0.1
"""Of the learning rate. At the full rate, Adam's first steps throw a trained model far off."""
_COOLING = 0.2
"""The last epochs of a cold fit slow down to the warm rate, so that it ends on no chance step."""

_log = logging.getLogger(__name__)


class NeuralDetector(GraphDetector, Stateful):
    """Subclasses give a network with `loss` and `scores`, and put a graph on the device for it.

    With `warm_start`, a later fit on as many features goes on from the last weights, briefly.
    After a fit, `device_` says where it ran, and `fallbacks_` counts the fits that ran out of
    device memory and were done on the CPU instead.
    """

    saved = ("weights_", "fits_", "fallbacks_", "_features")

    epochs: int
    lr: float
    random_state: Any
    device: Any
    warm_start: bool

    weights_: dict[str, Floats] | None = None
    fits_ = 0
    fallbacks_ = 0
    _features = 0

    @abstractmethod
    def _network(self, features: int, chance: Chance) -> Any: ...

    @abstractmethod
    def _inputs(self, graph: Graph, features: Tensor) -> Any: ...

    def check_parameters(self) -> None:
        given = self.get_params()
        for name in ("hidden_dim", "embed_dim", "num_layers", "num_heads", "epochs"):
            whole_number(name, given.get(name, 1), least=int(name != "epochs"))
        for name in ("alpha", "aug_ratio"):
            if not 0 <= given.get(name, 0) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, got {given[name]!r}")
        if not 0 <= given.get("dropout", 0) < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, got {given['dropout']!r}")
        if not self.lr > 0:
            raise ValueError(f"lr must be above 0, got {self.lr!r}")
        resolve_device(self.device)

    def set_params(self, **params: Any) -> Any:
        if params.keys() & {"hidden_dim", "embed_dim", "num_layers", "num_heads"}:
            self.weights_ = None
        return super().set_params(**params)

    def score_nodes(self, graph: Graph) -> Floats:
        device = resolve_device(self.device)
        try:
            return self._fit_on(graph, device)
        except torch.OutOfMemoryError:
            if device.type == "cpu":
                raise
        # Out here the traceback is gone, and with it the tensors that filled the device.
        torch.cuda.empty_cache()
        self.fallbacks_ += 1
        _log.warning(
            "%s ran out of memory on %s with %d nodes and %d edges; fitting on the CPU",
            *(type(self).__name__, device, graph.size, len(graph.source)),
        )
        return self._fit_on(graph, torch.device("cpu"))

    def _fit_on(self, graph: Graph, device: torch.device) -> Floats:
        features = torch.from_numpy(graph.required_features(self)).to(device)
        width = features.shape[1]
        start = self.weights_ if self.warm_start and width == self._features else None
        fits = self.fits_ if start else 0
        chance = Chance(self._seeds(fits), device)
        network, inputs = self._network(width, chance), self._inputs(graph, features)
        if start:
            network.load_state_dict({name: torch.tensor(value) for name, value in start.items()})
        _train(network, inputs, chance, self.lr * _shares_of_rate(self.epochs, warm=bool(start)))
        with torch.no_grad():
            scores = network.eval().scores(inputs, chance).cpu().numpy()
        if not np.isfinite(scores).all():
            self.weights_ = None
            raise ValueError(f"{type(self).__name__} diverged: scale the features or lower lr")
        self.weights_ = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        self.device_, self.fits_, self._features = str(device), fits + 1, width
        return scores

    def _seeds(self, fits: int) -> np.random.Generator:
        return np.random.default_rng([seed_of(self.random_state), fits])


def _shares_of_rate(epochs: int, warm: bool) -> Floats:
    if warm:
        return np.full(min(epochs, WARM_EPOCHS), WARM_RATE)
    return np.clip(np.arange(epochs, 0, -1) / max(_COOLING * epochs, 1), WARM_RATE, 1)


def _train(network: Any, inputs: Any, chance: Chance, rates: Floats) -> None:
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    with torch.enable_grad():
        for rate in rates.tolist():
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            network.loss(inputs, chance).backward()
            optimizer.step()
