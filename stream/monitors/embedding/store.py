"""The vectors of one medium: the rolling buffer, and a cache of items that have left it."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from detectors.arrays import Floats
from detectors.state import State, Stateful

Key = float
"""53 bits of a hash of an item's content, so that a row of floats holds it exactly."""


class Item(NamedTuple):
    vector: Floats
    label: str
    """What alerts show of it. For a text, the text."""


def keys_of(hashes: Any) -> Floats:
    return (np.asarray(hashes, np.uint64) >> np.uint64(11)).astype(np.float64)


class Store(Stateful):
    """Items in use are saved and never evicted. Up to `cache` others only spare the encoder."""

    def __init__(self, cache: int) -> None:
        self.in_use: dict[Key, Item] = {}
        self.evicted = 0
        self._cached: dict[Key, Item] = {}
        self._cache = cache

    def __len__(self) -> int:
        return len(self.in_use) + len(self._cached)

    def revive(self, key: Key) -> Floats | None:
        """Takes an item's vector out of the cache."""
        item = self._cached.pop(key, None)
        return item and item.vector

    def add(self, key: Key, vector: Floats, label: str) -> None:
        self.in_use[key] = Item(np.array(vector, np.float32), label)

    def vectors(self, keys: Iterable[Key]) -> Floats:
        return np.array([self.in_use[key].vector for key in keys], np.float64)

    def labels(self, keys: Iterable[Key]) -> list[str]:
        return [self.in_use[key].label for key in keys]

    def keep_only(self, keys: set[Key]) -> None:
        """Moves the other items to the cache, from which the longest unused fall out."""
        for key in [key for key in self.in_use if key not in keys]:
            self._cached[key] = self.in_use.pop(key)
        for key in list(islice(self._cached, max(len(self._cached) - self._cache, 0))):
            del self._cached[key]
            self.evicted += 1

    def state(self) -> State:
        vectors = [item.vector for item in self.in_use.values()]
        return {
            "keys": np.array(list(self.in_use)),
            "widths": np.array([len(vector) for vector in vectors], np.int32),
            "vectors": np.concatenate([np.empty(0, np.float32), *vectors]),
            "labels": self.labels(self.in_use),
            "evicted": self.evicted,
        }

    def restore(self, state: State) -> None:
        vectors = np.split(state["vectors"], np.cumsum(state["widths"]))[:-1]
        self.in_use, self.evicted = {}, state["evicted"]
        for key, vector, label in zip(
            state["keys"].tolist(), vectors, state["labels"], strict=True
        ):
            self.add(key, vector, label)
