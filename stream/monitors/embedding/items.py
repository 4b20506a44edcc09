"""The model of one medium. It takes keys, and scores each distinct item once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.embedding._fusion import TextModel, unit
from detectors.embedding._standard import Standardiser
from detectors.tabular._neighbors.index import Neighbors
from stream.errors import InputError
from stream.monitors.embedding.media import Medium, Text
from stream.monitors.embedding.store import Key
from stream.monitors.inductive.foreign import Model

_NEAR = 5
_MAX_REMEMBERED = 65_536
_SLIGHTEST_CHANGE = 1e-3
"""A dimension's scale is at least this share of its size, so that jitter is not an event."""


class ItemModel:
    """By default `TextModel` for text, and otherwise the mean distance to the nearest five.

    `new_detector` makes a tabular detector to use instead, on standardised vectors.
    """

    def __init__(self, medium: Medium, new_detector: Callable[[], Model] | None, device: Any):
        self._medium, self._store = medium, medium.store
        self._new_detector = new_detector
        self._device = device
        self._is_text = isinstance(medium, Text)
        self._scores: dict[Key, float] = {}

    def learn(self, rows: Floats) -> None:
        distinct, self._places, counts = np.unique(rows[:, 0], False, True, True)
        self._keys, self._counts = distinct.tolist(), counts
        vectors = self._store.vectors(self._keys)
        if self._is_text and self._new_detector is None:
            self._text = TextModel(self._store.labels(self._keys), vectors, counts, self._device)
            return
        self._standard = standard = Standardiser(vectors[self._places])
        standard.scale_ = np.maximum(standard.scale_, _SLIGHTEST_CHANGE * np.abs(standard.mean_))
        learned = standard.transform(vectors)[self._places]
        if self._new_detector is None:
            self._index = Neighbors(learned, device=self._device)
            return
        self._detector = self._new_detector()
        try:
            self._detector.learn(learned)
        except (ValueError, TypeError) as error:
            raise InputError(f"the detector cannot be fitted: {error}") from error

    def own_scores(self) -> Floats | None:
        """Of the learned rows, each scored without itself, if the detector can do that."""
        if self._new_detector is not None:
            return None
        if self._is_text:
            return self._text.own_scores[self._places]
        return self._index.nearest_others(_NEAR)[0].mean(axis=1)

    def score(self, rows: Floats) -> Floats:
        distinct, places = np.unique(rows[:, 0], return_inverse=True)
        if len(self._scores) > _MAX_REMEMBERED:
            self._scores.clear()
        keys = distinct.tolist()
        if new := [key for key in keys if key not in self._scores]:
            self._scores.update(zip(new, self._score(new).tolist(), strict=True))
        return np.array([self._scores[key] for key in keys])[places]

    def points(self, keys: list[Key]) -> Floats:
        """Vectors on a scale where Euclidean distance says how alike items are."""
        vectors = self._store.vectors(keys)
        return unit(vectors) if self._is_text else self._standard.transform(vectors)

    def gaps(self, keys: list[Key]) -> Floats:
        """How far each point is from the nearest learned item other than itself."""
        distances, rows = self._learned.nearest(self.points(keys), 2)
        is_itself = np.array(self._keys)[rows[:, 0]] == keys
        return np.where(is_itself, distances[:, -1], distances[:, 0])

    def neighbours(self, key: Key, count: int) -> list[tuple[str, float]]:
        """The nearest other learned items: labels, and distances as alerts show them."""
        distances, rows = self._learned.nearest(self.points([key]), count + 1)
        found = zip((self._keys[row] for row in rows[0]), self._shown(distances[0]), strict=True)
        return [(self._store.in_use[at].label, far) for at, far in found if at != key][:count]

    def times_learned(self, key: Key) -> tuple[int, int]:
        """Of this item, and of all."""
        return int(self._counts[np.array(self._keys) == key].sum()), len(self._places)

    @cached_property
    def usual_distances(self) -> list[float]:
        """From a learned item to the nearest other: the median, and what 19 in 20 are within."""
        sample = self._places[:: len(self._places) // 128 + 1]
        distances = self._learned.nearest_others(1, sample)[0][:, 0] * (self._counts[sample] == 1)
        return self._shown(np.quantile(distances, [0.5, 0.95]))

    @cached_property
    def _learned(self) -> Neighbors:
        return Neighbors(self.points(self._keys), device=self._device)

    def _shown(self, distances: Floats) -> list[float]:
        """For text, the cosine distance."""
        shown = distances**2 / 2 if self._is_text else distances
        return [float(f"{distance:.3g}") for distance in shown]

    def _score(self, keys: list[Key]) -> Floats:
        vectors = self._store.vectors(keys)
        if self._new_detector is not None:
            return np.asarray(self._detector.score(self._standard.transform(vectors)), np.float64)
        if self._is_text:
            return self._text.score(self._store.labels(keys), vectors)
        return self._index.nearest(self._standard.transform(vectors), _NEAR)[0].mean(axis=1)
