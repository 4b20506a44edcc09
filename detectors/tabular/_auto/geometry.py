"""Distances in the space where every field is a standardised number."""

import numpy as np

from detectors.arrays import Floats, kernel
from detectors.tabular._forest import tiled, untiled

STEP = 4
"""The number of features is padded to a multiple of this."""
_SAMPLES, _SAMPLE_SIZE = 8, 24


@kernel
def _reduce(tiles: Floats, weights: Floats, least: bool, lines: Floats, results: Floats) -> None:
    """For each group of linear forms (constant last), their least value or sum of squares.

    Forms go two at a time and features four at a time, which is what fits in the registers.
    """
    width, one, two = tiles.shape[2], lines[0], lines[1]
    for tile in range(len(tiles)):
        cells = tiles[tile]
        for group in range(len(weights)):
            result, own = results[group, tile], weights[group]
            for form in range(0, len(own), 2):
                for at in range(0, len(cells), STEP):
                    a, b, c, d = (
                        own[form, at],
                        own[form, at + 1],
                        own[form, at + 2],
                        own[form, at + 3],
                    )
                    e, f = own[form + 1, at], own[form + 1, at + 1]
                    g, h = own[form + 1, at + 2], own[form + 1, at + 3]
                    if at > form + 1 and not least:
                        break  # A whitening is triangular.
                    for row in range(width):
                        p, q = cells[at, row], cells[at + 1, row]
                        r, s = cells[at + 2, row], cells[at + 3, row]
                        one[row] += (a * p + b * q) + (c * r + d * s)
                        two[row] += (e * p + f * q) + (g * r + h * s)
                a, b = own[form, len(cells)], own[form + 1, len(cells)]
                for row in range(width):
                    p, q, so_far = one[row] + a, two[row] + b, result[row]
                    lower = p if p < q else q
                    lower = lower if lower < so_far else so_far
                    result[row] = lower if least else so_far + p * p + q * q
                    one[row] = two[row] = 0.0


def _reduced(tiles: Floats, weights: Floats, least: bool) -> Floats:
    count, _, width = tiles.shape
    results = np.full((len(weights), count, width), np.inf if least else 0, np.float32)
    _reduce(tiles, weights, least, np.zeros((2, width), np.float32), results)
    return results.reshape(len(weights), -1)


@kernel
def _impute(tiles: Floats, centre: Floats, precision: Floats, work: Floats) -> None:
    """Moves each missing feature to its likeliest value given the others, by Gauss-Seidel."""
    offsets, absent = work[0], work[1]
    for tile in range(len(tiles)):
        for row in range(tiles.shape[2]):
            count = 0
            for at in range(len(centre)):
                offsets[at] = tiles[tile, at, row] - centre[at]
                if offsets[at] != offsets[at]:
                    offsets[at], absent[count] = 0.0, at
                    count += 1
            for _ in range(1 if count == 1 else 12):
                moved = 0.0
                for each in range(count):
                    at, pull = int(absent[each]), 0.0
                    for other in range(len(centre)):
                        pull += precision[at, other] * offsets[other]
                    offsets[at] -= pull / precision[at, at]
                    moved += pull * pull / precision[at, at]
                    tiles[tile, at, row] = offsets[at] + centre[at]
                if moved < 0.05:
                    break


class Ellipsoids:
    """Mahalanobis distances from two fits: of nearly all rows, and of their densest 60%.

    The core is not fooled by a polluted sample; the whole is not fooled by a minority that is
    normal. `ridges` are added to each feature's variance, in the whole and in the core.
    """

    def __init__(self, rows: Floats, ridges: Floats) -> None:
        """`rows` may have NaN."""
        self._ridge, core_ridge = ridges + 0.5 * (rows.shape[1] / len(rows)) ** 2
        filled = np.nan_to_num(rows)
        forms = self._fit_whole(filled)
        if np.isnan(rows).any():
            for _ in range(2):
                tiles = tiled(rows)
                self.impute(tiles)
                filled = untiled(tiles, len(rows))
                forms = self._fit_whole(filled)
        whole = core = self._fit_whole(_nearest(filled, forms, 0.99))
        for _ in range(4):
            core = self._fit(_nearest(filled, core, 0.6), core_ridge)
        self._weights = np.array([whole, core], np.float32)

    def distances(self, tiles: Floats) -> Floats:
        return np.sqrt(_reduced(tiles, self._weights, least=False))

    def impute(self, tiles: Floats) -> None:
        _impute(tiles, self.centre, self.precision, np.empty((2, len(self.centre))))

    def _fit(self, rows: Floats, ridge: Floats) -> Floats:
        centre = rows.mean(axis=0, dtype=np.float64)
        offsets = rows - centre
        covariance = offsets.T @ offsets / len(rows) + np.diag(ridge)
        whitening = _inverse_of_lower(np.linalg.cholesky(covariance))
        return np.column_stack([whitening, -whitening @ centre])

    def _fit_whole(self, rows: Floats) -> Floats:
        forms = self._fit(rows, self._ridge)
        self.centre = rows.mean(axis=0, dtype=np.float64)
        self.precision = forms[:, :-1].T @ forms[:, :-1]
        return forms


@kernel
def _inverse_of_lower(lower: Floats) -> Floats:
    """NumPy has only a general inverse, and SciPy takes longer to import than a small scan."""
    inverse = np.eye(len(lower))
    for row in range(len(lower)):
        own = inverse[row]
        for earlier in range(row):
            factor, other = lower[row, earlier], inverse[earlier]
            for column in range(earlier + 1):
                own[column] -= factor * other[column]
        for column in range(row + 1):
            own[column] /= lower[row, row]
    return inverse


@kernel
def _add_squared_lengths(tiles: Floats, totals: Floats) -> None:
    for tile in range(len(tiles)):
        for at in range(tiles.shape[1]):
            cells, total = tiles[tile, at], totals[tile]
            for row in range(len(total)):
                total[row] += cells[row] * cells[row]


def _nearest(rows: Floats, forms: Floats, share: float) -> Floats:
    forms = forms.astype(rows.dtype)
    whitened = rows @ forms[:, :-1].T + forms[:, -1]
    distances = np.einsum("ij,ij->i", whitened, whitened)
    rank = int(share * (len(rows) - 1) + 0.5)
    return rows[distances <= np.partition(distances, rank)[rank]]


class Neighbours:
    """The mean distance to the nearest row in each of several small samples (Sugiyama 2013).

    A small sample seldom holds one of a cluster of anomalies, so they do not hide each other.
    """

    def __init__(self, rows: Floats, rng: np.random.Generator) -> None:
        chosen = rng.permutation(len(rows))[: _SAMPLES * _SAMPLE_SIZE]
        samples = rows[np.resize(chosen, (_SAMPLES, _SAMPLE_SIZE))]
        lengths = (samples**2).sum(axis=2, keepdims=True)
        self._weights = np.concatenate([-2 * samples, lengths], axis=2).astype(np.float32)

    def distance(self, tiles: Floats) -> Floats:
        lengths = np.zeros((len(tiles), tiles.shape[2]), np.float32)
        _add_squared_lengths(tiles, lengths)
        squares = _reduced(tiles, self._weights, least=True) + lengths.ravel()
        # The constant drowns the rounding error of a distance between equal rows.
        distances = np.sqrt(np.abs(squares) + np.float32(0.01))
        while len(distances) > 1:  # NumPy's own sum would order the terms by the batch's shape.
            distances = distances[::2] + distances[1::2]
        return distances[0] / _SAMPLES
