"""From sorted scores to a table of surprises, and to a curve beyond them."""

import math

import numpy as np

from detectors.arrays import Floats
from detectors.state import Stateful

ANCHOR = 6
"""Ranks are trusted up to this many from the top. A fitted tail goes on from there."""
ROUNDING = 1e-6
"""Scores that differ by less than this share of their size are one tied value."""
_TAIL = 128
_BLOCKS = 64


def tabulate(top: Floats, size: int, scale: float) -> tuple[Floats, Floats]:
    """Knots and their surprises, from the sorted `top` of `size` scores."""
    count = len(top)
    from_top = np.geomspace(min(ANCHOR, count), count, 48)
    ranks = np.concatenate([count - from_top.round(), np.linspace(0, count * 0.8, 16)])
    knots = np.unique(top[ranks.astype(int)])
    knots = knots[np.diff(knots, prepend=-np.inf) > ROUNDING * np.abs(knots)]
    # Past a value at which many scores are tied, the surprise climbs at once.
    slack = ROUNDING * np.abs(knots)
    first, after = top.searchsorted(knots - slack), top.searchsorted(knots + slack, "right")
    tied = (after - first > np.maximum((count - after) / 4, 2)) & (after < count)
    ramps = knots[tied] + (top[after[tied]] - knots[tied]) / 10
    last = top[after[-1]] if after[-1] < count else knots[-1] + scale
    knots = np.unique(np.concatenate([knots, ramps, [last]]))
    at_least = count - top.searchsorted(knots - ROUNDING * np.abs(knots) / 2)
    levels = np.log10((size + 1) / np.maximum(at_least, 0.5))
    on_ramp = knots.searchsorted(ramps)
    levels[on_ramp] -= (levels[on_ramp] - levels[on_ramp - 1]) / 10
    return knots, levels + np.arange(len(levels)) * 1e-9


def fit_tail(top: Floats, size: int) -> tuple[float, float]:
    """The Pareto scale at the anchor, and a shape that errs towards heavy while data is short."""
    base = top[-min(_TAIL, size // 4) - 1]
    excess = top[top > base + ROUNDING * abs(base)] - base
    if len(excess) < ANCHOR:
        # The top is tied, so the steps between distinct scores are all that gives a scale.
        steps = np.diff(np.unique(top)[-ANCHOR:])
        steps = steps[steps > ROUNDING * abs(base)]
        scale = float(np.median(steps)) if len(steps) else max(abs(base) * 0.02, 1e-3)
        return float(max(scale, 10 * ROUNDING * abs(base))), 0.05 + 0.5 / math.sqrt(size)
    # Profile likelihood over shape ÷ scale, at or above 0.
    ratios = np.geomspace(1e-3, 1e2, 40) / np.median(excess)
    shapes = np.log1p(ratios[:, None] * excess).mean(axis=1)
    best = np.argmin(np.log(shapes / ratios) + shapes)
    shape = float(shapes[best])
    scale = shape / ratios[best] * (len(excess) / ANCHOR) ** shape
    doubt = 0.5 / math.sqrt(len(excess)) + min(16 / size, 0.25)
    return float(max(scale, 10 * ROUNDING * abs(base))), shape + doubt


class Records(Stateful):
    """The highest scores of the last 64 blocks: the far tail of many more than a pool holds."""

    saved = ("_tops", "_counts")

    def __init__(self, block: int) -> None:
        self._block = block
        self._tops: list[Floats] = [np.empty(0)]
        self._counts = [0]

    def __len__(self) -> int:
        return sum(self._counts)

    def add(self, scores: Floats) -> None:
        if self._counts[-1] >= self._block:
            self._tops = [*self._tops, np.empty(0)][-_BLOCKS:]
            self._counts = [*self._counts, 0][-_BLOCKS:]
        top = self._tops[-1]
        higher = scores[scores > top[0]] if len(top) > _TAIL else scores
        self._tops[-1] = np.sort(np.concatenate([top, higher]))[-_TAIL - 1 :].copy()
        self._counts[-1] += len(scores)

    def top(self) -> Floats:
        return np.sort(np.concatenate(self._tops))[-_TAIL - 1 :]
