"""Fits members side by side, the costliest first."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor

from detectors import checks
from detectors.arrays import Floats
from detectors.tabular._ensemble.members import Member, kind_of

_COSTS = {
    "autoencoder": (1.0, 1),
    "deepsvdd": (3.0, 1),
    "ecod": (0.005, 1),
    "gmm": (0.01, 1),
    "hbos": (0.002, 1),
    "hdbscan": (0.5, 2),
    "iforest": (0.01, 1),
    "iqr": (0.002, 1),
    "kmeans": (0.15, 0),
    "knn": (0.03, 2),
    "lof": (0.05, 2),
    "lunar": (0.7, 1),
    "mcd": (1.0, 1),
    "ocsvm": (0.5, 2),
    "pca": (0.002, 1),
    "svdd": (0.1, 0),
    "zscore": (0.001, 1),
}
"""Rough seconds to fit 4,096 rows, and the power of the rows by which that grows."""
_UNKNOWN = (1.0, 2)


def forecast(member: Member, rows: int) -> float:
    """Only the order of forecasts matters."""
    seconds, power = _COSTS.get(kind_of(member.detector), _UNKNOWN)
    return seconds * (rows / 4096) ** power * (2 if member.stand_in else 1)


def fit_members(members: list[Member], rows: Floats, n_jobs: int | None, balanced: bool) -> None:
    """Each thread takes the costliest member left, so that they finish at about the same time."""
    threads = (os.cpu_count() or 1) if n_jobs == -1 else n_jobs or 1
    checks.whole_number("n_jobs, unless it is -1,", threads)
    if threads == 1:
        for member in members:
            member.learn(rows)
        return
    if balanced:
        members = sorted(members, key=lambda member: -forecast(member, len(rows)))
    # Threads that each change the warning filters would leave them changed.
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda member: member.learn(rows), members))
