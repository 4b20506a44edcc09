"""Brute force by matrix products, in BLAS or on a torch device.

A single-precision product gives a lower bound of every squared distance. Only rows whose bound
could put them among the nearest are measured, in double precision. So the answer is exact, and
does not depend on how the product rounds in one batch or another.
"""

from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, kernel, vector_kernel
from detectors.tabular._neighbors.ranking import empty_ranking, insert

_RUN = 64
"""Bounds are skipped in runs of this many, by one SIMD comparison."""
_UNDERFLOW = 1e-30
_SPARE_CANDIDATES = 16


class ProductSearch:
    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        sample = rows[:: max(1, len(rows) // 64)]
        self._centre = np.median(sample, axis=0)
        self._unit = float(np.median(np.abs(sample - self._centre).max(axis=1))) or 1.0
        self._rounding = (rows.shape[1] + 8) * float(np.finfo(np.float32).eps)
        reduced, norms = self._reduce(rows)
        with np.errstate(over="ignore"):
            reduced *= -2
            reduced[:, -1] = norms * (1 - self._rounding)
        reduced[~np.isfinite(reduced[:, -1])] = np.nan  # Without a bound, a row is always measured.
        self._reference, self._norms = reduced, norms

    def _reduce(self, rows: Floats) -> tuple[Floats, Floats]:
        """Centred and scaled rows, followed by a 1, and their squared lengths."""
        reduced, norms = np.ones((len(rows), rows.shape[1] + 1), np.float32), np.empty(len(rows))
        _centre(rows, self._centre, 1 / self._unit, reduced, norms)
        return reduced, norms

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Squared distances and row numbers, nearest first."""
        squares, indices = empty_ranking(len(queries), count)
        step = min(max(2**20 // len(self._rows), 64, queries.shape[1] // 2), 512)
        bounds = np.empty((min(step, len(queries)), len(self._rows)), np.float32)
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            reduced, norms = self._reduce(queries[part])
            with np.errstate(all="ignore"):
                np.matmul(reduced, self._reference.T, out=bounds[: len(reduced)])
            slack = 2 * self._rounding
            margins = slack * norms + _UNDERFLOW
            reference = self._rows, self._norms
            _select(bounds, slack, margins, queries[part], *reference, squares[part], indices[part])
        return squares, indices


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
            with np.errstate(all="ignore"):
                nearest_left_out = cutoff + norms * (1 - self._rounding) - _UNDERFLOW
                doubtful[part] = ~(squares[part, -1] / self._unit**2 < nearest_left_out)
        squares[doubtful], indices[doubtful] = super().nearest(queries[doubtful], count)
        return squares, indices

    def _shortlist(self, reduced: Floats, length: int) -> tuple[Ints, Floats]:
        import torch

        bounds = torch.from_numpy(reduced).to(self._on_device.device) @ self._on_device.T
        bounds.nan_to_num_(nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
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


@kernel
def _select(
    bounds: Floats,
    slack: float,
    margins: Floats,
    queries: Floats,
    rows: Floats,
    norms: Floats,
    squares: Floats,
    indices: Ints,
) -> None:
    """Keeps the rows whose lower bound is under the k-th smallest upper bound, and ranks them."""
    candidates = np.empty(len(rows), np.int64)
    uppers, unused = np.empty(squares.shape[1]), np.empty(squares.shape[1], np.int64)
    for query in range(len(queries)):
        lower, passed, limit = bounds[query], 0, np.float32(np.inf)
        uppers[:] = np.inf
        for start in range(0, len(rows), _RUN):
            if start + _RUN <= len(rows) and _all_above(lower, start, limit):
                continue
            for row in range(start, min(start + _RUN, len(rows))):
                if not lower[row] > limit:
                    candidates[passed] = row
                    passed += 1
                    upper = lower[row] + slack * norms[row] + margins[query]
                    if -np.inf < upper < uppers[-1]:
                        insert(uppers, unused, upper, row)
                        limit = np.float32(uppers[-1])
        kept = 0
        for row in candidates[:passed]:
            candidates[kept] = row
            kept += not lower[row] > limit
        _rank(queries[query], rows, candidates[:kept], squares[query], indices[query])


@kernel
def _all_above(values: Floats, start: int, limit: np.float32) -> bool:
    above = True
    for offset in range(_RUN):
        above &= values[np.uint64(start + offset)] > limit
    return above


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
