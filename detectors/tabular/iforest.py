"""Isolation forest."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats, Ints
from detectors.inductive import InductiveDetector
from detectors.tabular._forest import Forest, draw_subsets, tiled

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class IForest(InductiveDetector):
    """Rows that few random cuts separate from the rest are strange (Liu, Ting and Zhou 2008).

    It assumes nothing about scale or shape, and costs the same at any number of features. It is
    blind to how far a value lies beyond the training range, and weak on broken correlations.
    As in PyOD, `fit` shifts the scores so that `threshold_` is 0. `n_jobs`, `behaviour` and
    `verbose` are accepted and change nothing.

    >>> rows = np.random.default_rng(0).normal(size=(500, 3))
    >>> IForest(random_state=0).fit(rows).predict([[0, 0, 0], [5, -5, 5]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_estimators: int = 100,
        max_samples: int | float | str = "auto",
        contamination: float = 0.1,
        max_features: int | float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = 1,
        behaviour: str = "old",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.contamination = contamination
        self.max_features = max_features
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.behaviour = behaviour
        self.random_state = random_state
        self.verbose = verbose

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the cuts."""
        return self._forest.splits / max(self._forest.splits.sum(), 1)

    def learn(self, rows: Floats) -> None:
        checks.whole_number("n_estimators", self.n_estimators)
        rng, trees = np.random.default_rng(checks.seed_of(self.random_state)), self.n_estimators
        count, width = rows.shape
        wanted = 256 if self.max_samples == "auto" else self.max_samples
        self.max_samples_ = _part_of(count, "max_samples", wanted)
        samples: Ints
        if self.bootstrap:
            samples = rng.integers(count, size=(trees, self.max_samples_))
        else:
            samples = draw_subsets(rng, trees, count, self.max_samples_)
        features = draw_subsets(
            rng, trees, width, _part_of(width, "max_features", self.max_features)
        )
        # Cuts are kept in float32, which would lose small changes of a large value.
        self._centre = np.median(rows[samples[0]], axis=0)
        self._forest = Forest(self._centred(rows), samples, features, rng)
        self._offset = 0.0

    def score(self, rows: Floats) -> Floats:
        depth = self._forest.depth(tiled(self._centred(rows)))[: len(rows)]
        return np.exp2(-depth) - self._offset

    def _training_scores(self, rows: Floats) -> Floats:
        scores = self.score(rows)
        self._offset = float(np.quantile(scores, np.clip(1 - self.contamination, 0, 1)))
        return scores - self._offset

    def _centred(self, rows: Floats) -> Floats:
        return (rows - self._centre).clip(-_FLOAT32_MAX, _FLOAT32_MAX)


def _part_of(total: int, name: str, amount: Any) -> int:
    if isinstance(amount, Integral) and int(amount) >= 1:
        return min(int(amount), total)
    if isinstance(amount, Real) and 0 < float(amount) <= 1:
        return max(int(float(amount) * total), 1)
    raise ValueError(f"{name} must be a count, or a share in (0, 1]; got {amount!r}")
