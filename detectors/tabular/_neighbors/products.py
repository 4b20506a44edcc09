"""Brute force by matrix products, in BLAS or on a torch device.

A single-precision product gives a lower bound of every squared distance. Only rows whose bound
could put them among the nearest are measured, in double precision. So the answer is exact, and
does not depend on how the product rounds in one batch or another.
"""

from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, kernel, vector_kernel
from detectors.tabular._neighbors.ranking import empty_ranking, insert, kth_smallest

_LANES_IN_A_GROUP = 4
_UNDERFLOW, _OVERFLOW = 1e-30, 1e30
_SPARE_CANDIDATES = 16


class ProductSearch:
    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        sample = rows[:: max(1, len(rows) // 64)]
        self._centre = np.median(sample, axis=0)
        self._unit = float(np.median(np.abs(sample - self._centre).max(axis=1))) or 1.0
        self._rounding = (rows.shape[1] + 8) * float(np.finfo(np.float32).eps)
        reduced, norms = self._reduce(rows)
        reduced *= -2
        reduced[:, -1] = np.where(np.isinf(norms), -1e3 * _OVERFLOW, norms * (1 - self._rounding))
        self._reference = reduced
        self._slack = (2 * self._rounding * norms).astype(np.float32)
        """Each row's part of the gap between the lower and the upper bound."""
        self._lane_slack: dict[int, Floats] = {}

    def _reduce(self, rows: Floats) -> tuple[Floats, Floats]:
        """Centred and scaled rows, followed by a 1, and their squared lengths."""
        reduced, norms = np.ones((len(rows), rows.shape[1] + 1), np.float32), np.empty(len(rows))
        _centre(rows, self._centre, 1 / self._unit, reduced, norms)
        return reduced, norms

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Squared distances and row numbers, nearest first."""
        squares, indices = empty_ranking(len(queries), count)
        step = min(max(2**19 // len(self._rows), 64, queries.shape[1]), 512)
        lane_slack = self._slack_by_lane(32 * (count // 12 + 1) * _LANES_IN_A_GROUP)
        bounds = np.empty((min(step, len(queries)), len(self._rows)), np.float32)
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            reduced, norms = self._reduce(queries[part])
            np.matmul(reduced, self._reference.T, out=bounds[: len(reduced)])
            slack = lane_slack, 2 * self._rounding * norms + _UNDERFLOW
            _select(bounds, *slack, queries[part], self._rows, squares[part], indices[part])
        return squares, indices

    def _slack_by_lane(self, lanes: int) -> Floats:
        if lanes not in self._lane_slack:
            padded = np.pad(self._slack, (0, -len(self._slack) % lanes))
            self._lane_slack[lanes] = padded.reshape(-1, lanes).max(axis=0)
        return self._lane_slack[lanes]


class DeviceSearch(ProductSearch):
    """Shortlists on a torch device. A query whose shortlist may be incomplete goes to BLAS."""

    def __init__(self, rows: Floats, device: Any) -> None:
        import torch

        super().__init__(rows)
        self._on_device = torch.from_numpy(self._reference).to(device)

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        squares, indices = empty_ranking(len(queries), count)
        doubtful = np.zeros(len(queries), bool)
        step = max(2**26 // len(self._rows), 1)
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            reduced, norms = self._reduce(queries[part])
            candidates, cutoff = self._shortlist(reduced, count + _SPARE_CANDIDATES)
            _rank_each(queries[part], self._rows, candidates, squares[part], indices[part])
            left_out = (cutoff + norms * (1 - self._rounding) - _UNDERFLOW) * self._unit**2
            doubtful[part] = (squares[part, -1] >= left_out) | np.isinf(norms)
        squares[doubtful], indices[doubtful] = super().nearest(queries[doubtful], count)
        return squares, indices

    def _shortlist(self, reduced: Floats, length: int) -> tuple[Ints, Floats]:
        import torch

        bounds = torch.from_numpy(reduced).to(self._on_device.device) @ self._on_device.T
        lowest = bounds.topk(min(length, len(self._rows)), largest=False)
        return np.sort(lowest.indices.cpu().numpy()), lowest.values[:, -1].cpu().numpy()


@vector_kernel
def _centre(rows: Floats, centre: Floats, scale: float, reduced: Floats, norms: Floats) -> None:
    for row in range(len(rows)):
        total = 0.0
        for field in range(len(centre)):
            value = (rows[row, field] - centre[field]) * scale
            reduced[row, field] = value
            total += value * value
        norms[row] = total
        if not total < _OVERFLOW:  # It gets no bound, and so is always measured.
            norms[row] = np.inf
            for field in range(len(centre)):
                reduced[row, field] = 0


@kernel
def _select(
    bounds: Floats,
    lane_slack: Floats,
    query_slack: Floats,
    queries: Floats,
    rows: Floats,
    squares: Floats,
    indices: Ints,
) -> None:
    """Ranks the rows whose lower bound is under the upper bounds of k other rows.

    One SIMD pass deals the bounds into lanes and keeps each lane's least. Those give the limit,
    and only lanes under it are read again.
    """
    width = len(lane_slack)
    lanes, uppers = np.empty(width, np.float32), np.empty(width, np.float32)
    groups = np.empty(width // _LANES_IN_A_GROUP, np.float32)
    candidates = np.empty(len(rows), np.int64)
    for query in range(len(queries)):
        lower, found = bounds[query], 0
        _fold(lower, lanes)
        for lane in range(width):
            uppers[lane] = lanes[lane] + lane_slack[lane]
        _fold(uppers, groups)
        limit = np.float32(kth_smallest(groups, squares.shape[1]) + query_slack[query])
        for lane in range(width):
            if lanes[lane] <= limit:
                for row in range(lane, len(rows), width):
                    candidates[np.uint64(found)] = row
                    found += lower[np.uint64(row)] <= limit
        _rank(queries[query], rows, candidates[:found], squares[query], indices[query])


@kernel
def _fold(values: Floats, lanes: Floats) -> None:
    """Gives each lane the least of every len(lanes)-th value. Unsigned indices allow SIMD."""
    for lane in range(len(lanes)):
        lanes[lane] = np.inf
    for start in range(0, len(values), len(lanes)):
        for lane in range(min(len(lanes), len(values) - start)):
            # The built-in min compiles to a masked store, which is four times slower.
            lanes[lane] = np.minimum(values[np.uint64(start + lane)], lanes[lane])


@vector_kernel
def _rank(query: Floats, rows: Floats, candidates: Ints, squares: Floats, indices: Ints) -> None:
    for row in candidates:
        if squares[-1] == 0:
            return
        total = 0.0
        for field in range(len(query)):
            total += (rows[row, field] - query[field]) ** 2
        if total < squares[-1]:
            insert(squares, indices, total, row)


@kernel
def _rank_each(
    queries: Floats, rows: Floats, candidates: Ints, squares: Floats, indices: Ints
) -> None:
    for query in range(len(queries)):
        _rank(queries[query], rows, candidates[query], squares[query], indices[query])
