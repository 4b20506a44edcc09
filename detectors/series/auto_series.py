"""The default detector for series."""

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.series._baseline import DAILY, WEEKLY
from detectors.series._contract import SeriesDetector
from detectors.series._episodes import Policy
from detectors.series._seasonal import MODEL, SCRATCH, follow
from detectors.series._table import Records


class AutoSeries(SeriesDetector):
    """Learns growth and daily and weekly cycles, and ranks six signs of trouble in their own past.

    The signs are the residual, its innovation, two moving means of it, the level's drift, and
    the roughness; a stuck value is judged beside them. It assumes neither normal nor independent
    noise. It knows no other cycles and no holidays, and uses a cycle from its second round. With
    heavy tails and a short history it understates how often records are broken. Each point takes
    constant time, and each series 1.4 kB.

    >>> times = np.arange(4 * 288) * 300
    >>> noise = np.random.default_rng(0).normal(size=len(times))
    >>> detector = AutoSeries().fit(20 * np.sin(times * np.pi / 43_200) + noise, times=times)
    >>> midnight = 4 * 86_400
    >>> (detector.decision_function([0.5, 15.0], [midnight, midnight + 300]) > 6).tolist()
    [False, True]
    """

    def __init__(self, contamination: float = 0.01) -> None:
        self.contamination = contamination

    def unlearned_cycles(self, slots: Ints) -> dict[str, int]:
        self._reserve(slots)
        cycles = self._models.rows["baseline"]["forecasts"]["cycle"][slots]
        kinds = {"daily": DAILY, "weekly": WEEKLY}
        return {name: int(np.count_nonzero(cycles[:, kind] == 0)) for name, kind in kinds.items()}

    def _model(self, fields: int) -> np.dtype:
        return MODEL

    def _follow(self, points: Records, values: Floats, policy: Policy, verdicts: Records) -> None:
        models, episodes = self._models.rows, self._episodes.rows
        follow(models, episodes, points, values, policy, verdicts, np.zeros(1, SCRATCH))
