"""Mahalanobis distance from the minimum covariance determinant: the elliptic envelope."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.covariance import MinCovDet

from detectors.arrays import Floats, Mask
from detectors.tabular._sklearn import SklearnDetector
from detectors.tabular._spread import Standardiser, squared_lengths

_FLAT = 1e-12
"""A standardised variance under this is rounding."""


@dataclass(eq=False, repr=False)
class MCD(SklearnDetector):
    """Scores a row by its squared Mahalanobis distance from the tightest half of the data.

    Rousseeuw and Van Driessen, 1999. It sees broken correlations and ignores the fields' scales.
    Unlike PyOD's, it does not overlook directions in which that half is flat, such as a constant
    field: they are measured against the spread of all rows.

    Cost: features² for each score; the fit is slow beyond some dozens of features.
    Blind spots: the gaps between clusters, and curved relations.

    >>> line = np.random.default_rng(0).normal(size=(200, 2)) @ [[1, 1], [0, 0.1]]
    >>> MCD(random_state=0).fit(line).predict([[1, 1], [1, -1]]).tolist()
    [0, 1]
    """

    contamination: float = 0.1
    store_precision: bool = True
    assume_centered: bool = False
    support_fraction: float | None = None
    random_state: Any = None

    def learn(self, rows: Floats) -> None:
        moments = Standardiser.of(rows)
        origin = 0 * moments.centre if self.assume_centered else moments.centre
        scaled = (rows - origin) / moments.spread
        self.raw_support_, self.support_, raw, final = self._estimate(scaled)
        units = np.outer(moments.spread, moments.spread)
        self.raw_location_, self.raw_covariance_ = origin + raw[0] * moments.spread, raw[1] * units
        self.location_, self.covariance_ = origin + final[0] * moments.spread, final[1] * units
        self._whitening = _whitening(final[1], scaled) / moments.spread[:, None]
        self.precision_ = self._whitening @ self._whitening.T if self.store_precision else None

    def score(self, rows: Floats) -> Floats:
        return squared_lengths((rows - self.location_) @ self._whitening)

    def _estimate(self, scaled: Floats) -> tuple[Mask, Mask, Any, Any]:
        """The raw and final supports, then the raw and final location and covariance."""
        if self.support_fraction is not None and not 0 < self.support_fraction <= 1:
            raise ValueError(f"support_fraction must be in (0, 1], got {self.support_fraction}")
        varying = np.ptp(scaled, axis=0) > 0
        fit = self._estimator(MinCovDet)
        try:
            with warnings.catch_warnings(action="ignore"):  # All about flat data, handled here.
                fit.fit(scaled[:, varying])
        except ValueError:  # Most rows are the same row.
            centre = np.median(scaled, axis=0)
            same, point = (scaled == centre).all(axis=1), (centre, np.zeros((len(centre),) * 2))
            return same, same, point, point

        def widened(location: Floats, covariance: Floats) -> tuple[Floats, Floats]:
            centre, full = scaled[0].copy(), np.zeros((len(varying),) * 2)
            centre[varying], full[np.ix_(varying, varying)] = location, covariance
            return centre, full

        raw = widened(fit.raw_location_, fit.raw_covariance_)
        return fit.raw_support_, fit.support_, raw, widened(fit.location_, fit.covariance_)


def _whitening(covariance: Floats, scaled: Floats) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    for fallback in ((scaled @ axes).var(axis=0), 1.0):
        variances = np.where(variances > _FLAT, variances, fallback)
    return axes / np.sqrt(variances)
