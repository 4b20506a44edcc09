"""The model behind `AutoText`, on texts that already have their vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.embedding._rarity import Rarity
from detectors.tabular._neighbors.index import Neighbors

_NEAR, _CIRCLE, _SEARCHED = 5, 20, 64
_LANDMARKS = 512
_DOUBTED_SHARE, _ROUNDS = 0.12, 2
_FAMILIAR = 0.1
"""Below this cosine distance to its nearest few, a text is a variant of them."""
_FEWEST_TO_DOUBT = 100

# For each sign: far from its nearest texts, far from the bulk, rare bytes, new runs of bytes, and
# neighbours whose spelling is rare. The least spreads are about half those of ordinary prose.
_WEIGHTS = np.array([1.0, 0.5, 0.7, 1.3, 0.4])
_LEAST_SPREADS = np.array([0.04, 0.02, 0.4, 0.02, 0.3])
_SPELLING = slice(2, 4)


class TextModel:
    """Learns distinct texts, each seen `counts` times. A text is never its own neighbour.

    Anomalies among the reference texts vouch for one another. So the eighth whose neighbours are
    the oddest, in spelling or in topic, are doubted: they count as neither neighbours nor holders
    of n-grams. Variants of a familiar text are never doubted, and score in proportion to their
    distance from it.
    """

    def __init__(self, texts: Sequence[str], vectors: Floats, counts: Ints, device: Any) -> None:
        self._counts = counts.astype(np.float64)
        self._neighbours = Neighbors(vectors, "cosine", device=device)
        chosen = np.linspace(0, len(texts) - 1, min(len(texts), _LANDMARKS)).astype(int)
        self._landmarks = unit(vectors[chosen])
        distances, rows = self._neighbours.nearest(vectors, _SEARCHED)
        copies = self._counts[rows] - (rows == np.arange(len(texts))[:, None])
        far = self._far(vectors)

        self._trust(texts, np.ones(len(texts), bool))
        is_variant = _mean_over(distances, copies, _NEAR) < _FAMILIAR
        remote = self._standardised(_mean_over(far[rows], copies, _CIRCLE), 1e-9)
        for _ in range(_ROUNDS if len(texts) >= _FEWEST_TO_DOUBT else 0):
            misspelled = self._standardised(_mean_over(self._spelling[rows], copies, _CIRCLE), 1e-9)
            oddness = np.maximum(remote, misspelled)
            self._trust(texts, is_variant | (oddness <= np.quantile(oddness, 1 - _DOUBTED_SHARE)))

        signs = self._signs(distances, rows, copies, far, self._own_rarity)
        self._centres, self._spreads = self._moments(signs, _LEAST_SPREADS)
        self.own_scores = self._fused(signs, distances, copies)

    def score(self, texts: Sequence[str], vectors: Floats) -> Floats:
        distances, rows = self._neighbours.nearest(vectors, _SEARCHED)
        copies, rarity = self._counts[rows], self._rarity.measure(texts)
        signs = self._signs(distances, rows, copies, self._far(vectors), rarity)
        return self._fused(signs, distances, copies)

    def _trust(self, texts: Sequence[str], trusted: Any) -> None:
        self._trusted = trusted
        self._rarity = Rarity(texts, self._counts * trusted)
        self._own_rarity = self._rarity.measure(texts, own=trusted)
        spelling = self._standardised(self._own_rarity, _LEAST_SPREADS[_SPELLING])
        self._spelling = spelling @ _WEIGHTS[_SPELLING] / _WEIGHTS[_SPELLING].max()

    def _moments(self, values: Floats, least_spread: Any) -> tuple[Floats, Floats]:
        """Over all copies, so that one stray among a few templates does not set the scale."""
        centre = np.average(values, axis=0, weights=self._counts)
        variance = np.average((values - centre) ** 2, axis=0, weights=self._counts)
        return centre, np.maximum(np.sqrt(variance), least_spread)

    def _standardised(self, values: Floats, least_spread: Any) -> Floats:
        centre, spread = self._moments(values, least_spread)
        return (values - centre) / spread

    def _far(self, vectors: Floats) -> Floats:
        """The distance within which a tenth of the reference lies."""
        rank = len(self._landmarks) // 10
        blocks = np.split(vectors, range(1024, len(vectors), 1024))
        apart = (1 - unit(block) @ self._landmarks.T for block in blocks)
        return np.concatenate([np.partition(each, rank)[:, rank] for each in apart])

    def _signs(
        self, distances: Floats, rows: Ints, copies: Floats, far: Floats, rarity: Floats
    ) -> Floats:
        near = _mean_over(distances, copies * self._trusted[rows], _NEAR)
        return np.column_stack(
            [near, far, rarity, _mean_over(self._spelling[rows], copies, _CIRCLE)]
        )

    def _fused(self, signs: Floats, distances: Floats, copies: Floats) -> Floats:
        novelty = np.minimum(_mean_over(distances, copies, _NEAR) / _FAMILIAR, 1)
        # Softplus: being very ordinary in one way does not make up for being odd in another.
        strangeness = np.logaddexp(0, 1.5 * (signs - self._centres) / self._spreads) / 1.5
        return novelty * (1 + (strangeness * _WEIGHTS).sum(axis=1))


def unit(vectors: Floats) -> Floats:
    vectors = vectors.astype(np.float64)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)


def _mean_over(values: Floats, copies: Floats, count: int) -> Floats:
    """Over each row's first `count` copies. If there are too few, its last value fills in."""
    taken = np.diff(np.minimum(np.cumsum(copies, axis=1), count), axis=1, prepend=0)
    return ((values * taken).sum(axis=1) + values[:, -1] * (count - taken.sum(axis=1))) / count
