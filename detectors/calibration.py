"""Turns any detector's raw scores into surprises.

A surprise is −log10 of the chance that a normal item scores at least this high.
"""

import math

import numpy as np

from detectors._tail import ANCHOR, ROUNDING, Records, fit_tail, tabulate
from detectors.arrays import Floats
from detectors.state import Stateful

_BURST = 10
"""High scores are a burst when they outnumber chance by this factor, and by this many."""
_LASTING_UPDATES, _LASTING_SCORES = 8, 4096
_WILD = 3
"""How many powers of ten beyond the size of a first pool a surprise must be to stay out of it."""
_CAPPED_EVERY = 16_384
_LARGEST = 1e150
_NONE: Floats = np.empty(0)
_HABITS = ("_records", "clustering", "_last_capped")
_TABLE = ("_knots", "_levels", "_scale", "_shape")


class Calibrator(Stateful):
    """Ranks scores among a pool of recent normal ones, with a generalised Pareto tail past them.

    The pool holds `capacity` scores; the far tail is ranked among 64 times as many.

    Give it scores of items that the model was not fitted on, ordinary false alerts included. It
    leaves out what cannot be chance, so that one attack does not hide the next. Once nearly all
    scores have lain above the pool for 8 updates and 4,096 items (below it, for 24), it starts
    again from them: withhold those of an incident that must not become normal.

    >>> calibrator = Calibrator()
    >>> calibrator.reset(np.arange(999.0))
    >>> calibrator.surprise(np.array([899.0, 989.0])).round(1).tolist()
    [1.0, 2.0]
    """

    saved = ("_pool", "_taken", "_fresh", "_strays", "_stray_updates", *_TABLE, *_HABITS)

    def __init__(self, capacity: int = 65_536) -> None:
        self._capacity = capacity
        self.reset(np.empty(0))

    def __len__(self) -> int:
        return len(self._pool)

    def surprise(self, raw: Floats) -> Floats:
        """Strictly increasing in `raw`. NaN for NaN, and for everything while the pool is empty."""
        raw = np.asarray(raw, np.float64)
        knots, levels = self._knots, self._levels
        if not len(knots):
            return np.full(raw.shape, np.nan)
        surprise = np.interp(raw, knots, levels)
        above, below = raw > knots[-1], raw < knots[0]
        if above.any():
            excess = (np.minimum(raw[above], _LARGEST) - knots[-1]) / self._scale
            surprise[above] += np.log1p(self._shape * excess) / (self._shape * math.log(10))
        if below.any():
            surprise[below] /= 1 + (knots[0] - raw[below]) / (knots[-1] - knots[0])
        return surprise

    def reset(self, raw: Floats) -> None:
        """Forgets everything, and takes these scores as normal, but for a few wild ones."""
        self._pool = self._knots = self._levels = self._strays = _NONE
        self._records = Records(self._capacity)
        self._taken = self._fresh = self._stray_updates = 0
        self._scale = self._shape = self.clustering = 1.0
        self._last_capped = 0
        raw = _usable(raw)
        if suspects := min(len(raw) // 64, ANCHOR - 2):
            ordered = np.sort(raw)
            self._tabulate(ordered[:-suspects])
            wild = self.surprise(ordered[-suspects:]) > math.log10(len(raw)) + _WILD
            raw = raw[raw <= ordered[-1 - wild.sum()]]
        self._take(raw)
        if len(raw):
            self._follow_clustering(raw)

    def update(self, raw: Floats) -> None:
        """Adds scores. Call it at fixed counts or times, or results would depend on batch size."""
        raw = _usable(raw)
        if not len(raw) or len(self) < 4 * ANCHOR:
            self._take(raw)
        elif self._has_moved_for_good(raw):
            self.reset(self._strays)
        elif not (self._stray_updates and self._is_low(raw)):
            self._follow_clustering(raw)
            self._take(self._by_chance(raw))

    def overalerts(self, raw: Floats) -> bool:
        """Whether these scores, of normal items, are high far more often than the pool says."""
        chance = np.sort(10 ** -self.surprise(_usable(raw)))
        return bool((np.arange(1, len(chance) + 1) >= 3 + 6 * len(chance) * chance).any())

    def lies_aside(self, raw: Floats, share: float = 0.15) -> bool:
        """Whether most of these scores are in, or past, that share at one end of the pool."""
        low, high = self.score_at(1 - share), self.score_at(share)
        slack = ROUNDING * max(abs(low), abs(high))
        low = self._knots[
            max(int(self._knots.searchsorted(low, "right")) - 1, 0)
        ]  # It may be tied.
        outside = np.count_nonzero(raw < low - slack), np.count_nonzero(raw > high + slack)
        return bool(max(outside) > len(raw) / 2)

    def score_at(self, chance: float) -> float:
        """The raw score that normal items reach with this chance, within the pool's range."""
        return float(np.interp(-math.log10(chance), self._levels, self._knots))

    def _take(self, raw: Floats) -> None:
        # The earliest scores come from the poorest models: they set no records, and leave early.
        if self._taken >= self._capacity // 4:
            self._records.add(raw)
        if len(raw) > self._capacity:
            raw = raw[np.linspace(0, len(raw) - 1, self._capacity).astype(int)]
        self._taken += len(raw)
        self._fresh += len(raw)
        kept = min(self._capacity, max(self._taken * 3 // 4, len(raw), 1024))
        self._pool = np.concatenate([self._pool, raw])[-kept:]
        if self._fresh and self._fresh >= len(self) // 5:
            self._fresh = 0
            self._tabulate(np.sort(self._pool))

    def _tabulate(self, pool: Floats) -> None:
        self._scale, self._shape = fit_tail(pool, len(pool))
        self._knots, self._levels = tabulate(pool, len(pool), self._scale)
        top, size = self._records.top(), len(self._records)
        # Ties at the foot of the records may go on below it, so only the pool can count them.
        if size >= max(2 * len(pool), 4096) and top[0] < top[len(top) // 4]:
            self._scale, self._shape = fit_tail(top, size)
            knots, levels = tabulate(top[top > top[0]], size, self._scale)
            nearer = (self._knots < knots[0]) & (self._levels < levels[0])
            self._knots = np.concatenate([self._knots[nearer], knots])
            self._levels = np.concatenate([self._levels[nearer], levels])

    def _by_chance(self, raw: Floats) -> Floats:
        """Without the scores that are too high, or in too large a burst, to be normal."""
        high = np.sort(raw[raw > self.score_at(0.05)])[::-1]
        chance = 10 ** -self.surprise(high)
        least = 0.1 / max(len(self), len(self._records), len(raw)) / self.clustering**2
        burst = np.arange(1, len(high) + 1) >= _BURST * (self.clustering**2 + len(raw) * chance)
        refused = high[burst | (chance < least)]
        if not len(refused):
            return raw
        kept = raw[raw < refused[-1]]
        if len(refused) > 2 or self._taken - self._last_capped < _CAPPED_EVERY:
            return kept
        # So few may be a tail that is heavier than it looked. One counts, but not for its size.
        self._last_capped = self._taken
        excess = np.expm1(self._shape * (-math.log(least) - self._levels[-1] * math.log(10)))
        return np.append(kept, self._knots[-1] + self._scale * excess / self._shape)

    def _follow_clustering(self, raw: Floats) -> None:
        """Tracks how many mildly high scores come in a row, which is 1 for independent ones."""
        high = raw > self.score_at(0.1)
        count, runs = np.count_nonzero(high), np.count_nonzero(high[1:] > high[:-1]) + 1
        if runs > 2:
            # Slowly upwards, so that an attack cannot pass for a habit of the data.
            length = min(count * (1 - count / len(raw)) / runs, 2 * self.clustering, 8)
            self.clustering += (max(length, 1) - self.clustering) * min(runs / 40, 0.25)

    def _has_moved_for_good(self, raw: Floats) -> bool:
        if not self.lies_aside(raw, 0.02):
            self._strays, self._stray_updates = np.empty(0), 0
            return False
        self._strays = np.concatenate([self._strays, raw])[-_LASTING_SCORES:]
        self._stray_updates += 1
        # Mistaking a lull for the new normal would page someone when it ends.
        patience = _LASTING_UPDATES * (3 if self._is_low(raw) else 1)
        return self._stray_updates >= patience and len(self._strays) == _LASTING_SCORES

    def _is_low(self, raw: Floats) -> bool:
        return bool(np.median(raw) < self.score_at(0.5))


def _usable(raw: Floats) -> Floats:
    raw = np.asarray(raw, np.float64).ravel()
    return raw[np.abs(raw) < _LARGEST]
