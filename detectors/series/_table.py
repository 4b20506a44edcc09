"""Per-series state: one record for each slot."""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from detectors.arrays import Function, Ints
from detectors.state import State, Stateful

Records = NDArray[np.void]
Record = Any
"""One element of `Records`, as a kernel sees it: fields are attributes."""


def inner(function: Function) -> Function:
    """For what kernels call. It compiles faster than a kernel, and is plain Python elsewhere."""
    return register_jitable(error_model="numpy")(function)


def record(**fields: Any) -> np.dtype:
    """A record type whose fields are types, or pairs of a type and a shape."""
    return np.dtype([(name, np.dtype(kind)) for name, kind in fields.items()], align=True)


class Table(Stateful):
    """A record of zeros is a series that has not been seen."""

    def __init__(self, kind: np.dtype) -> None:
        self.rows: Records = np.zeros(0, kind)

    def reserve(self, size: int) -> None:
        if size > len(self.rows):
            size = max(size, len(self.rows) + min(len(self.rows), max(4_096, size // 128)))
            try:
                self.rows.resize(size)  # In place: a gigabyte of baselines is never held twice.
            except ValueError:  # A view of it is still alive.
                known, self.rows = self.rows, np.zeros(size, self.rows.dtype)
                self.rows[: len(known)] = known

    def clear(self, slots: Ints) -> None:
        self.rows[slots[slots < len(self.rows)]] = np.zeros((), self.rows.dtype)

    def state(self) -> State:
        return {"rows": self.rows.view(np.uint8)}

    def restore(self, state: State) -> None:
        self.rows = np.array(state["rows"].view(self.rows.dtype))
