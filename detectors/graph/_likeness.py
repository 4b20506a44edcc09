"""How alike the features of linked nodes are, whatever their scales."""

from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, vector_kernel
from detectors.graph._adjacency import Links, entry_dots

_KNOTS = 64
_SAMPLE = 16_384
_NARROW = 256
"""Wider tables are bags of words or embeddings, whose columns share a scale."""
_RIDGE = 0.01
_ROWS_AT_ONCE = 8192


class Likeness(NamedTuple):
    cosines: Floats
    """Of each link."""
    lengths: Floats
    """Each node's distance from the average node."""
    extremes: Floats
    """How far out each node's farthest feature is, in widths of that feature's range."""


def likeness(links: Links, features: Floats) -> Likeness:
    """Features become ranks, and are whitened so that ten copies of one count once."""
    sample = features[:: len(features) // _SAMPLE + 1]
    narrow = features.shape[1] <= _NARROW
    if narrow or np.count_nonzero(sample) > sample.size / 2:
        points, extremes = _ranks(features, sample)
    else:
        points = features / max(features.max(), -features.min(), np.float32(1e-30))
        extremes = np.zeros(len(features))
    points -= points.mean(axis=0, dtype=np.float64).astype(np.float32)
    if narrow:
        _whiten(points)
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
    points /= lengths[:, None] + np.float32(1e-12)
    starts, columns, _ = links.adjacency
    return Likeness(entry_dots(starts, columns, points, points), lengths, extremes)


def _ranks(features: Floats, sample: Floats) -> tuple[Floats, Floats]:
    places = ((np.arange(_KNOTS) + 0.5) * len(sample) / _KNOTS).astype(int)
    knots = np.ascontiguousarray(np.sort(sample.T.copy())[:, places])
    tied = (knots[:, :, None] == knots[:, None, :]).sum(axis=2, dtype=np.float32)
    widths = knots[:, -1].astype(np.float64) - knots[:, 0]
    widths = np.where(widths > 0, widths, np.maximum(sample.std(axis=0, dtype=np.float64), 1e-30))
    return _rank(features, knots, tied, 1 / widths)


def _whiten(points: Floats) -> None:
    sample = points[:: len(points) // (4 * _SAMPLE) + 1].astype(np.float64)
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    turn = (axes / np.sqrt(np.abs(variances) + _RIDGE * variances.mean() + 1e-9)).astype(np.float32)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        points[start : start + _ROWS_AT_ONCE] = points[start : start + _ROWS_AT_ONCE] @ turn


@vector_kernel
def _rank(features: Floats, knots: Floats, tied: Floats, scales: Floats) -> tuple[Floats, Floats]:
    ranks, extremes = np.empty(features.shape, np.float32), np.zeros(len(features))
    for node in range(len(features)):
        farthest = 0.0
        for column in range(features.shape[1]):
            value, own, below = features[node, column], knots[column], 0
            for step in (32, 16, 8, 4, 2, 1):
                below += step * (own[np.uint64(below + step - 1)] < value)
            at = np.uint64(below)
            ranks[node, column] = (
                below + (own[at] == value) * tied[column, at] / 2 + (own[at] < value)
            )
            farthest = max(farthest, abs(np.float64(value) - own[_KNOTS // 2]) * scales[column])
        extremes[node] = farthest
    return ranks, extremes
