"""Numeric fields: their scale, their tails, and how far out a value lies."""

from statistics import NormalDist

import numpy as np

from detectors.arrays import Floats, Ints, Mask, kernel

_CENTRE, _PER_UNIT, _DEAD_ZONE, _BEND, _GAIN = 0, 1, 2, 3, 5
"""Columns of the parameter table. Bend and gain have two each: below the centre, then above."""
_LINEAR = 3.0
"""Standard deviations up to which the geometry is left undistorted."""
_LARGEST = 1e150
_MAX_WANDER = 8.0
_BENDS = np.geomspace(0.02, 60, 24)
_TAIL_CHANCES = np.geomspace(1e-6, 0.5, 64)
_TAIL_DEVIATIONS = np.array([-NormalDist().inv_cdf(chance) for chance in _TAIL_CHANCES])


def _soft_log(x: Floats) -> Floats:
    """Like log1p, from three square roots, which SIMD has."""
    return 8 * ((1 + x) ** 0.125 - 1)


@kernel
def _place(rows: Floats, fields: Ints, table: Floats, tiles: Floats, reach: Floats) -> int:
    """Writes each value's place in the geometry, and each row's farthest reach into a tail."""
    width, missing = tiles.shape[2], 0
    one, zero, linear, knee = np.float32(1), np.float32(0), np.float32(_LINEAR), np.float32(1.5)
    for tile in range(len(tiles)):
        first, farthest = tile * width, reach[tile]
        for at in range(len(fields)):
            own, places, field = table[at], tiles[tile, at], fields[at]
            centre, per_unit, dead = own[_CENTRE], own[_PER_UNIT], np.float32(own[_DEAD_ZONE])
            for row in range(width if first + width < len(rows) else len(rows) - first):
                value = rows[np.uint64(first + row), field]
                places[row] = (value - centre) * per_unit
                if not abs(value) < np.inf or per_unit == 0:
                    places[row] = np.nan if per_unit else 0.0
                    missing += per_unit != 0
            bends = np.float32(own[_BEND]), np.float32(own[_BEND + 1])
            gains = np.float32(8 * own[_GAIN]), np.float32(8 * own[_GAIN + 1])
            for row in range(width):
                signed = places[row]
                size = np.float32(1e12) if abs(signed) > np.float32(1e12) else abs(signed)
                size = zero if size < dead else size
                bent = one + size * (bends[1] if signed > zero else bends[0])
                out = (np.sqrt(np.sqrt(np.sqrt(bent))) - one) * (
                    gains[1] if signed > zero else gains[0]
                )
                farthest[row] = out if out > farthest[row] else farthest[row]
                beyond = np.sqrt(np.sqrt(np.sqrt(abs(one + (size - linear) / knee)))) - one
                size = linear + np.float32(8) * knee * beyond if size > linear else size
                places[row] = size if signed > zero else -size
    return missing


class Numbers:
    """Puts fields on one scale, and bends each tail until it is no heavier than a Gaussian's.

    A field that was never present is ignored.
    """

    def __init__(self, rows: Floats, fields: Ints, ordered: bool) -> None:
        self.fields = fields.astype(np.uint64)
        values = rows.T[fields]
        values = np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), np.nan)
        by_size = np.sort(values, axis=1)
        counts = len(rows) - np.count_nonzero(np.isnan(by_size), axis=1)
        self.low, lower, self.centre, upper, self.high = (
            np.nan_to_num(_at(by_size, (counts - 1) * share + 0.5))
            for share in (0.01, 0.25, 0.5, 0.75, 0.99)
        )
        centre, size = self.centre[:, None], np.abs(self.centre)
        offsets = np.nan_to_num(values - centre)
        trimmed = offsets.clip(self.low[:, None] - centre, self.high[:, None] - centre)
        self.tied = lower == upper
        constant = np.abs(offsets).max(axis=1, initial=0) <= size * np.where(self.tied, 1e-4, 1e-14)
        self.active = counts >= min(len(rows) / 4, 32)
        self.varied = self.active & ~constant

        spread = trimmed.std(axis=1)
        spread = np.where(spread > size * 1e-14, spread, offsets.std(axis=1))
        spread *= np.sqrt(len(rows) / np.maximum(counts, 1))
        self.heaviness, self.flatness = _shapes(spread, upper - lower)
        # With no spread to go by, a few per cent of the value is taken as one.
        spread = np.where(constant, np.where(size > 0, size / 20, 0.25), spread).clip(1e-300)
        dead_zone = np.where(constant, np.where(size > 0, 0.2, 1e-6), 0.0)
        self.wander = np.where(constant, 1.0, _wander(trimmed) if ordered else 1.0)
        self.unit = spread * self.wander

        worth = _independence(trimmed) if ordered else np.ones(len(fields))
        standard = (by_size - centre) / spread[:, None]
        sides = [_fit_side(standard, counts, side, constant, worth) for side in (-1, 1)]
        bends, gains = zip(*sides, strict=True)
        per_unit = self.active / self.unit
        self._table = np.column_stack([self.centre, per_unit, dead_zone, *bends, *gains])

    def place(self, rows: Floats, tiles: Floats) -> tuple[Floats, bool]:
        """Fills the first features of `tiles`. Returns each row's reach, and if any is missing."""
        reach = np.zeros((len(tiles), tiles.shape[2]), np.float32)
        missing = _place(rows, self.fields, self._table, tiles, reach)
        return reach.ravel(), missing > 0

    def standardised(self, rows: Floats) -> Floats:
        """In units from the centre, unbent; 0 where missing."""
        values = rows[:, self.fields]
        offsets = np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST) - self.centre, 0.0)
        with np.errstate(over="ignore"):
            return (offsets * self._table[:, _PER_UNIT]).clip(-1e12, 1e12)

    def reaches(self, rows: Floats) -> Floats:
        """How far into its tail each value lies, in signed Gaussian standard deviations."""
        signed = self.standardised(rows)
        bend, gain = (
            np.where(signed > 0, self._table[:, at + 1], self._table[:, at])
            for at in (_BEND, _GAIN)
        )
        return np.sign(signed) * gain * _soft_log(np.abs(signed) * bend)

    def value_at(self, at: int, place: float) -> float:
        """The value of the field `fields[at]` that has this place in the geometry."""
        beyond = max(abs(place) - _LINEAR, 0.0)
        size = abs(place) - beyond + 1.5 * ((1 + beyond / 12) ** 8 - 1)
        return float(self.centre[at] + np.sign(place) * size * self.unit[at])


