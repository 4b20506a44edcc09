"""Puts the members of the ensemble on one scale: nats, −ln of the chance of so high a score."""

import math

import numpy as np

from detectors.arrays import Floats, kernel

_CHANCES = np.array([0.99, 0.9, 0.75, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015, 0.007])
_TOP_RANK = 3


@kernel
def _raise_to(
    scores: Floats, knots: Floats, slopes: Floats, less: float, nats: Floats, highest: Floats
) -> None:
    for row in range(len(nats)):
        nats[row] = -less
    for at in range(len(slopes)):
        low, high, slope = knots[at], knots[at + 1], slopes[at]
        for row in range(len(nats)):
            score = scores[row] if scores[row] < high else high
            nats[row] += slope * (score - low) if score > low else np.float32(0)
    for row in range(len(nats)):
        highest[row] = nats[row] if nats[row] > highest[row] else highest[row]


class Scale:
    """Piecewise linear through `knots` and `levels`, and straight on past the last."""

    def __init__(self, knots: Floats, levels: Floats, last_slope: float) -> None:
        self._knots = np.append(knots, np.inf).astype(np.float32)
        self._slopes = np.append(np.diff(levels) / np.diff(knots), last_slope).astype(np.float32)

    @classmethod
    def of_sample(
        cls, scores: Floats, least_steps: tuple[float, float], fitted: Floats | None = None
    ) -> "Scale":
        """From scores of normal rows. However tied they are, a nat takes `least_steps`.

        Those are for the sample's range, and beyond it. Scores of `fitted` rows run low, so they
        only show where something rare but present scores higher than the others suggest.
        """
        least, least_far = least_steps
        chances = _CHANCES[: max(np.count_nonzero(_CHANCES * len(scores) >= 2.5), 5)]
        knots = np.sort(scores)[((1 - chances) * len(scores)).astype(int)].astype(np.float64)
        levels = np.log(chances[0] / chances)
        floor = least * levels / 4
        knots = np.maximum.accumulate(knots - floor) + floor
        # The top of a sample is noisy, so the slope beyond it is the gentler of two estimates.
        steps = [(knots[-1] - knots[at]) / (levels[-1] - levels[at]) for at in (3, -4)]
        step = max(*steps, least_far)
        every = scores if fitted is None else np.concatenate([scores, fitted])
        rise = math.log(len(every) / _TOP_RANK) - levels[-1]
        if rise > 0.3:
            gap = max(np.partition(every, -_TOP_RANK)[-_TOP_RANK] - knots[-1], step * rise)
            knots, levels = np.append(knots, knots[-1] + gap), np.append(levels, levels[-1] + rise)
            step = max(step, gap / rise / 2)
        return cls(knots, levels, 1 / step)

    @classmethod
    def of_gaussians(cls, count: int) -> "Scale":
        """For the largest in size of `count` standard Gaussians."""
        knots = np.linspace(0, 5, 11)
        chances = [1 - math.erf(knot / math.sqrt(2)) ** max(count, 1) for knot in knots]
        return cls(knots, -np.log(chances), 5.0)

    def raise_to(self, scores: Floats, highest: Floats, less: float = 0.0) -> None:
        """Raises `highest` to the nats of these scores, `less` a handicap, where that is higher."""
        scores = scores.astype(np.float32, copy=False)
        _raise_to(scores, self._knots, self._slopes, less, np.empty_like(highest), highest)
