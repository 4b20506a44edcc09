"""An attributed graph, and the contract of the detectors that score its nodes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.base import Detector

MAX_NODES = 2**31 - 1


@dataclass(frozen=True)
class Graph:
    """Edge i goes from `source[i]` to `target[i]`. Edges may repeat, and may be loops."""

    size: int
    source: Ints
    target: Ints
    features: Floats | None = None

    @classmethod
    def of(cls, X: Any, edge_index: Any = None, dtype: Any = np.float32) -> "Graph":
        """From a PyTorch Geometric `Data`, or from features and a 2 × edges array."""
        if hasattr(X, "edge_index"):
            features, size = _checked_features(X.x, dtype), X.num_nodes or 0
            edge_index = [[], []] if X.edge_index is None else X.edge_index
        elif edge_index is None or X is None:
            raise ValueError("give a PyTorch Geometric Data, or features X with edge_index=")
        else:
            features = _checked_features(X, dtype)
            size = len(features) if features is not None else 0
        if not 0 < size <= MAX_NODES:
            raise ValueError(f"a graph needs 1 to {MAX_NODES:,} nodes, got {size:,}")
        if features is not None and len(features) != size:
            raise ValueError(f"the graph has {size} nodes but {len(features)} rows of features")
        source, target = _checked_edges(edge_index, size)
        return cls(size, source, target, features)

    def required_features(self, detector: object) -> Floats:
        if self.features is None or not self.features.shape[1]:
            raise ValueError(f"{type(detector).__name__} requires node features (data.x)")
        return self.features


def _as_array(values: Any) -> Any:
    if hasattr(values, "detach"):
        return values.detach().cpu().to_dense().numpy()
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)


def _checked_features(X: Any, dtype: Any) -> Floats | None:
    if X is None:
        return None
    with np.errstate(over="ignore"):
        features = np.require(_as_array(X), dtype, ["C", "W"])
    if features.ndim != 2:
        raise ValueError(f"expected a table of nodes and features, got shape {features.shape}")
    if features.size and not np.isfinite([features.min(), features.max()]).all():
        raise ValueError("node features hold NaN, infinity or a number too large for float32")
    return features


def _checked_edges(edge_index: Any, size: int) -> Ints:
    edges = _as_array(edge_index)
    if not edges.size:
        return np.zeros((2, 0), np.int32)
    if edges.ndim != 2 or len(edges) != 2:
        raise ValueError(f"edge_index must have shape (2, edges), got {edges.shape}")
    if edges.dtype.kind not in "iu" and (edges.dtype.kind != "f" or (edges % 1 != 0).any()):
        raise ValueError("edge_index must hold whole numbers")
    if edges.min() < 0 or edges.max() >= size:
        stray = edges.min() if edges.min() < 0 else edges.max()
        raise ValueError(f"edge_index names node {stray}, but the nodes are 0 to {size - 1}")
    return np.array(edges, np.int32, order="C")


class GraphDetector(Detector, ABC):
    """Transductive: it scores the nodes of the graph that it is fitted on, and no others.

    Subclasses write `score_nodes`, which monitors call directly.
    """

    @abstractmethod
    def score_nodes(self, graph: Graph) -> Floats:
        """Fits on the graph and returns one score for each node."""

    def check_parameters(self) -> None:
        """Raises ValueError for a parameter that no graph could be fitted with."""

    def fit(self, X: Any, y: Any = None, edge_index: Any = None) -> Self:
        self.check_parameters()
        return self._record_training_scores(self.score_nodes(Graph.of(X, edge_index)))

    def fit_predict(self, X: Any, y: Any = None, edge_index: Any = None) -> Ints:
        return self.fit(X, y, edge_index).labels_

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise NotImplementedError(
            f"{type(self).__name__} is transductive: it scores only the graph that it was fitted "
            "on. Call fit on the new graph, then read decision_scores_ or labels_."
        )

    decision_function = predict = predict_proba = _refuse
    predict_confidence = predict_with_rejection = _refuse
