"""Distrust of a series' tails, where they reach beyond its history.

Noise that wanders on every time scale keeps doing, mildly, what its past says it cannot. An
*overrun* is such a run. Chance allows about one; each further one lowers what is extrapolated.
"""

import math

from detectors.series._episodes import PATIENCE
from detectors.series._statistics import LN10
from detectors.series._table import Record, inner, record

DOUBT = record(overruns="f4", peak="f4", calm="i2")
_MILD = (LN10, 6 * LN10)
"""How much rarer than its history is long an overrun is. Rarer still is a real incident."""
_NATS_PER_OVERRUN, _MOST_OVERRUNS = 3 * LN10, 2
_FLATTEST = 10
_YOUNG, _MEMORY = 256, 8192


@inner
def _terms(doubt: Record, age: int) -> tuple[float, float]:
    """The rarity that the history vouches for, and the most that is taken off beyond it."""
    excess = min(max(doubt.overruns - 1, 0.0), _MOST_OVERRUNS)
    return math.log(age + 1) + 1, _NATS_PER_OVERRUN * excess


@inner
def believed(doubt: Record, age: int, nats: float) -> float:
    known, discount = _terms(doubt, age)
    return min(nats, max(known + (nats - known) / _FLATTEST, nats - discount))


@inner
def claimed(doubt: Record, age: int, nats: float) -> float:
    """The inverse of `believed`."""
    known, discount = _terms(doubt, age)
    return max(nats, min(known + (nats - known) * _FLATTEST, nats + discount))


@inner
def count_overruns(doubt: Record, age: int, nats: float) -> None:
    """A run counts once it is over, so that it cannot talk itself down."""
    beyond = nats - math.log(age + 1)
    doubt.overruns *= 1 - 1 / _MEMORY
    if beyond > _MILD[0] and age > _YOUNG:
        doubt.peak, doubt.calm = max(doubt.peak, min(beyond, 2 * _MILD[1])), 0
    elif doubt.peak:
        doubt.calm += 1
        if doubt.calm >= PATIENCE:
            doubt.overruns += doubt.peak < _MILD[1]
            doubt.peak = 0.0
