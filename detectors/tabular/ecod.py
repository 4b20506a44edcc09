"""Tail probabilities from each field's empirical distribution."""

from dataclasses import dataclass

import numpy as np

from detectors.arrays import Floats, kernel
from detectors.inductive import InductiveDetector


@dataclass(eq=False, repr=False)
class ECOD(InductiveDetector):
    """Sums, over the fields, -log of the share of training rows as far into the nearer tail.

    Li et al., 2022. It has no settings and ignores scale. A row gets what PyOD gives it when it is
    scored alone; PyOD ranks a batch against itself too, so that a burst hides its members.

    Cost: a binary search for each field. Keeps every value.
    Blind spots: broken correlations, gaps between modes, and how far outside the range a value is.

    >>> ECOD().fit([[1], [2], [3]]).decision_function([[2], [50]]).round(2).tolist()
    [0.29, 1.39]
    """

    contamination: float = 0.1
    n_jobs: int = 1

    def learn(self, rows: Floats) -> None:
        self._sorted = np.array(rows.T, order="C")
        self._sorted.sort(axis=1)
        # By the number of training rows in the tail. A new row counts itself too.
        self._costs = -np.log(np.arange(1, len(rows) + 2) / (len(rows) + 1))

    def score(self, rows: Floats) -> Floats:
        return _tail_costs(rows, self._sorted, self._costs)

    def _training_scores(self, rows: Floats) -> Floats:
        costs = -np.log(np.arange(len(rows) + 1).clip(1) / len(rows))
        return _tail_costs(rows, self._sorted, costs)


@kernel
def _tail_costs(rows: Floats, columns: Floats, costs: Floats) -> Floats:
    scores, count = np.zeros(len(rows)), columns.shape[1]
    for field in range(len(columns)):
        values = columns[field]
        for row in range(len(rows)):
            value = rows[row, field]
            below = up_to = 0
            span = count
            while span > 1:  # Two binary searches side by side, without branches.
                half = span // 2
                below += half * (values[below + half - 1] < value)
                up_to += half * (values[up_to + half - 1] <= value)
                span -= half
            below += values[below] < value
            up_to += values[up_to] <= value
            scores[row] += costs[min(up_to, count - below)]
    return scores
