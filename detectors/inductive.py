"""The contract of detectors that score rows they were not fitted on."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.base import Detector


class InductiveDetector(Detector, ABC):
    """Subclasses write `learn` and `score`; users call `fit` and `decision_function`.

    Monitors call `learn` and `score` directly, on checked rows, and so pay neither for checks nor
    for training scores.
    """

    @abstractmethod
    def learn(self, rows: Floats) -> None:
        """Fits the model. The same rows and seed give the same model."""

    @abstractmethod
    def score(self, rows: Floats) -> Floats:
        """Scores each row as it would be scored alone."""

    def _training_scores(self, rows: Floats) -> Floats:
        return self.score(rows)

    def _checked(self, X: Any) -> Any:
        rows = np.ascontiguousarray(X, dtype=np.float64)
        if rows.ndim != 2:
            raise ValueError(f"expected a table of rows and features, got shape {rows.shape}")
        return rows

    def fit(self, X: Any, y: Any = None) -> Self:
        rows = self._checked(X)
        self.learn(rows)
        return self._record_training_scores(self._training_scores(rows))

    def decision_function(self, X: Any) -> Floats:
        return self.score(self._checked(X))

    def predict(self, X: Any) -> Ints:
        return (self.decision_function(X) > self.threshold_).astype(int)
