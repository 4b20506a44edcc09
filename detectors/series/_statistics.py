"""Small statistics for kernels: Student's tail, order statistics, and the least noise."""

import math

from detectors.arrays import Floats
from detectors.series._table import inner

LN10 = math.log(10)


@inner
def _normal_nats(z: float) -> float:
    """−ln of the two-sided normal tail."""
    if z < 20:
        return -math.log(math.erfc(z / math.sqrt(2)))
    return z * z / 2 + math.log(z * math.sqrt(math.pi / 2))


@inner
def student_surprise(t: float, freedom: float) -> float:
    """Two-sided, by Wallace's (1959) normal approximation."""
    shrink = (8 * freedom + 1) / (8 * freedom + 3)
    return _normal_nats(shrink * math.sqrt(freedom * math.log1p(t * t / freedom))) / LN10


@inner
def student_reach(surprise: float, freedom: float) -> float:
    """The t that has this surprise."""
    nats = surprise * LN10
    z = math.sqrt(2 * nats)
    for _ in range(3):
        z -= (_normal_nats(z) - nats) / (z + 1 / (z + 1))
    z *= (8 * freedom + 3) / (8 * freedom + 1)
    return math.sqrt(freedom * math.expm1(min(z * z / freedom, 100.0)))


@inner
def ranked(values: Floats, rank: int) -> float:
    """The value with this many below it. Of a few, counting compiles faster than sorting."""
    best = math.inf
    for value in values:
        at_most = 0
        for other in values:
            at_most += other <= value
        if at_most > rank:
            best = min(best, value)
    return best


@inner
def least_noise(level: float, grain: float, flatness: float) -> float:
    """A series that mostly repeats its value may move by a thousandth of it unremarked."""
    return max(grain, abs(level) * (1e-3 * flatness**4 + 1e-12), 1e-20)
