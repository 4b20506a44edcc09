"""The centre and spread of each field, usable even where a field never varies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from detectors.arrays import Floats

_ROUNDING = 1e-12
_CONSTANT_SPREAD = 1e-3


def spread_or_fallback(spread: Floats, rows: Floats) -> Floats:
    """Where `spread` is nil: the standard deviation, else a thousandth of the value, else 1."""
    size = np.abs(rows[0])
    for fallback in (rows.std(axis=0), _CONSTANT_SPREAD * size, 1.0):
        spread = np.where(spread > _ROUNDING * size, spread, fallback)
    return spread


@dataclass(frozen=True)
class Standardiser:
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, rows: Floats, enabled: bool = True) -> Self:
        zeros = np.zeros(rows.shape[1])
        if not enabled:
            return cls(zeros, zeros + 1)
        return cls(rows.mean(axis=0), spread_or_fallback(zeros, rows))

    def transform(self, rows: Floats) -> Floats:
        centred = rows - self.centre
        centred /= self.spread
        return centred


def squared_lengths(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
