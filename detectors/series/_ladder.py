"""The tail of a statistic, in a few numbers: its usual maximum over ever longer blocks.

The mean maximum of n independent values lies where the chance is about e^−γ ÷ n, whatever their
distribution. Of dependent values the same holds for runs, and a run is what makes an incident.
So each rung ties a height to a rarity, and a Weibull curve through them goes on past the top.
"""

import math

from detectors.series._table import Record, inner, record

BLOCKS = (8, 64, 512, 4096)
RUNGS = len(BLOCKS)
LADDER = record(peak=("f4", RUNGS), mean=("f4", RUNGS))
FIT = record(
    height=("f8", RUNGS),
    nats=("f8", RUNGS),  # −ln of the chance, per point, of a run that high.
    top="i8",
    normal="f8",  # Where the top rung would be for standard normal noise.
    span="f8",
    age="f8",
    wildness="f8",
)
"""Scratch space: a ladder as it stands at one point."""
_EULER = 0.5772
_NATS = tuple(math.log(block) + _EULER for block in BLOCKS)
NORMAL = (1.42, 2.35, 3.04, 3.63)
"""The rungs of standard normal noise. No tail is taken to be lighter."""
_MEMORY = (32, 16, 8, 4)
"""How many blocks each rung averages."""


@inner
def fit_ladder(ladder: Record, age: int, noise: float, fit: Record) -> None:
    """`noise` is the least standard deviation that the statistic is credited with.

    The caller sets two fields of `fit`: `span`, the points that make one independent value, and
    `wildness`, from 0 for normal noise to 1 for heavy tails.
    """
    peak, scale, fit.age = 0.0, max(ladder.mean[0] / NORMAL[0], noise), age
    fit.height[0], fit.nats[0] = scale * NORMAL[0], _NATS[0]
    for rung in range(1, RUNGS):
        peak, blocks = max(peak, ladder.peak[rung]), min(age // BLOCKS[rung], _MEMORY[rung] - 1)
        if blocks:
            height, part = ladder.mean[rung] + max(peak - ladder.mean[rung], 0) / (blocks + 1), 1.0
        else:  # The first block of this length is under way, and counts as a shorter one.
            height, part = peak, math.log(max(age + 1, 9) / BLOCKS[rung - 1]) / math.log(8)
        fit.normal = NORMAL[rung - 1] + part * (NORMAL[rung] - NORMAL[rung - 1])
        scale = max(height / fit.normal, scale * (1 + 0.15 * part * fit.wildness))
        fit.height[rung], fit.top = scale * fit.normal, rung
        fit.nats[rung] = _NATS[rung - 1] + part * (_NATS[rung] - _NATS[rung - 1])
        if not blocks:
            break


@inner
def _curve(fit: Record) -> tuple[float, float, float]:
    """The Weibull curve's power and weight, and the degrees of freedom that it rests on.

    The power is about 1.6 for a normal tail, 1 for an exponential one and less for heavier ones.
    """
    rise = max(
        math.log(fit.height[fit.top] / fit.height[0]), math.log(fit.normal / NORMAL[0]) + 0.1
    )
    power = 1.1 * ((math.log(fit.nats[fit.top] / fit.nats[0]) + 0.1) / rise) ** 2
    weight = max(fit.nats[fit.top] - math.log(fit.span), 1.5) * (1 - 0.4 * fit.wildness)
    return min(max(power, 0.5), 2.0), weight, 2 + 0.15 * fit.age / fit.span


@inner
def rarity(fit: Record, value: float) -> float:
    """−ln of the chance, per point, of a run that reaches this value."""
    height, nats = 0.0, 0.0
    for rung in range(fit.top + 1):
        if value < fit.height[rung]:
            return nats + (fit.nats[rung] - nats) * (value - height) / (fit.height[rung] - height)
        height, nats = fit.height[rung], fit.nats[rung]
    power, weight, freedom = _curve(fit)
    # A short history leaves the curve in doubt, as few samples widen a Student's t.
    return nats + freedom * math.log1p(weight * ((value / height) ** power - 1) / freedom)


@inner
def height_at(fit: Record, wanted: float) -> float:
    """The inverse of `rarity`."""
    height, nats = 0.0, 0.0
    for rung in range(fit.top + 1):
        if wanted < fit.nats[rung]:
            return height + (fit.height[rung] - height) * (wanted - nats) / (fit.nats[rung] - nats)
        height, nats = fit.height[rung], fit.nats[rung]
    power, weight, freedom = _curve(fit)
    beyond = freedom * math.expm1(min((wanted - nats) / freedom, 20.0))
    return height * (1 + beyond / weight) ** (1 / power)


@inner
def end_block(ladder: Record, age: int) -> None:
    """Call it when `age` is a multiple of the shortest block."""
    peak = 0.0
    for rung in range(RUNGS):
        peak = ladder.peak[rung] = max(peak, ladder.peak[rung])
        if age % BLOCKS[rung]:
            break
        ladder.mean[rung] += (peak - ladder.mean[rung]) / min(age // BLOCKS[rung], _MEMORY[rung])
        ladder.peak[rung] = 0
