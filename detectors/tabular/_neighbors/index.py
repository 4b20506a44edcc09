"""The neighbour index that detectors use: it picks a search for the metric, width and device."""

from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.tabular._neighbors.products import DeviceSearch, ProductSearch
from detectors.tabular._neighbors.tree import TreeSearch

WIDEST_FOR_TREE = 15


class Neighbors:
    """Euclidean and cosine distances have kernels; other metrics go to scikit-learn.

    >>> distances, rows = Neighbors(np.array([[0.0], [3.0], [10.0]])).nearest(np.array([[2.0]]), 2)
    >>> distances.tolist(), rows.tolist()
    ([[1.0, 2.0]], [[1, 0]])
    """

    def __init__(
        self,
        rows: Floats,
        metric: Any = "euclidean",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        device: Any = "cpu",
    ) -> None:
        self.rows = np.array(rows, dtype=np.float64, order="C")
        self._cosine = metric == "cosine"
        euclidean = metric in ("euclidean", "l2") or (metric == "minkowski" and p == 2)
        self._general = None
        if self._cosine or (euclidean and not metric_params):
            self._search = _search_for(self._prepared(self.rows), device)
        else:
            from sklearn.neighbors import NearestNeighbors

            general = NearestNeighbors(metric=metric, p=p, metric_params=metric_params)
            self._general = general.fit(self.rows)

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Distances and row numbers of up to `count` neighbours, nearest first."""
        count = min(count, len(self.rows))
        if self._general is not None:
            return self._general.kneighbors(queries, count)
        squares, indices = self._search.nearest(self._prepared(queries), count)
        return (squares / 2 if self._cosine else np.sqrt(squares)), indices

    def nearest_others(self, count: int, chosen: Any = slice(None)) -> tuple[Floats, Ints]:
        """As `nearest` for the index's own rows, none being its own neighbour."""
        distances, indices = self.nearest(self.rows[chosen], count + 1)
        # The first is the row itself or its exact duplicate. A lone row has only itself.
        first = min(1, len(self.rows) - 1)
        return distances[:, first:], indices[:, first:]

    def _prepared(self, rows: Floats) -> Floats:
        rows = np.require(rows, np.float64, ["C", "W"])
        if not self._cosine:
            return rows
        # Half the squared distance of unit vectors is their cosine distance. Zero vectors get an
        # axis of their own, at a right angle to everything else.
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
        units = np.empty((len(rows), rows.shape[1] + 1))
        np.divide(rows, np.where(lengths, lengths, 1), out=units[:, :-1])
        units[:, -1:] = lengths == 0
        return units


def _search_for(rows: Floats, device: Any) -> TreeSearch | ProductSearch:
    if str(device) != "cpu":
        from detectors.devices import resolve_device

        resolved = resolve_device(str(device))
        if resolved.type != "cpu":
            return DeviceSearch(rows, resolved)
    return TreeSearch(rows) if rows.shape[1] <= WIDEST_FOR_TREE else ProductSearch(rows)
