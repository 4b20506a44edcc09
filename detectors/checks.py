"""Checks of tables and parameters, with errors that name the cause."""

import math
from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from detectors.arrays import Floats


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def whole_number(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f", at least {least}" if most == math.inf else f" from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number{limits}; got {value!r}")
    return int(value)


def seed_of(random_state: Any) -> int:
    """A seed from None, a number or a NumPy generator, leaving the global generator alone."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def column_names(table: Any) -> list[str] | None:
    """The names of a data frame's columns, if they are all text."""
    names = list(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def require_same_columns(fitted: list[str], given: list[str]) -> None:
    if given == fitted:
        return
    missing = [name for name in fitted if name not in given]
    unknown = [name for name in given if name not in fitted]
    if missing:
        raise ValueError(f"the column {missing[0]!r} was there in the fit and is missing now")
    if unknown:
        raise ValueError(f"the column {unknown[0]!r} was not there in the fit")
    raise ValueError(f"the columns must be in the order of the fit: {fitted}")


def require_numeric_columns(frame: Any) -> None:
    """Names the first column of a data frame that does not convert to numbers."""
    for name in column_names(frame) or ():
        try:
            np.asarray(frame[name], dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"the column {name!r} is not numeric ({error}); encode it, or use AutoTabular"
            ) from error


def require_finite(rows: Floats, detector: str, names: list[str] | None) -> None:
    finite = np.isfinite(rows)
    if not finite.all():
        row, column = np.argwhere(~finite)[0].tolist()
        raise ValueError(
            f"row {row}, column {names[column] if names else column!r} is {rows[row, column]}: "
            f"{detector} cannot take NaN or infinity; impute them, or use AutoTabular"
        )
