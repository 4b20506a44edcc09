"""GUIDE (Yuan, Zhou, Yu, Huang, Chen and Xia, 2021)."""

from typing import Any

from torch import Tensor, nn

from detectors.graph._adjacency import Adjacency, common_neighbours
from detectors.graph._graph import Graph
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.layers import Autoencoder, Decoder, Encoder, Target
from detectors.graph._neural.training import NeuralDetector


class GUIDE(NeuralDetector):
    """Two autoencoders: α times the error on the graph, plus 1 − α times that on its triangles.

    As in PyOD, triangles are the only motif, where the paper counts several. Without any, the
    second autoencoder sees each node alone. It costs twice what DOMINANT does.

    >>> features, edges = [[0.0], [0.1], [0.2], [9.0]], [[0, 1, 2, 3], [1, 2, 3, 0]]
    >>> GUIDE(epochs=5, random_state=0).fit(features, edge_index=edges).decision_scores_.shape
    (4,)
    """

    def __init__(
        self,
        hidden_dim: int = 64,
        num_layers: int = 2,
        alpha: float = 0.5,
        dropout: float = 0.3,
        epochs: int = 100,
        lr: float = 5e-3,
        contamination: float = 0.1,
        random_state: Any = None,
        device: Any = "auto",
        warm_start: bool = False,
    ) -> None:
        self.hidden_dim = hidden_dim
        self.num_layers = num_layers
        self.alpha = alpha
        self.dropout = dropout
        self.epochs = epochs
        self.lr = lr
        self.contamination = contamination
        self.random_state = random_state
        self.device = device
        self.warm_start = warm_start

    def _network(self, features: int, chance: Chance) -> nn.Module:
        whole, motifs = (
            Autoencoder(
                Encoder(features, self.hidden_dim, self.num_layers, self.dropout, chance),
                Decoder(self.hidden_dim, features, (share, share), chance),
            )
            for share in (self.alpha, 1 - self.alpha)
        )
        return _Pair(whole, motifs)

    def _inputs(self, graph: Graph, features: Tensor) -> list[Target]:
        forward = Adjacency.of(graph.size, graph.source, graph.target)
        backward = Adjacency.of(graph.size, graph.target, graph.source)
        closed = common_neighbours(forward, backward) > 0
        motifs = Graph(graph.size, forward.rows[closed], forward.columns[closed])
        return [Target(graph, features), Target(motifs, features)]


class _Pair(nn.Module):
    def __init__(self, whole: Autoencoder, motifs: Autoencoder) -> None:
        super().__init__()
        self.whole = whole
        self.motifs = motifs

    def loss(self, targets: list[Target], chance: Chance) -> Tensor:
        return self.whole.loss(targets[0], chance) + self.motifs.loss(targets[1], chance)

    def scores(self, targets: list[Target], chance: Chance) -> Tensor:
        return self.whole.scores(targets[0], chance) + self.motifs.scores(targets[1], chance)
