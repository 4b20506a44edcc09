"""A fast regressor that answers for a slow detector on ordinary rows."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, kernel

Scorer = Callable[[Floats], Floats]

_MOST_EXAMPLES = 4096
_TRUSTED_SHARE = 0.9


class StandIn:
    """Learns a detector's scores, on its training rows and on rows spliced from two of them.

    A regressor cannot extrapolate, so the detector still scores rows outside the training range,
    and those that the regressor puts in the top tenth.
    """

    def __init__(self, regressor: Any, seed: int) -> None:
        self._seed = seed
        self._regressor = Forest(seed) if regressor is None else copy.deepcopy(regressor)
        if getattr(self._regressor, "random_state", 0) is None:
            self._regressor.random_state = seed

    def learn(self, rows: Floats, scores: Floats, exact: Scorer) -> None:
        random = np.random.default_rng(self._seed)
        chosen = random.permutation(len(rows))[:_MOST_EXAMPLES]
        real = rows[chosen]
        half = len(real) // 2
        spliced = np.where(random.random(real[:half].shape) < 0.5, real[:half], real[-half:])
        self._regressor.fit(np.vstack([real, spliced]), np.append(scores[chosen], exact(spliced)))
        self._low, self._high = rows.min(axis=0), rows.max(axis=0)
        self._trusted_up_to = np.quantile(scores, _TRUSTED_SHARE)

    def score(self, rows: Floats, exact: Scorer) -> Floats:
        inside = np.minimum(np.maximum(rows, self._low), self._high)
        scores = np.array(self._regressor.predict(inside), dtype=np.float64)
        doubtful = (scores > self._trusted_up_to) | (inside != rows).any(axis=1)
        if doubtful.any():
            scores[doubtful] = exact(rows[doubtful])
        return scores


class Forest:
    """Extremely randomised trees, fitted by scikit-learn and walked by a kernel."""

    def __init__(self, random_state: int) -> None:
        self.random_state = random_state

    def fit(self, rows: Floats, targets: Floats) -> None:
        from sklearn.ensemble import ExtraTreesRegressor

        fields = min(rows.shape[1], 32)
        forest = ExtraTreesRegressor(
            16, min_samples_leaf=3, max_features=fields, random_state=self.random_state
        )
        trees = [tree.tree_ for tree in forest.fit(rows, targets).estimators_]
        self._roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        links = [np.column_stack([t.children_left, t.children_right, t.feature]) for t in trees]
        self._links = np.vstack(links)
        numbers = [np.where(t.children_left < 0, t.value[:, 0, 0], t.threshold) for t in trees]
        self._numbers = np.concatenate(numbers)
        """A branch's threshold, or a leaf's value."""

    def predict(self, rows: Floats) -> Floats:
        return _walk(rows, self._roots, self._links, self._numbers)


@kernel
def _walk(rows: Floats, roots: Ints, links: Ints, numbers: Floats) -> Floats:
    means = np.zeros(len(rows))
    for root in roots:
        for row in range(len(rows)):
            node = root
            while links[node, 0] >= 0:
                node = root + links[node, int(rows[row, links[node, 2]] > numbers[node])]
            means[row] += numbers[node] / len(roots)
    return means
