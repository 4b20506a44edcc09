"""Combines the members of the ensemble, trusting each as far as the data suits it."""

from collections.abc import Sequence

import numpy as np

from detectors.arrays import Floats
from detectors.tabular._auto.ranks import Ranks
from detectors.tabular._auto.scale import Scale
from detectors.tabular._auto.space import Space

_LEAST_STEPS = ((0.1, 0.3), (0.1, 0.3), (0.05, 0.3), (0.02, 0.04), (0.3, 1.0))
"""The least change of each member's score that counts as a nat: among its sample, and beyond."""
_FAR_ONLY = 3.0
"""The handicap of a member that is sharp far out and blunt nearer in."""


class Fusion:
    """Takes the highest member, in nats, after a handicap that depends on the fields' shapes.

    Distances mean less as more fields are categories or one repeated value, and ranks mean more.
    Where nearly all are so, or very heavy-tailed, as in network logs, ranks lead. An ellipsoid fits
    flat and many-peaked fields badly. No handicap hides a row that any member finds extreme.
    """

    def __init__(
        self, members: Sequence[Floats], unfitted: int, space: Space, ranks: Ranks
    ) -> None:
        """`members` are whole, core, neighbours, forest and ranks, the `unfitted` rows first."""
        numbers = space.numbers
        self._scales = [
            Scale.of_sample(scores[:unfitted], steps, scores[unfitted:])
            for scores, steps in zip(members, _LEAST_STEPS, strict=True)
        ]
        self._scales.append(Scale.of_gaussians(int(numbers.active.sum())))
        categorical = (len(space.owners) - len(numbers.fields)) // 2
        count = max(int(numbers.varied.sum()) + categorical, 1)
        mostly_one = ((ranks.repeated - 0.3) / 0.5).clip(0, 1)
        discrete = (mostly_one[numbers.varied].sum() + categorical) / count
        irregular = np.maximum(ranks.repeated, numbers.heaviness)[numbers.varied].sum()
        wild = np.clip(((irregular + categorical) / count - 0.6) / 0.3, 0, 1)
        flat = numbers.flatness[numbers.varied].sum() / count
        distance = 2 * discrete + 4 * wild
        self.distance_handicap = float(distance)
        handicaps = (
            distance + _FAR_ONLY,
            distance + 2 * flat,
            distance + 0.5,
            distance + 0.8,
            2.5 * (1 - discrete) * (1 - wild),
            distance + _FAR_ONLY,
        )
        self._handicaps = [float(handicap) for handicap in handicaps]
        self._rarity_handicap = np.float32(1.5 + 3 * wild)

    def highest(self, members: Sequence[Floats], reach: Floats, rarest: Floats) -> Floats:
        # Rows with one rare value would all tie, if their numbers did not count a little.
        nats = rarest + np.minimum(reach[: len(rarest)], 4) / 4 - self._rarity_handicap
        every = zip(self._scales, [*members, reach], self._handicaps, strict=True)
        for scale, scores, handicap in every:
            scale.raise_to(scores, nats, handicap)
        return nats.astype(np.float64)
