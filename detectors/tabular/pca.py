"""Scores from principal components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import decomposition

from detectors import checks
from detectors.arrays import Floats
from detectors.tabular._sklearn import SklearnDetector
from detectors.tabular._spread import Standardiser, squared_lengths


@dataclass(eq=False, repr=False)
class PCA(SklearnDetector):
    """Scores a row against the `n_selected_components` principal components of least variance.

    `method` is one of:

    - ``distance``, PyOD's score: the sum of the row's distances to the tips of the components'
      unit vectors. It mostly measures distance from the mean.
    - ``projection`` (Shyu et al., 2003): the sum of its squared projections on them.
    - ``reconstruction``: its squared distance from the span of the `n_components` kept.

    With `weighted`, the first two divide each term by the component's share of the variance.

    Cost: features × components for each score.
    Blind spots: clusters and curved relations; with ``distance``, broken correlations too.
    Outliers in the training rows tilt the components.

    >>> line = np.random.default_rng(0).normal(size=(200, 2)) @ [[1, 1], [0, 0.1]]
    >>> PCA(method="projection").fit(line).predict([[1, 1], [1, -1]]).tolist()
    [0, 1]
    """

    n_components: Any = None
    n_selected_components: int | None = None
    contamination: float = 0.1
    copy: bool = True
    whiten: bool = False
    svd_solver: str = "auto"
    tol: float = 0.0
    iterated_power: Any = "auto"
    random_state: Any = None
    weighted: bool = True
    standardization: bool = True
    method: str = "distance"

    borrowed = (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "mean_",
        "n_components_",
        "noise_variance_",
        "singular_values_",
    )

    def learn(self, rows: Floats) -> None:
        checks.one_of("method", self.method, ("distance", "projection", "reconstruction"))
        self.scaler_ = Standardiser.of(rows, self.standardization)
        with np.errstate(invalid="ignore", divide="ignore"):  # Identical rows have no variance.
            estimator = self._estimator(decomposition.PCA, copy=True)
            self.detector_ = estimator.fit(self.scaler_.transform(rows))
        if self.method == "reconstruction" and self.n_components_ == rows.shape[1]:
            raise ValueError("reconstruction needs n_components below the number of features")
        self._select(rows.shape[1])

    def _select(self, width: int) -> None:
        wanted = self.n_selected_components
        wanted = self.n_components_ if wanted is None else wanted
        checks.whole_number("n_selected_components", wanted)
        if wanted > self.n_components_:
            raise ValueError(f"n_selected_components is {wanted}, of {self.n_components_} in all")
        variances = self.explained_variance_
        varying = variances > 16 * width * np.finfo(float).eps * variances.max()
        weighted = self.weighted and varying.any()
        self.w_components_ = self.explained_variance_ratio_ if weighted else np.ones(len(varying))
        chosen = np.flatnonzero(varying | (not weighted))[-wanted:]
        self.n_selected_components_ = len(chosen)
        self.selected_components_ = self.components_[chosen]
        self.selected_w_components_ = self.w_components_[chosen]

    def score(self, rows: Floats) -> Floats:
        scaled = self.scaler_.transform(rows)
        if self.method == "distance":
            terms = scaled @ (-2 * self.selected_components_.T)
            terms += squared_lengths(scaled)[:, None] + 1
            return np.sqrt(np.abs(terms, out=terms), out=terms) @ (1 / self.selected_w_components_)
        scaled -= self.detector_.mean_
        if self.method == "projection":
            return (scaled @ self.selected_components_.T) ** 2 @ (1 / self.selected_w_components_)
        return squared_lengths(scaled - scaled @ self.components_.T @ self.components_)
