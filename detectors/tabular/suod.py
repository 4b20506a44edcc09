"""An ensemble under the name and parameters of PyOD's SUOD."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.tabular._ensemble.combined import NEIGHBOUR_KINDS, SLOW_KINDS, CombinedDetector
from detectors.tabular._ensemble.members import Member, kind_of
from detectors.tabular._ensemble.projection import random_projection
from detectors.tabular._ensemble.stand_in import StandIn

_DEFAULT_MEMBERS = (
    *({"name": "lof", "n_neighbors": count} for count in (15, 20)),
    *({"name": "hbos", "n_bins": count} for count in (10, 20)),
    "ecod",
    *({"name": "iforest", "n_estimators": count} for count in (50, 100, 150)),
)
_WIDE = 64
_LARGE = 8192


@dataclass(eq=False, repr=False)
class SUOD(CombinedDetector):
    """As `Ensemble`, with its short cuts switched on where they pay (Zhao et al., 2021).

    Members that search for neighbours are projected to `target_dim_frac` of the features when
    there are over 64. Slow members get a stand-in, `approx_clf` or a small forest, when there are
    over 8,192 rows. `rp_clf_list` and `approx_clf_list` name the kinds of member that get each at
    any size; the `_ng_` lists name those that never do.

    Cost: the sum of the members', less the short cuts.
    Blind spots: a projection blurs an anomaly in one field, and a stand-in can miss one that lies
    inside the range of every field.

    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> SUOD(["lof", "hbos"], n_jobs=2).fit(rows).predict([[0, 0], [6, 6]]).tolist()
    [0, 1]
    """

    base_estimators: Sequence[Any] | None = None
    contamination: float = 0.1
    combination: str = "average"
    n_jobs: int | None = None
    rp_clf_list: Sequence[Any] | None = None
    rp_ng_clf_list: Sequence[Any] | None = None
    rp_flag_global: bool = True
    target_dim_frac: float = 0.5
    jl_method: str = "basic"
    bps_flag: bool = True
    approx_clf_list: Sequence[Any] | None = None
    approx_ng_clf_list: Sequence[Any] | None = None
    approx_flag_global: bool = True
    approx_clf: Any = None
    verbose: bool = False
    votes: int | None = None
    random_state: Any = None

    def learn(self, rows: Floats) -> None:
        if not 0 < self.target_dim_frac <= 1:
            raise ValueError(f"target_dim_frac must be in (0, 1], got {self.target_dim_frac}")
        specs = _DEFAULT_MEMBERS if self.base_estimators is None else self.base_estimators
        self._learn_members(specs, rows, self.bps_flag)

    def _member(self, detector: Any, rows: Floats, seed: int) -> Member:
        member, (count, width) = Member(detector), rows.shape
        usual = NEIGHBOUR_KINDS if width > _WIDE else ()
        if self.rp_flag_global and _listed(detector, self.rp_clf_list, usual, self.rp_ng_clf_list):
            target, random = max(1, int(self.target_dim_frac * width)), np.random.default_rng(seed)
            member.projection = random_projection(width, target, self.jl_method, random)
        usual = SLOW_KINDS if count > _LARGE else ()
        if self.approx_flag_global and _listed(
            detector, self.approx_clf_list, usual, self.approx_ng_clf_list
        ):
            member.stand_in = StandIn(self.approx_clf, seed)
        return member


def _listed(detector: Any, wanted: Any, usual: Collection[str], barred: Any) -> bool:
    kinds = set(map(kind_of, usual if wanted is None else wanted))
    return kind_of(detector) in kinds - set(map(kind_of, barred or ()))
