"""The one-class support vector machine."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.svm import OneClassSVM

from detectors.arrays import Floats
from detectors.tabular._sklearn import SklearnDetector
from detectors.tabular._svm_kernel import KERNELS, Similarity, resolve_gamma, seeded


@dataclass(eq=False, repr=False)
class OCSVM(SklearnDetector):
    """Scores a row by how far it is outside a boundary that leaves out a share `nu` of the data.

    Schölkopf et al., 2001. The parameters are those of scikit-learn's ``OneClassSVM``.
    `decision_function` has PyOD's scale, which grows with the training rows. Monitors get the same
    ranking on a scale that does not, and that has no ceiling.

    Cost: `nu` × rows × features for each score; the fit grows with rows² or faster.
    Blind spots: unscaled fields. With ``rbf``, `decision_function` ties on all far rows.

    >>> OCSVM().fit([[0], [0.2], [0.4], [0.6], [0.8]]).predict([[0.4], [5]]).tolist()
    [0, 1]
    """

    kernel: Any = "rbf"
    degree: int = 3
    gamma: Any = "auto"
    coef0: float = 0.0
    tol: float = 1e-3
    nu: float = 0.5
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool = False
    max_iter: int = -1
    contamination: float = 0.1

    borrowed = ("coef_", "dual_coef_", "intercept_", "support_", "support_vectors_")
    _sample_weight = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._sample_weight = sample_weight
        try:
            return super().fit(X)
        finally:
            del self._sample_weight

    def learn(self, rows: Floats) -> None:
        gamma = resolve_gamma(self.gamma, rows)
        estimator = seeded(self._estimator(OneClassSVM, gamma=gamma))
        self.detector_ = estimator.fit(rows, sample_weight=self._sample_weight)
        self._similarity = None
        if self.kernel in KERNELS:
            vectors = self.support_vectors_
            self._similarity = Similarity(vectors, self.kernel, gamma, self.degree, self.coef0)

    def score(self, rows: Floats) -> Floats:
        weights = self.dual_coef_[0]
        if self._similarity is not None and self.kernel == "rbf":
            return self._similarity.log_shortfall(rows, weights, -self.intercept_[0])
        return self._decision_scores(rows) / weights.sum()

    def _training_scores(self, rows: Floats) -> Floats:
        return self._decision_scores(rows)

    def _decision_scores(self, rows: Floats) -> Floats:
        if self._similarity is None:
            return -self.detector_.decision_function(rows)
        return -self.intercept_ - self._similarity.weighted_sum(rows, self.dual_coef_[0])
