"""The short sorted list of nearest rows that every search keeps."""

import numpy as np

from detectors.arrays import Floats, Ints, kernel

FARTHEST = 1e300
"""Squared distances stop here, so that absurd values still get finite scores."""


def empty_ranking(queries: int, count: int) -> tuple[Floats, Ints]:
    return np.full((queries, count), FARTHEST), np.zeros((queries, count), np.int64)


@kernel
def insert(squares: Floats, indices: Ints, square: float, index: int) -> None:
    """Replaces the farthest entry. Of equal distances, the earlier stays ahead."""
    place = len(squares) - 1
    while place and squares[place - 1] > square:
        squares[place] = squares[place - 1]
        indices[place] = indices[place - 1]
        place -= 1
    squares[place] = square
    indices[place] = index


@kernel
def kth_smallest(values: Floats, rank: int) -> float:
    """A quickselect that counts with SIMD and moves nothing. For short arrays."""
    too_low, answer = -np.inf, np.inf
    for value in values:
        if (too_low < value) & (value < answer):
            reached = 0
            for other in range(len(values)):
                reached += values[other] <= value
            too_low = value if reached < rank else too_low
            answer = answer if reached < rank else value
    return answer
