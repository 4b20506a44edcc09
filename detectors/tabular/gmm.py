"""The likelihood under a mixture of Gaussians."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.mixture import GaussianMixture

from detectors.arrays import Floats
from detectors.tabular._sklearn import SklearnDetector
from detectors.tabular._spread import squared_lengths


@dataclass(eq=False, repr=False)
class GMM(SklearnDetector):
    """Scores a row by its negative log-likelihood under `n_components` Gaussians.

    The parameters are those of scikit-learn's ``GaussianMixture``. Every fit starts afresh.

    Cost: components × features² for each score.
    Blind spots: a group of anomalies in the training rows can win a component of its own, and
    single ones stretch the covariance.

    >>> rows = np.random.default_rng(0).normal(size=(200, 1)) + [[-9], [9]] * 100
    >>> GMM(n_components=2, random_state=0).fit(rows).predict([[9], [0]]).tolist()
    [0, 1]
    """

    n_components: int = 1
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float = 1e-6
    max_iter: int = 100
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    random_state: Any = None
    warm_start: bool = False
    contamination: float = 0.1

    borrowed = (
        "converged_",
        "covariances_",
        "lower_bound_",
        "means_",
        "n_iter_",
        "precisions_",
        "precisions_cholesky_",
        "weights_",
    )

    def learn(self, rows: Floats) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Number of distinct clusters")
            self.detector_ = self._estimator(GaussianMixture).fit(rows)
        count, width = self.means_.shape
        if self.covariance_type in ("full", "tied"):
            self._factors = np.broadcast_to(self.precisions_cholesky_, (count, width, width))
            diagonals = np.diagonal(self._factors, axis1=1, axis2=2)
        else:
            diagonals = self.precisions_cholesky_.reshape(count, -1) * np.ones(width)
            self._factors = diagonals
        self._peaks = np.log(self.weights_) + np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1)

    def score(self, rows: Floats) -> Floats:
        whiten: Any = np.matmul if self._factors.ndim == 3 else np.multiply
        densities = np.empty((len(self._peaks), len(rows)))
        for component, mean in enumerate(self.detector_.means_):
            distances = squared_lengths(whiten(rows - mean, self._factors[component]))
            densities[component] = self._peaks[component] - distances / 2
        highest = densities.max(axis=0)
        return -highest - np.log(np.exp(densities - highest).sum(axis=0))
