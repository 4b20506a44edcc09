"""DOMINANT (Ding, Li, Bhanushali and Liu, 2019)."""

from typing import Any

from torch import Tensor

from detectors.graph._graph import Graph
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.layers import Autoencoder, Decoder, Encoder, Target
from detectors.graph._neural.training import NeuralDetector


class DOMINANT(NeuralDetector):
    """A graph autoencoder. A node scores α Σⱼ (Aᵢⱼ − σ(zᵢ·zⱼ))² + (1 − α) ‖xᵢ − x̂ᵢ‖².

    As in PyOD, and unlike the paper, features are decoded by a linear layer and errors stay
    squared. The sum over all nodes is estimated, so an epoch is linear in nodes and edges.
    Features count by their scale, and hubs score high whatever they do.

    >>> features, edges = [[0.0], [0.1], [0.2], [9.0]], [[0, 1, 2, 3], [1, 2, 3, 0]]
    >>> DOMINANT(epochs=5, random_state=0).fit(features, edge_index=edges).decision_scores_.shape
    (4,)
    """

    def __init__(
        self,
        hidden_dim: int = 64,
        num_layers: int = 2,
        dropout: float = 0.3,
        alpha: float = 0.5,
        epochs: int = 100,
        lr: float = 5e-3,
        contamination: float = 0.1,
        random_state: Any = None,
        device: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self.hidden_dim = hidden_dim
        self.num_layers = num_layers
        self.dropout = dropout
        self.alpha = alpha
        self.epochs = epochs
        self.lr = lr
        self.contamination = contamination
        self.random_state = random_state
        self.device = device
        self.warm_start = warm_start

    def _network(self, features: int, chance: Chance) -> Autoencoder:
        return Autoencoder(
            Encoder(features, self.hidden_dim, self.num_layers, self.dropout, chance),
            Decoder(self.hidden_dim, features, (self.alpha, 1 - self.alpha), chance),
        )

    def _inputs(self, graph: Graph, features: Tensor) -> Target:
        return Target(graph, features)
