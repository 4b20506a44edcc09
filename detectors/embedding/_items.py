"""The base of detectors that take texts, images, clips or several modalities, not a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from detectors.embedding._encoders.multi_modal import common_length
from detectors.inductive import InductiveDetector


@dataclass(frozen=True)
class Items:
    """The caller's input, untouched, and how many items it holds."""

    data: Any
    count: int

    def __len__(self) -> int:
        return self.count


class ItemDetector(InductiveDetector):
    """Its `learn` and `score` take `Items`."""

    def _checked(self, X: Any) -> Items:
        if isinstance(X, Mapping):
            return Items(X, common_length(X, X))
        if isinstance(X, str | bytes) or not hasattr(X, "__iter__"):
            raise ValueError(f"expected a list of items, got one {type(X).__name__}")
        data = X if hasattr(X, "__len__") else list(X)
        return Items(data, len(data))
