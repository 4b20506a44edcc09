"""Seasonal-trend decomposition by loess (Cleveland et al. 1990), with a periodic season."""

import numpy as np

from detectors.arrays import Floats


def _loess(values: Floats, weights: Floats, span: int) -> Floats:
    """A locally weighted line at every point, from five convolutions with the tricube."""
    half = min(span // 2, len(values) - 1)
    offsets = np.arange(-half, half + 1) / (half + 1)
    tricube = (1 - np.abs(offsets) ** 3) ** 3
    size = 1 << (len(values) + 2 * half).bit_length()
    spectra = np.fft.rfft([tricube, tricube * offsets, tricube * offsets**2], size)

    def sums(terms: Floats) -> Floats:
        return np.fft.irfft(spectra * np.fft.rfft(terms, size), size)[:, half : half + len(values)]

    (mass, first, second), (total, moment, _) = sums(weights), sums(weights * values)
    return (second * total - first * moment) / (mass * second - first**2)


def decompose(values: Floats, period: int) -> tuple[Floats, Floats]:
    """The trend at each point and the season of each phase. NaN is a missing point.

    Each pass weighs points by the last one's residuals, so anomalies shape neither.
    """
    known, phase = ~np.isnan(values), np.arange(len(values)) % period
    centre = np.median(values[known])
    values = np.where(known, values - centre, 0)
    weights, trend = known + 1e-6, np.zeros(len(values))
    for turn in range(8):
        season = np.bincount(phase, weights * (values - trend), period)
        season /= np.bincount(phase, weights, period) + 1e-300
        season -= season.mean()
        trend = _loess(values - season[phase], weights, max(3 * period // 2, 31))
        residuals = np.abs(values - season[phase] - trend)
        if turn >= 2:
            reach = 6 * np.median(residuals[known]) + 1e-300
            weights = known * (1 - np.minimum(residuals / reach, 1) ** 2) ** 2 + 1e-6
    return trend + centre, season
