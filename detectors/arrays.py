"""Array types, and the decorator for compiled kernels."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def compile_lazily(function: Function) -> Function:
        import numba

        return numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)

    return compile_lazily


kernel = _compiler()
"""Compiles a function once, caches it on disk, and runs it without the GIL."""

vector_kernel = _compiler(fastmath={"reassoc", "contract", "arcp", "nsz"})
"""As `kernel`, and may reorder sums to use SIMD. NaN and infinity keep their meaning."""
