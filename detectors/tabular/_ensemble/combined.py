"""Fits several detectors and combines their standardised scores."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from detectors import checks
from detectors.arrays import Floats
from detectors.inductive import InductiveDetector
from detectors.tabular._ensemble.members import Member, build_detector
from detectors.tabular._ensemble.schedule import fit_members
from detectors.tabular._spread import Standardiser

COMBINATIONS = ("average", "maximum", "maximization", "median", "consensus")
NEIGHBOUR_KINDS = frozenset({"abod", "cof", "hdbscan", "kde", "knn", "lof", "lunar"})
"""They see only distances, which a random projection keeps."""
SLOW_KINDS = NEIGHBOUR_KINDS | {"ocsvm"}
"""Their scores cost more with every training row."""


class CombinedDetector(InductiveDetector):
    combination: str
    votes: int | None
    n_jobs: int | None
    random_state: Any

    @abstractmethod
    def _member(self, detector: Any, rows: Floats, seed: int) -> Member:
        """Decides whether a detector gets a projection and a stand-in."""

    def _learn_members(self, specs: Any, rows: Floats, balanced: bool = True) -> None:
        checks.one_of("combination", self.combination, COMBINATIONS)
        if not isinstance(specs, list | tuple) or not specs:
            raise ValueError(f"an ensemble needs a list of detectors, got {specs!r}")
        self._votes = len(specs) // 2 + 1 if self.votes is None else self.votes
        checks.one_of("votes", self._votes, range(1, len(specs) + 1))
        random = np.random.default_rng(checks.seed_of(self.random_state))
        seeds = random.integers(2**31 - 1, size=len(specs)).tolist()
        self.members_ = [
            self._member(build_detector(spec, self.contamination, seed), rows, seed)
            for spec, seed in zip(specs, seeds, strict=True)
        ]
        fit_members(self.members_, rows, self.n_jobs, balanced)
        self.detectors_ = [member.detector for member in self.members_]
        self._scale = Standardiser.of(self._member_training_scores())
        if self.combination == "consensus":
            thresholds = np.array([detector.threshold_ for detector in self.detectors_])
            self._scale = Standardiser(thresholds, self._scale.spread)

    def score(self, rows: Floats) -> Floats:
        return self._combine(np.column_stack([member.score(rows) for member in self.members_]))

    def _training_scores(self, rows: Floats) -> Floats:
        return self._combine(self._member_training_scores())

    def _member_training_scores(self) -> Floats:
        scores = [detector.decision_scores_ for detector in self.detectors_]
        return np.column_stack(scores).astype(np.float64)

    def _combine(self, scores: Floats) -> Floats:
        standard = self._scale.transform(scores)
        if self.combination == "average":
            return standard.mean(axis=1)
        if self.combination == "median":
            return np.median(standard, axis=1)
        if self.combination == "consensus":
            return np.sort(standard, axis=1)[:, -int(self._votes)].copy()
        return standard.max(axis=1)

    def _record_training_scores(self, scores: Floats) -> Self:
        super()._record_training_scores(scores)
        if self.combination == "consensus":
            self.threshold_, self.labels_ = 0.0, (scores > 0).astype(int)
        return self
