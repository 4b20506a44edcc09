"""Support vector data description."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.svm import OneClassSVM

from detectors import checks
from detectors.arrays import Floats
from detectors.inductive import InductiveDetector
from detectors.tabular._svm_kernel import Similarity, resolve_gamma, seeded


@dataclass(eq=False, repr=False)
class SVDD(InductiveDetector):
    """Finds the smallest sphere, in a kernel's feature space, with all but a share `nu` inside.

    Tax and Duin, 2004. The score is the squared distance from the centre less `radius_` squared.
    With the ``rbf`` kernel that has a ceiling, so it is put on a log scale, still 0 on the sphere,
    and ranks as `OCSVM` does. With ``linear`` or ``poly`` it encloses the data, which `OCSVM` does
    not. It learns from `max_samples` rows at most.

    Cost: `nu` × samples × features for each score; the fit holds samples² numbers.
    Blind spots: unscaled fields, and training anomalies, which become support vectors.

    >>> sphere = SVDD(kernel="linear").fit([[-2, 0], [2, 0], [0, 1], [0, 0]])
    >>> round(sphere.radius_, 2), sphere.decision_function([[0, 3]]).round(2).tolist()
    (2.0, [5.0])
    """

    kernel: str = "rbf"
    nu: float = 0.1
    gamma: Any = "scale"
    degree: int = 3
    coef0: float = 1.0
    tol: float = 1e-4
    max_samples: int = 2048
    contamination: float = 0.1
    random_state: Any = None

    def learn(self, rows: Floats) -> None:
        checks.one_of("kernel", self.kernel, ("rbf", "linear", "poly"))
        checks.whole_number("max_samples", self.max_samples, least=2)
        checks.whole_number("degree", self.degree)
        random = np.random.default_rng(checks.seed_of(self.random_state))
        chosen = np.sort(random.permutation(len(rows))[: self.max_samples])
        sample, gamma = rows[chosen], resolve_gamma(self.gamma, rows)
        kernel = partial(
            Similarity, kind=self.kernel, gamma=gamma, degree=self.degree, coef0=self.coef0
        )
        support, self.dual_coef_, self._offset = self._solve(kernel(sample).to_vectors(sample))
        self.support_, self.support_vectors_ = chosen[support], sample[support]
        self._similarity = kernel(self.support_vectors_)
        to_centre = self._similarity.weighted_sum(self.support_vectors_, self.dual_coef_)
        self.radius_ = max(float(to_centre @ self.dual_coef_) - self._offset, 0.0) ** 0.5

    def score(self, rows: Floats) -> Floats:
        if self.kernel == "rbf":
            return self._similarity.log_shortfall(rows, self.dual_coef_, (1 + self._offset) / 2)
        to_centre = self._similarity.weighted_sum(rows, self.dual_coef_)
        return self._similarity.to_itself(rows) - 2 * to_centre + self._offset

    def _solve(self, gram: Floats) -> tuple[Any, Floats, float]:
        """The support vectors, their weights, and the constant term of the score.

        The weights sum to 1, so this dual is the one-class machine's with K(x, y) replaced by
        K(x, y) - K(x, x) / 2 - K(y, y) / 2, and libsvm can solve it.
        """
        halves = gram.diagonal() / 2
        gram -= halves
        gram -= halves[:, None]
        unit = -float(gram.mean()) or 1.0
        gram /= unit
        machine = seeded(OneClassSVM(kernel="precomputed", nu=self.nu, tol=self.tol)).fit(gram)
        total = machine.dual_coef_.sum()
        weights = machine.dual_coef_[0] / total
        offset = 2 * (weights @ halves[machine.support_] - machine.intercept_[0] * unit / total)
        return machine.support_, weights, float(offset)
