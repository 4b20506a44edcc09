"""What every detector shares: parameters, and PyOD's attributes after a fit."""

import inspect
from typing import Any, Self

import numpy as np

from detectors.arrays import Floats, Ints


class Detector:
    """Higher scores are stranger, and scoring changes nothing.

    It speaks scikit-learn's parameter protocol without inheriting it, because importing
    scikit-learn takes longer than a whole small scan. A constructor only stores its arguments.
    """

    contamination: float
    decision_scores_: Floats
    threshold_: float
    labels_: Ints

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        names = list(inspect.signature(type(self).__init__).parameters)[1:]
        return {name: getattr(self, name) for name in names}

    def set_params(self, **params: Any) -> Self:
        unknown = params.keys() - self.get_params().keys()
        if unknown:
            raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({params})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type="outlier_detector", target_tags=TargetTags(required=False))

    def _record_training_scores(self, scores: Floats) -> Self:
        if not 0 < self.contamination <= 0.5:
            raise ValueError(f"contamination must be in (0, 0.5], got {self.contamination}")
        self.decision_scores_ = scores
        self.threshold_ = float(np.quantile(scores, 1 - self.contamination)) if len(scores) else 0.0
        self.labels_ = (scores > self.threshold_).astype(int)
        return self
