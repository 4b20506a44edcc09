"""The signs of an anomaly in a series' residuals, each ranked against that series' own past."""

import math

from detectors.series._baseline import LEVEL_GAIN
from detectors.series._episodes import JUMP, SHAPE, SHIFT, SPIKE, TREND
from detectors.series._ladder import (
    BLOCKS,
    LADDER,
    NORMAL,
    RUNGS,
    end_block,
    fit_ladder,
    height_at,
    rarity,
)
from detectors.series._table import Record, Records, inner, record

POINT, INNOVATION, FAST, SLOW, DRIFT, ROUGHNESS = range(6)
SIGNS = 6
CAUSES = (SPIKE, JUMP, SHIFT, SHIFT, TREND, SHAPE)
COSTS = (1.0, 2.3, 2.8, 2.8, 2.8, 3.5)
"""−ln of the share of false alerts that each sign gets, in each direction. Points get the most."""
_GAINS = (1.0, 1.0, 1 / 6, 1 / 40, LEVEL_GAIN, 1 / 16)
_SIDES = 2 * SIGNS - 1
"""A ladder for each sign downwards, and then upwards for all but the innovation."""
_NOISE_MEMORY = 1024
_LARGEST = 1e30

TRACKS = record(
    ladders=(LADDER, _SIDES),
    age="i8",
    square="f8",  # Means of the residual's square, its product with the last, ...
    lagged="f8",
    fresh_square="f8",  # ... the innovation's square, ...
    noise="f4",  # ... the absolute residual, ...
    jitter="f4",  # ... the absolute innovation, ...
    bias="f4",  # ... and the residual, which is taken off first, so that a leak is not noise.
    memory="f4",  # The correlation of one residual with the next.
    wildness="f4",
    previous="f4",
    calm="f4",  # The last residual that was learned, and the same less the bias.
    centred="f4",
    fast="f4",
    slow="f4",
    drift="f4",  # How far the level has moved lately, beyond its known growth.
    roughness="f4",
    outliers="f4",  # How many runs lately were far beyond chance.
    since_outlier="i4",
)
READING = record(value="f8", nats="f8", common="f8", top="f8", ceiling="f8")
"""Scratch space: one sign at one point. `ceiling` is the most that chance could explain."""


@inner
def _side(sign: int, value: float) -> int:
    """What jumps up comes down, so jumps either way share a ladder."""
    return sign if value <= 0 or sign == INNOVATION else SIGNS + sign - (sign > INNOVATION)


@inner
def _sign(side: int) -> int:
    return side if side < SIGNS else side - SIGNS + (side > SIGNS)


@inner
def _is_of_innovations(sign: int) -> bool:
    return sign in (INNOVATION, ROUGHNESS)


@inner
def fit_sign(tracks: Record, sign: int, value: float, floor: float, fit: Record) -> None:
    """Fits the ladder of this sign and direction. `floor` is the least noise of one point."""
    gain, memory, noise = _GAINS[sign], 0.0, tracks.jitter
    if not _is_of_innovations(sign):
        # Few points understate a correlation.
        memory, noise = min(tracks.memory + 4 / (tracks.age + 8), 0.995), tracks.noise
    # The spread of a moving mean of first-order autoregressive noise.
    kept = (1 - gain) * memory
    share = math.sqrt(gain / (2 - gain) * (1 + kept) / (1 - kept))
    # Long means prove changes that are too small to matter, so they are credited with more.
    if sign == DRIFT:
        share += 0.5 * math.sqrt(math.sqrt((1 + memory) / (1 - memory)))
    elif sign == ROUGHNESS:
        share += 0.15 if value > 0 else 0.03
    else:
        share = max(share, 0.25)
    fit.span, fit.wildness = max(1 / (1 - memory), 0.25 / gain), tracks.wildness
    fit_ladder(tracks.ladders[_side(sign, value)], tracks.age, share * max(1.1 * noise, floor), fit)


@inner
def capped(reading: Record) -> float:
    return min(max(reading.value, -reading.ceiling), reading.ceiling)


@inner
def tamed(reading: Record) -> float:
    """The value, cut so that a lone outlier cannot move a mean."""
    return min(max(reading.value, -reading.common), reading.common)


@inner
def _supported(slower: float, faster: float) -> float:
    """A mean counts only while newer points bear it out, so that it ends with its cause."""
    return math.copysign(min(abs(slower), 2 * abs(faster)), slower) if slower * faster > 0 else 0.0


@inner
def _take_means(tracks: Record, floor: float, repeats: bool, readings: Records) -> None:
    point = readings[POINT]
    # A point that is blatant by itself would only keep its incident open after it has passed.
    if abs(point.value) <= point.ceiling:
        tracks.fast += _GAINS[FAST] * (tamed(point) - tracks.fast)
        tracks.slow += _GAINS[SLOW] * (tamed(point) - tracks.slow)
        if not repeats:
            fresh = abs(tamed(readings[INNOVATION]))
            tracks.roughness += _GAINS[ROUGHNESS] * (fresh - tracks.roughness)
    usual = max(tracks.jitter, floor)
    slack = usual / 32 + floor
    readings[FAST].value = _supported(tracks.fast, point.value)
    readings[SLOW].value = _supported(tracks.slow, tracks.fast)
    readings[DRIFT].value = tracks.drift + tracks.slow
    readings[ROUGHNESS].value = usual * math.log(
        (tracks.roughness + slack) / (tracks.jitter + slack)
    )


