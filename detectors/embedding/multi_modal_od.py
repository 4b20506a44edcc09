"""Late fusion: one detector for each modality, and their scores combined."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats
from detectors.embedding._encoders.multi_modal import common_length, present_items
from detectors.embedding._items import ItemDetector, Items
from detectors.embedding._standard import Standardiser

_COMBINATIONS: dict[str, Any] = {"average": np.mean, "maximization": np.max, "median": np.median}


@dataclass(eq=False, repr=False)
class MultiModalOD(ItemDetector):
    """`modalities` maps a name to a detector, which is copied; the input maps it to data.

    A modality that is None or absent scores 0, which with `standardize_scores` is its training
    mean. So does a single item given as None.

    Cost: the sum of its detectors'.
    Blind spots: modalities that are each ordinary, but do not belong together (see
    `MultiModalEncoder`). An average over missing modalities is pulled towards 0.

    >>> from detectors import KNN
    >>> detector = MultiModalOD({"size": KNN(n_neighbors=1), "weight": KNN(n_neighbors=1)})
    >>> _ = detector.fit({"size": [[1], [2], [4]], "weight": [[5], [6], [9]]})
    >>> detector.predict({"size": [[2], [90]], "weight": None}).tolist()
    [0, 1]
    """

    modalities: dict[str, Any]
    combination: str = "average"
    contamination: float = 0.1
    standardize_scores: bool = True

    def _checked(self, X: Any) -> Items:
        if not isinstance(self.modalities, Mapping) or not self.modalities:
            raise ValueError("modalities must be a dict from name to detector, and not empty")
        return Items(X, common_length(X, self.modalities))

    def learn(self, rows: Any) -> None:
        checks.one_of("combination", self.combination, _COMBINATIONS)
        self.modality_names_ = list(self.modalities)
        self.detectors_: dict[str, Any] = {}
        self.score_scalers_: dict[str, Standardiser] = {}
        self._own_scores = np.zeros((len(rows), len(self.modalities)))
        for column, (name, detector) in enumerate(self.modalities.items()):
            if name not in rows.data:
                raise KeyError(f"the training data lacks the modality {name!r}")
            present, items = present_items(rows.data[name])
            if not len(present):
                raise ValueError(f"every training item of the modality {name!r} is None")
            fitted = self.detectors_[name] = _copied(detector)
            fitted.fit(items)
            if self.standardize_scores:
                self.score_scalers_[name] = Standardiser(fitted.decision_scores_)
            self._own_scores[present, column] = self._scaled(name, fitted.decision_scores_)

    def score(self, rows: Any) -> Floats:
        scores = np.zeros((len(rows), len(self.detectors_)))
        for column, (name, detector) in enumerate(self.detectors_.items()):
            present, items = present_items(rows.data.get(name))
            if len(present):
                scores[present, column] = self._scaled(name, detector.decision_function(items))
        return _COMBINATIONS[self.combination](scores, axis=1)

    def _training_scores(self, rows: Any) -> Floats:
        return _COMBINATIONS[self.combination](self._own_scores, axis=1)

    def _scaled(self, name: str, scores: Floats) -> Floats:
        scaler = self.score_scalers_.get(name)
        return scores if scaler is None else scaler.transform(scores)


def _copied(detector: Any) -> Any:
    """An encoder can weigh gigabytes, and a fit does not change it: the copy shares it."""
    encoder = getattr(detector, "encoder", None)
    return copy.deepcopy(detector, {id(encoder): encoder})
