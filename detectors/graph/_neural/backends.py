"""Sparse arithmetic twice over: in torch for any device, and in numba, which is faster on a CPU."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from detectors.arrays import Floats, Ints, kernel, vector_kernel
from detectors.graph._adjacency import entry_dots


class Pattern(NamedTuple):
    """Compressed rows of a square matrix. Entries may repeat, and then add up."""

    starts: Tensor
    columns: Tensor


class Portable:
    """Plain torch. Nothing that an epoch uses waits for the device or copies from it."""

    def sort(self, rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Where each row starts, and the stable order that groups entries by row."""
        ordered, order = torch.sort(rows, stable=True)
        numbers = torch.arange(size + 1, dtype=rows.dtype, device=rows.device)
        return torch.searchsorted(ordered, numbers, out_int32=True), order.int()

    def distinct(self, codes: Tensor) -> Tensor:
        return torch.unique(codes)

    def product(self, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        # cuSPARSE refuses more entries than places, as in a tiny graph whose edges repeat.
        if (lacking := len(values) // len(dense) + 1 - len(dense)) > 0:
            dense = torch.nn.functional.pad(dense, (0, 0, 0, lacking))
        return _matrix(pattern, values, len(dense)) @ dense

    def dots(self, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        """left[i] · right[j] for each entry (i, j)."""
        entries = len(pattern.columns)
        rows = torch.repeat_interleave(pattern.starts.diff(), output_size=entries)
        step = 1 << 20
        pairs = zip(rows.split(step), pattern.columns.split(step), strict=True)
        return torch.cat([torch.linalg.vecdot(left[i], right[j]) for i, j in pairs])


def _matrix(pattern: Pattern, values: Tensor, width: int) -> Tensor:
    shape = len(pattern.starts) - 1, width
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # torch calls its CSR tensors a beta.
        return torch.sparse_csr_tensor(*pattern, values, shape, check_invariants=False)


class Compiled(Portable):
    """The same on CPU tensors, whose memory numba reads in place."""

    def sort(self, rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
        starts, order = _sort(_array(rows), size)
        return torch.from_numpy(starts), torch.from_numpy(order)

    def distinct(self, codes: Tensor) -> Tensor:
        ordered = np.sort(_array(codes))
        return torch.from_numpy(ordered[np.diff(ordered, prepend=-1) > 0])

    def product(self, pattern: Pattern, values: Tensor, dense: Tensor) -> Tensor:
        result = dense.new_empty(dense.shape)
        _product(*map(_array, (*pattern, values, dense, result)))
        return result

    def dots(self, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        return torch.from_numpy(entry_dots(*map(_array, (*pattern, left, right))))


def backend_for(device: torch.device) -> Portable:
    return Compiled() if device.type == "cpu" else Portable()


def _array(tensor: Tensor) -> Any:
    return tensor.detach().contiguous().numpy()


@kernel
def _sort(rows: Ints, size: int) -> tuple[Ints, Ints]:
    starts = np.zeros(size + 2, np.int32)
    for row in rows:
        starts[row + 2] += 1
    for row in range(size):
        starts[row + 2] += starts[row + 1]
    order = np.empty(len(rows), np.int32)
    for at, row in enumerate(rows):
        order[starts[row + 1]] = at
        starts[row + 1] += 1
    return starts[:-1], order


@vector_kernel
def _product(starts: Ints, columns: Ints, values: Floats, dense: Floats, result: Floats) -> None:
    for row in range(len(result)):
        total = result[row]
        for k in range(len(total)):
            total[k] = 0
        at, stop = starts[row], starts[row + 1]
        # Four rows at a time: their loads overlap, and the total is stored a quarter as often.
        while at + 4 <= stop:
            a, b = dense[columns[at]], dense[columns[at + 1]]
            c, d = dense[columns[at + 2]], dense[columns[at + 3]]
            p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
            for k in range(len(total)):
                total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
            at += 4
        for rest in range(at, stop):
            a, p = dense[columns[rest]], values[rest]
            for k in range(len(total)):
                total[k] += p * a[k]
