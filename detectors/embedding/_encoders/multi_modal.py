"""Early fusion: several modalities as one vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.embedding._encoders.base import BaseEncoder, checked_vectors
from detectors.embedding._encoders.resolve import resolve_encoder


class MultiModalEncoder(BaseEncoder):
    """Joins the vectors of each modality side by side, each multiplied by its weight.

    `encoders` maps a modality to an encoder, or to ``"passthrough"`` for ready numbers. An item
    given as None takes its modality's mean from `fit_encode`, and so does a whole modality.

    >>> encoder = MultiModalEncoder({"word": lambda X: list(map(len, X)), "n": "passthrough"})
    >>> _ = encoder.fit_encode({"word": ["a", "abc"], "n": [5, 7]})
    >>> encoder.encode({"word": [None], "n": [9]}).tolist()
    [[2.0, 9.0]]
    """

    def __init__(self, encoders: dict[str, Any], weights: dict[str, float] | None = None) -> None:
        if not isinstance(encoders, Mapping) or not encoders:
            raise ValueError("encoders must be a dict with at least one modality")
        if unknown := set(weights or ()) - set(encoders):
            raise ValueError(f"there is a weight, but no encoder, for {min(unknown)!r}")
        self.encoders = encoders
        self.weights = weights
        self.device: Any = "auto"
        self.means_: dict[str, Floats] = {}
        self._resolved: dict[str, BaseEncoder] = {}

    def fit_encode(self, X: Any, batch_size: int = 32, show_progress: bool = False) -> Floats:
        count, parts = self._encode_present(X, batch_size)
        self.means_ = {name: vectors.mean(axis=0) for name, (_, vectors) in parts.items()}
        return self._joined(count, parts)

    def encode(self, X: Any, batch_size: int = 32, show_progress: bool = False) -> Floats:
        return self._joined(*self._encode_present(X, batch_size))

    def _encode_present(self, X: Any, batch_size: int) -> tuple[int, dict[str, Any]]:
        count = common_length(X, self.encoders)
        parts = {}
        for name, choice in self.encoders.items():
            if name not in X:
                raise KeyError(f"the input lacks the modality {name!r}; give None if it is missing")
            rows, items = present_items(X[name])
            if not len(rows):
                continue
            if isinstance(choice, str) and choice == "passthrough":
                parts[name] = rows, checked_vectors(items, len(rows))
                continue
            if name not in self._resolved:
                self._resolved[name] = resolve_encoder(choice, self.device)
            vectors = self._resolved[name].encode(items, batch_size, False)
            parts[name] = rows, checked_vectors(vectors, len(rows))
        return count, parts

    def _joined(self, count: int, parts: dict[str, Any]) -> Floats:
        blocks = []
        for name in self.encoders:
            if name not in parts and name not in self.means_:
                raise ValueError(f"every item of the modality {name!r} is None")
            mean = self.means_[name] if name in self.means_ else np.zeros(parts[name][1].shape[1])
            block = np.tile(mean, (count, 1))
            if name in parts:
                block[parts[name][0]] = parts[name][1]
            blocks.append(block * (self.weights or {}).get(name, 1.0))
        return np.hstack(blocks)


def common_length(X: Any, names: Any) -> int:
    """How many items each modality that is given has."""
    if not isinstance(X, Mapping):
        raise TypeError(f"expected a dict from modality to data, got {type(X).__name__}")
    lengths = {name: _length(X[name]) for name in names if X.get(name) is not None}
    if not lengths:
        raise ValueError(f"the input has none of the modalities {', '.join(map(str, names))}")
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the modalities differ in length: {lengths}")
    return next(iter(lengths.values()))


def _length(data: Any) -> int:
    if isinstance(data, Mapping):
        return common_length(data, data)
    return int(data.shape[0]) if hasattr(data, "shape") else len(data)


def present_items(data: Any) -> tuple[Any, Any]:
    """The positions of a modality's items that are not None, and those items."""
    if data is None:
        return np.empty(0, int), []
    is_listed = isinstance(data, list | tuple) or getattr(data, "dtype", None) == "object"
    if not is_listed or all(item is not None for item in data):
        return np.arange(_length(data)), data
    rows = [at for at, item in enumerate(data) if item is not None]
    return np.array(rows, int), [item for item in data if item is not None]
