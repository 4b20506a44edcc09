"""How often each measure has exceeded a node's usual level by how much."""

import math

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.state import Stateful

_LOWEST, _WIDTH, _BINS = -8.0, 0.25, 256
_TAIL = 30.0
"""Ranks are trusted up to this many from the top."""
_PRIOR, _PRIOR_SCALE = 3.0, 0.5
_NARROWEST = 0.25
_FEWEST_KEPT, _WINDOWS_KEPT = 20_000, 500
_LN10 = math.log(10)


class Tails(Stateful):
    """A fading histogram for each measure, with an exponential tail.

    It takes the place of `Calibrator` because graph anomalies come in groups. That one refuses a
    burst of high scores, and so never learns that a small first sample was too calm. Here each
    incident counts once: a ring of twelve moves the tail little, twelve lone alerts move it much.
    """

    saved = ("_counts", "_levels", "_scales", "_windows")

    def __init__(self, measures: int) -> None:
        self._counts = np.zeros((measures, _BINS))
        self._windows = 0.0
        self._levels, self._scales = _tabulate(self._counts)

    def surprises(self, excess: Floats) -> Floats:
        """Of a table of measures × nodes. Strictly increasing."""
        return _look_up(np.ascontiguousarray(excess, np.float64), self._levels)

    def update(self, excess: Floats, incidents: Ints, counted: int, weight: float) -> None:
        """`incidents` has each node's serial or -1; those up to `counted` were given before.

        `weight` is the share of a whole window that this one stands for.
        """
        nodes, total = len(incidents), self._counts[0].sum()
        surprises = self.surprises(excess)
        beyond_chance = math.log10(10 * max(total, nodes))
        weights = np.full(excess.shape, weight)
        rare = (surprises > math.log10(10 * nodes)) & (incidents >= 0)
        for measure in np.flatnonzero(rare.any(axis=1)):
            rows = np.flatnonzero(rare[measure])
            serials = incidents[rows]
            _, group, sizes = np.unique(serials, return_inverse=True, return_counts=True)
            extreme = surprises[measure, rows] > beyond_chance
            weights[measure, rows] = np.where(extreme, serials > counted, weight) / sizes[group]
        # What is beyond chance counts as just that, so the tail widens step by step.
        excess = excess - np.maximum(surprises - beyond_chance, 0) * _LN10 * self._scales[:, None]
        bins = np.clip((excess - _LOWEST) // _WIDTH, 0, _BINS - 1).astype(np.int64)
        bins += np.arange(len(bins))[:, None] * _BINS
        # The first windows were judged against short pasts, so they fade sooner.
        self._windows += weight
        fading = min(1 / _WINDOWS_KEPT, nodes / _FEWEST_KEPT) + 1.5 / (self._windows + 3)
        self._counts *= 1 - weight * fading
        self._counts += np.bincount(bins.ravel(), weights.ravel(), self._counts.size).reshape(
            self._counts.shape
        )
        self._levels, self._scales = _tabulate(self._counts)


@kernel
def _tabulate(counts: Floats) -> tuple[Floats, Floats]:
    """The surprise at the lower edge of each bin, and the scale of each tail."""
    levels, scales = np.zeros(counts.shape), np.zeros(len(counts))
    for measure, bins in enumerate(counts):
        total = bins.sum() + _PRIOR
        # The tail starts no lower than no change at all, where a few made-up values prop it up.
        start, above, excess = _BINS, 0.0, 0.0
        while start > -_LOWEST / _WIDTH and above < _TAIL:
            start -= 1
            excess += (above + bins[start] / 2) * _WIDTH
            above += bins[start]
        scale = max((excess + _PRIOR * _PRIOR_SCALE) / (above + _PRIOR), _NARROWEST)
        above += _PRIOR
        for at in range(start, _BINS):
            levels[measure, at] = (np.log(total / above) + (at - start) * _WIDTH / scale) / _LN10
        for at in range(start - 1, -1, -1):
            above += bins[at]
            levels[measure, at] = np.log10(total / above)
        scales[measure] = scale
    return levels, scales


@kernel
def _look_up(excess: Floats, levels: Floats) -> Floats:
    surprises = np.empty(excess.shape)
    for measure, level in enumerate(levels):
        for node, value in enumerate(excess[measure]):
            place = max((value - _LOWEST) / _WIDTH, 0.0)
            at = int(min(place, _BINS - 2))
            surprise = level[at] + (level[at + 1] - level[at]) * (place - at)
            # A slight slope keeps the order where the histogram is empty.
            surprises[measure, node] = surprise + 1e-3 * (1 + value / (1 + abs(value)))
    return surprises
