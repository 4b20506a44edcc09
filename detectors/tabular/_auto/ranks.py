"""Adds up how unusual each field is by rank alone, which no heavy tail or tie can distort."""

import numpy as np

from detectors.arrays import Floats, kernel

_LOWER = np.array([0.004, 0.012, 0.03, 0.07, 0.15, 0.3])
_SHARES = np.concatenate([_LOWER, [0.5], 1 - _LOWER[::-1]])
_COMMON = 0.04
"""The share of rows from which a repeated number is a value in its own right, like port 443."""


@kernel
def _climb(tiles: Floats, edges: Floats, steps: Floats, totals: Floats) -> None:
    for tile in range(len(tiles)):
        total = totals[tile]
        for at in range(len(edges)):
            places = tiles[tile, at]
            for stair in range(edges.shape[1]):
                edge, step = edges[at, stair], steps[at, stair]
                for row in range(len(total) if step else 0):
                    total[row] += step if places[row] > edge else np.float32(0)


class Ranks:
    """A staircase for each numeric feature: −ln of the share of rows at least as far to its side.

    Where a few values make up most rows, any other is as unusual as all the others together.
    `repeated` is the share of each feature's commonest value.
    """

    def __init__(self, places: Floats, weights: Floats) -> None:
        ordered = np.array(places.T, np.float32, order="C")
        ordered.sort(axis=1)
        count = ordered.shape[1]
        marks = ordered[:, (_SHARES * count).astype(int)]
        # Each mark has two edges: the stair between them is the mark itself.
        self._edges = np.stack([np.nextafter(marks, np.float32(-np.inf)), marks], axis=2)
        self._edges = self._edges.reshape(len(marks), 2 * len(_SHARES))
        passed = [
            row.searchsorted(own, "right") for row, own in zip(ordered, self._edges, strict=True)
        ]
        passed = np.reshape(passed, self._edges.shape) / count
        below, through = passed[:, ::2], passed[:, 1::2]
        is_first = np.diff(marks, axis=1, prepend=-np.inf) > 0
        shares = (through - below) * is_first
        self.repeated = shares.max(axis=1)
        common = shares >= _COMMON
        others = 1 - (shares * common).sum(axis=1, keepdims=True)
        following = np.where(is_first, below, 1.0)[:, 1:]
        following = np.minimum.accumulate(following[:, ::-1], axis=1)[:, ::-1]
        between = (through + np.column_stack([following, np.ones(len(marks))])) / 2
        chances = np.empty((len(marks), 2 * len(_SHARES) + 1))
        chances[:, 0] = np.minimum(below[:, 0], others[:, 0])
        chances[:, 2::2] = np.minimum(2 * np.minimum(between, 1 - between), others)
        own = np.minimum(2 * np.minimum(through, 1 - below), 1)
        chances[:, 1::2] = np.where(common, own, chances[:, 2::2])
        nats = -np.log(chances + 2 / count)
        # A mark that repeats the one before adds no stair.
        kept = np.column_stack([np.ones(len(marks), bool), is_first.repeat(2, axis=1)])
        latest = np.maximum.accumulate(kept * np.arange(kept.shape[1]), axis=1)
        nats = np.take_along_axis(nats, latest, axis=1) * weights[:, None]
        self._steps = np.diff(nats, axis=1).astype(np.float32)

    def total(self, tiles: Floats) -> Floats:
        """Up to a constant. The tiles may have no NaN."""
        totals = np.zeros((len(tiles), tiles.shape[2]), np.float32)
        _climb(tiles, self._edges, self._steps, totals)
        return totals.ravel()
