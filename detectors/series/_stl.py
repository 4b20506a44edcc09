"""Seasonal-trend decomposition by loess (Cleveland et al. 1990), with a periodic season."""

import numpy as np

from detectors.arrays import Floats, Mask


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


def _robust_weights(residuals: Floats, known: Mask) -> Floats:
    reach = 6 * np.median(np.abs(residuals[known])) + 1e-300
    return known * (1 - (np.minimum(np.abs(residuals), reach) / reach) ** 2) ** 2 + 1e-6


def decompose(values: Floats, period: int) -> tuple[Floats, Floats]:
    """The trend at each point and the season of each phase. NaN is a missing point.

    It starts from medians, and each pass weighs points by the last one's residuals, so anomalies
    shape neither.
    """
    known, phase = ~np.isnan(values), np.arange(len(values)) % period
    centre = np.median(values[known])
    cycles = np.append(values - centre, np.full(-len(values) % period, np.nan)).reshape(-1, period)
    season = np.ma.median(np.ma.masked_invalid(cycles), axis=0).filled(0)
    rest = np.where(known, values - centre - season[phase], 0)
    reach, span = 10 * np.median(np.abs(rest[known])), max(3 * period // 2, 31)
    trend = _loess(np.clip(rest, -reach, reach), known + 1e-6, span)
    for _ in range(6):
        # Cutting first keeps even a huge outlier, times its tiny weight, out of the sums.
        rest = trend + np.clip(
            np.where(known, values - centre - season[phase] - trend, 0), -reach, reach
        )
        weights = _robust_weights(rest - trend, known)
        trend = _loess(rest, weights, span)
        masses = np.bincount(phase, weights, period) + 1e-3
        season += np.bincount(phase, weights * (rest - trend), period) / masses
    return trend + centre + season.mean(), season - season.mean()
