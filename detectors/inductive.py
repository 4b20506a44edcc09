"""The contract of detectors that score rows they were not fitted on."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from detectors import checks, probability
from detectors.arrays import Floats, Ints
from detectors.base import Detector


class InductiveDetector(Detector, ABC):
    """Subclasses write `learn` and `score`; users call `fit` and `decision_function`.

    Monitors call `learn` and `score` directly, on checked rows, and so pay neither for checks nor
    for training scores.
    """

    accepts_missing: ClassVar[bool] = False
    """Whether rows may hold NaN and infinity."""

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
        """Learns from an array, a sparse matrix or a data frame. `y` is ignored."""
        rows = self._converted(X)
        if len(rows) < 2:
            raise ValueError(f"{type(self).__name__} needs at least 2 rows, got {len(rows)}")
        if _is_table(rows) and not rows.shape[1]:
            raise ValueError("the table has no features")
        # A fit that fails must not leave half of a new model behind an old threshold.
        for stale in ("threshold_", "n_features_in_", "feature_names_in_"):
            vars(self).pop(stale, None)
        self.learn(rows)
        if _is_table(rows):
            self.n_features_in_ = rows.shape[1]
            if names := checks.column_names(X):
                self.feature_names_in_ = np.array(names, dtype=object)
        return self._record_training_scores(self._training_scores(rows))

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        """Fits, and returns `labels_`: 1 for an outlier, 0 otherwise."""
        return self.fit(X).labels_

    def decision_function(self, X: Any) -> Floats:
        """One score for each row; higher is stranger."""
        name = type(self).__name__
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {name} is not fitted yet: call fit first")
        if hasattr(self, "feature_names_in_") and (names := checks.column_names(X)):
            checks.require_same_columns(self.feature_names_in_.tolist(), names)
        rows = self._converted(X)
        if _is_table(rows):
            width = getattr(self, "n_features_in_", rows.shape[1])
            if rows.shape[1] != width:
                raise ValueError(f"{name} was fitted on {width} features, got {rows.shape[1]}")
        return self._decision_scores(rows) if len(rows) else np.empty(0)

    def predict(self, X: Any, return_confidence: bool = False) -> Any:
        """1 for each row that scores above `threshold_`, 0 for the others."""
        scores = self.decision_function(X)
        labels = (scores > self.threshold_).astype(int)
        return (labels, self._confidence(scores)) if return_confidence else labels

    def predict_proba(self, X: Any, method: str = "linear", return_confidence: bool = False) -> Any:
        """Scores mapped to [0, 1], ``linear`` or ``unify``; column 1 is for being an outlier."""
        scores = self.decision_function(X)
        chances = probability.outlier_probability(scores, self.decision_scores_, method)
        return (chances, self._confidence(scores)) if return_confidence else chances

    def predict_confidence(self, X: Any) -> Floats:
        """The chance that `predict` would say the same after a fit on a fresh sample."""
        return self._confidence(self.decision_function(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "threshold_")

    def _decision_scores(self, rows: Floats) -> Floats:
        """Override it where PyOD's scale would not suit a monitor."""
        return self.score(rows)

    def _confidence(self, scores: Floats) -> Floats:
        flagged = scores > self.threshold_
        return probability.confidence(scores, flagged, self.decision_scores_, self.contamination)

    def _converted(self, X: Any) -> Any:
        try:
            rows = self._checked(X.toarray() if hasattr(X, "toarray") else X)
        except (TypeError, ValueError) as error:
            if type(self)._checked is not InductiveDetector._checked:
                raise
            checks.require_numeric_columns(X)
            raise ValueError(f"{type(self).__name__} takes a table of numbers: {error}") from error
        if not self.accepts_missing and _is_table(rows):
            checks.require_finite(rows, type(self).__name__, checks.column_names(X))
        return rows


def _is_table(rows: Any) -> bool:
    """Subclasses that take text or categories hold their rows in other forms."""
    return isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.dtype.kind == "f"
