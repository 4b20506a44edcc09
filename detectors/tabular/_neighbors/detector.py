"""What the detectors that search for neighbours share."""

from typing import Any

from detectors.arrays import Floats
from detectors.inductive import InductiveDetector
from detectors.tabular._neighbors.index import Neighbors


class NeighborDetector(InductiveDetector):
    """The search is exact, so PyOD's `algorithm`, `leaf_size` and `n_jobs` have no effect."""

    metric: Any
    p: float
    metric_params: dict[str, Any] | None
    device: Any

    def _index(self, rows: Floats) -> Neighbors:
        return Neighbors(rows, self.metric, self.p, self.metric_params, self.device)