@inner
def read_signs(
    tracks: Record,
    residual: float,
    moved: float,
    floor: float,
    repeats: bool,
    fit: Record,
    readings: Records,
) -> None:
    """Takes a residual into the moving means, and ranks every sign.

    The innovation is what a first-order autoregression leaves. Coming back from an anomaly is
    none, and neither is a step in the forecast alone: the value itself must have `moved`.
    """
    fresh, back = residual - tracks.memory * tracks.previous, residual - tracks.memory * tracks.calm
    readings[POINT].value = residual
    readings[INNOVATION].value = math.copysign(min(abs(fresh), abs(back), abs(moved)), fresh)
    for sign in range(SIGNS):
        if sign == FAST:
            _take_means(tracks, floor, repeats, readings)
        reading = readings[sign]
        fit_sign(tracks, sign, reading.value, floor, fit)
        reading.nats, reading.common = rarity(fit, abs(reading.value)), 2 * fit.height[1]
        reading.top = reading.ceiling = fit.height[fit.top]
        if abs(reading.value) > reading.top:
            # Ten times rarer than the history is long; a hundred times if the series is wild.
            reading.ceiling = height_at(fit, fit.nats[fit.top] + 2.3 * (1 + tracks.wildness))


@inner
def note_peaks(tracks: Record, readings: Records) -> None:
    """Ordinary false alerts count in full. What is far beyond chance counts once it is frequent."""
    tracks.outliers *= 1 - 1 / _NOISE_MEMORY
    tracks.since_outlier = min(tracks.since_outlier + 1, _NOISE_MEMORY)
    for sign in range(SIGNS):
        reading = readings[sign]
        peak = abs(capped(reading))
        if abs(reading.value) > (1.5 + 3 * tracks.wildness) * reading.ceiling:
            tracks.outliers += tracks.since_outlier > BLOCKS[0]
            tracks.since_outlier = 0
            frequent = 2.5 if tracks.wildness or not tracks.noise else 8.0
            peak = abs(reading.value) if tracks.outliers > frequent else 0.0
        ladder = tracks.ladders[_side(sign, reading.value)]
        ladder.peak[0] = max(ladder.peak[0], min(peak, _LARGEST))


@inner
def _is_building(tracks: Record, side: int, reading: Record) -> bool:
    """A high run is not learned until it ends, or a ladder would climb along with a slow change."""
    if _side(_sign(side), reading.value) != side or tracks.age <= BLOCKS[1]:
        return False
    if _sign(side) == DRIFT:
        return abs(reading.value) > tracks.noise
    return abs(reading.value) > reading.top and tracks.age % BLOCKS[2] != 0


@inner
def learn_noise(tracks: Record, readings: Records) -> None:
    residual, fresh = tamed(readings[POINT]), tamed(readings[INNOVATION])
    tracks.age += 1
    tracks.bias += (residual - tracks.bias) / 256
    centred, gain = residual - tracks.bias, 1 / min(tracks.age, _NOISE_MEMORY)
    tracks.noise += gain * (abs(centred) - tracks.noise)
    tracks.jitter += gain * (abs(fresh) - tracks.jitter)
    tracks.square += gain * (centred * centred - tracks.square)
    tracks.fresh_square += gain * (fresh * fresh - tracks.fresh_square)
    tracks.lagged += gain * (centred * tracks.centred - tracks.lagged)
    tracks.calm, tracks.centred = capped(readings[POINT]), centred
    tracks.memory = min(max(tracks.lagged / (tracks.square + 1e-300), 0.0), 1.0)
    if tracks.age % BLOCKS[0] == 0:
        # This ratio is π/2 for normal noise, and 2 for exponential tails.
        peakedness = tracks.square / (tracks.noise + 1e-100) ** 2 - 8 / tracks.age
        tracks.wildness = min(max(2 * (peakedness - 1.75), 0.0), 1.0)
        for side in range(_SIDES):
            if not _is_building(tracks, side, readings[_sign(side)]):
                end_block(tracks.ladders[side], tracks.age)


@inner
def rescale(tracks: Record, ratio: float, fresh_ratio: float, noise: float) -> None:
    """Starts the means again, where residuals and innovations are these times their old size.

    No rung rises past that of this much normal `noise`: old spikes say nothing of new ones.
    """
    tracks.noise = min(tracks.noise * ratio, _LARGEST)
    tracks.roughness = tracks.jitter = min(tracks.jitter * fresh_ratio, _LARGEST)
    tracks.square = min(tracks.square * ratio**2, _LARGEST**2)
    tracks.lagged = tracks.square * tracks.memory
    tracks.fresh_square = min(tracks.fresh_square * fresh_ratio**2, _LARGEST**2)
    tracks.bias = tracks.fast = tracks.slow = tracks.drift = tracks.previous = tracks.calm = 0.0
    for side in range(_SIDES):
        ladder = tracks.ladders[side]
        factor = fresh_ratio if _is_of_innovations(_sign(side)) else ratio
        for rung in range(RUNGS):
            most = min(noise * NORMAL[rung], _LARGEST)
            ladder.mean[rung] = min(ladder.mean[rung] * factor, max(ladder.mean[rung], most))
            ladder.peak[rung] = min(ladder.peak[rung] * factor, max(ladder.peak[rung], most))


@inner
def grow_young(tracks: Record, ratio: float) -> None:
    """A cycle now explains what was taken for noise, so the noise is soon to be learned again."""
    rescale(tracks, ratio, 1.0, 0.0)
    tracks.age, tracks.lagged = 5 * BLOCKS[0], tracks.square / 2
    for side in range(_SIDES):
        for rung in range(1, RUNGS):
            tracks.ladders[side].peak[rung] = tracks.ladders[side].mean[0]