def _at(ordered: Floats, ranks: Floats | Ints) -> Floats:
    return ordered[np.arange(len(ordered)), ranks.astype(int).clip(0, ordered.shape[1] - 1)]


def _shapes(spread: Floats, between_quartiles: Floats) -> tuple[Floats, Floats]:
    """Heaviness and flatness, from 0 for a Gaussian to 1 at thrice its spread, or for a uniform."""
    excess = spread / np.maximum(between_quartiles / 1.35, spread / 100 + 1e-300)
    return (np.log(np.maximum(excess, 1)) / np.log(3)).clip(0, 1), ((0.95 - excess) / 0.17).clip(
        0, 1
    )


def _fit_side(
    ordered: Floats, counts: Ints, side: int, constant: Mask, worth: Floats
) -> tuple[Floats, Floats]:
    """The bend and gain that put one side's middle and far end where a Gaussian has them."""
    outward = ordered * side
    on_side = np.count_nonzero(outward > 0, axis=1) * ~constant
    marks = []
    for from_end in (on_side // 2, np.minimum(np.maximum(on_side // 200, 2), on_side // 8)):
        size = side * _at(ordered, counts - 1 - from_end if side > 0 else from_end)
        size = np.where(on_side > 0, size, 1.0)
        # Half of a tie counts as beyond it, so that a common value is never far out.
        past = np.count_nonzero(outward > size[:, None], axis=1)
        past = past + np.count_nonzero(outward >= size[:, None], axis=1) + 1
        chance = past / (4 * (on_side + 1))
        marks.append((size, np.interp(np.log(chance), np.log(_TAIL_CHANCES), _TAIL_DEVIATIONS)))
    (middle, middle_z), (end, end_z) = marks
    # A short sample often looks heavy-tailed by chance.
    allowed = end_z / middle_z * (1 + 4 / np.sqrt(worth * on_side + 1))
    ratios = _soft_log(_BENDS) / _soft_log(_BENDS * np.maximum(middle / end, 1e-6)[:, None])
    # A tail that is clearly heavy is heavier still past the sample, so it is bent further.
    allowed = np.maximum(allowed - (ratios[:, 0] - allowed).clip(0) / 3, 0.75 * end_z / middle_z)
    bend = _BENDS[np.count_nonzero(ratios[:, :-1] > allowed[:, None], axis=1)]
    gain = np.where(on_side > 0, end_z / (1 + 1 / (on_side + 1) ** 0.5), 1.0) / _soft_log(bend)
    return bend / np.maximum(end, 1e-12), gain


def _independence(offsets: Floats) -> Floats:
    """About how much each row says of a tail, as a share of what an independent one would."""
    steps = np.diff(offsets, axis=1).var(axis=1) if offsets.shape[1] > 1 else 0.0
    return (steps / np.maximum(2 * offsets.var(axis=1), 1e-300)).clip(0.1, 1)


def _wander(offsets: Floats) -> Floats:
    """How much wider than it looks a field's range is, if it moves slowly from row to row.

    A temperature, or a counter, will soon be somewhere that the sample never was.
    """
    count = offsets.shape[1]
    lag = count // 24
    if lag < 4:
        return np.ones(len(offsets))
    nearby = ((offsets[:, lag:] - offsets[:, :-lag]) ** 2).mean(axis=1) / 2
    ratio = offsets.var(axis=1) / np.maximum(nearby, 1e-300)
    # The same from the smallest steps alone, which sees a counter among other values.
    stride, gaps = count // 256 or 1, (lag, count // 3)
    steps = [offsets[:, gap::stride] - offsets[:, :-gap:stride] for gap in gaps]
    near, far = (np.sort(np.abs(each), axis=1)[:, each.shape[1] // 4] for each in steps)
    one_way = np.abs(np.sign(steps[0]).mean(axis=1)) > 0.25
    creeping = (far > 4 * near) & (near > 0) & one_way
    return np.where(creeping, _MAX_WANDER, (ratio - 0.2).clip(1, _MAX_WANDER))
