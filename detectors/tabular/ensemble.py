"""Any detectors, combined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats
from detectors.tabular._ensemble.combined import NEIGHBOUR_KINDS, SLOW_KINDS, CombinedDetector
from detectors.tabular._ensemble.members import Member, kind_of
from detectors.tabular._ensemble.projection import random_projection
from detectors.tabular._ensemble.stand_in import StandIn


@dataclass(eq=False, repr=False)
class Ensemble(CombinedDetector):
    """Combines its members' scores, each standardised on the training rows.

    A member is a name, a mapping such as ``{"name": "knn", "n_neighbors": 9}``, an import path,
    or a detector with PyOD's interface, which is copied. The fitted ones are in `detectors_`.

    `combination` is ``average``, ``maximum``, ``median`` or ``consensus``. A consensus flags a row
    when `votes` members do (by default, most), and its score is the deciding member's margin.

    Members are fitted on `n_jobs` threads, the costliest first. `projection` is a number of random
    dimensions for the members that search for neighbours. With `approximate`, a small forest
    answers for slow members on ordinary rows.

    Cost: the sum of the members'.
    Blind spots: an average or a consensus mutes what only one member sees; a maximum has the false
    alarms of all.

    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> vote = Ensemble(["knn", "ecod", {"name": "hbos", "n_bins": 5}], "consensus", votes=2)
    >>> vote.fit(rows).predict([[0, 0], [6, 6]]).tolist()
    [0, 1]
    """

    detectors: Sequence[Any] = ("iforest", "knn", "ecod")
    combination: str = "average"
    votes: int | None = None
    contamination: float = 0.1
    n_jobs: int | None = 1
    projection: int | None = None
    approximate: bool = False
    random_state: Any = None

    def learn(self, rows: Floats) -> None:
        if self.projection is not None:
            checks.whole_number("projection", self.projection)
        self._learn_members(self.detectors, rows)

    def _member(self, detector: Any, rows: Floats, seed: int) -> Member:
        member, kind, width = Member(detector), kind_of(detector), rows.shape[1]
        if self.projection and self.projection < width and kind in NEIGHBOUR_KINDS:
            random = np.random.default_rng(seed)
            member.projection = random_projection(width, self.projection, "basic", random)
        if self.approximate and kind in SLOW_KINDS:
            member.stand_in = StandIn(None, seed)
        return member
