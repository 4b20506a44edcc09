"""Categorical fields: rare values, and rare pairs of common ones."""

from itertools import combinations

import numpy as np

from detectors.arrays import Floats, Ints, kernel

_GROUPS = 32
"""A field's commonest values, whose pairings are counted; the last group is all the others."""
_MAX_PAIRED_FIELDS, _MAX_PAIRS = 24, 16
_MISSING_AT_MOST = 3.0
_NATS, _PLACE = 0, 1


@kernel
def _look_up(rows: Floats, fields: Ints, starts: Ints, values: Floats, slots: Ints) -> None:
    """A field's slots are its sorted values, then one for any other, then one for missing."""
    for at in range(len(fields)):
        first, other = starts[at], starts[at + 1] - 2
        for row in range(len(rows)):
            value, slot, span = rows[row, fields[at]], first, other - first
            while span > 1:
                half = span >> 1
                slot += half * (values[np.uint64(slot + half)] <= value)
                span -= half
            slot = slot if values[np.uint64(slot)] == value else other
            slots[at, row] = slot if value == value else other + 1


@kernel
def _place(slots: Ints, table: Floats, tiles: Floats, first_feature: int, rarest: Floats) -> None:
    width = tiles.shape[2]
    for tile in range(len(tiles)):
        first = tile * width
        for at in range(len(slots)):
            rarity, places = (
                tiles[tile, first_feature + 2 * at],
                tiles[tile, first_feature + 2 * at + 1],
            )
            for row in range(width if first + width < len(rarest) else len(rarest) - first):
                event = np.uint64(first + row)
                nats = table[slots[at, event], _NATS]
                rarest[event] = nats if nats > rarest[event] else rarest[event]
                rarity[row] = nats / 2 if nats < 8 else 4.0
                places[row] = table[slots[at, event], _PLACE]


class Categories:
    """Scores a value by the share of rows whose value is at least as rare, in nats.

    So five equally common values are all unremarkable, and so is a new one in a field of
    identifiers. In the geometry, a value stands for its rarity and the numbers it goes with.
    """

    def __init__(self, rows: Floats, fields: Ints, numbers: Floats) -> None:
        self.fields = fields.astype(np.uint64)
        fitted = [_fit_field(rows[:, field], numbers) for field in fields]
        parts = [np.concatenate(part) for part in zip(*fitted, strict=True)] or [np.empty(0)] * 5
        self._values, self._counts, nats, places, groups = parts
        self._starts = np.cumsum([0, *(len(each[0]) for each in fitted)])
        self._table = np.column_stack([nats, places]).astype(np.float32)
        self._groups = groups.astype(np.int16)
        self.pairs = _fit_pairs(self._groups[self.slots(rows)]) if len(fields) > 1 else []

    def slots(self, rows: Floats) -> Ints:
        slots = np.empty((len(self.fields), len(rows)), np.uint32)
        _look_up(rows, self.fields, self._starts, self._values, slots)
        return slots

    def place(self, rows: Floats, tiles: Floats, first_feature: int) -> Floats:
        """Fills two features of `tiles` for each field. Returns each row's highest rarity."""
        slots, rarest = self.slots(rows), np.zeros(len(rows), np.float32)
        _place(slots, self._table, tiles, first_feature, rarest)
        for nats in self.pair_rarities(slots):
            np.maximum(rarest, nats, out=rarest)
        return rarest

    def rarities(self, slots: Ints) -> Floats:
        return self._table[slots, _NATS]

    def pair_rarities(self, slots: Ints) -> list[Floats]:
        groups = self._groups.take(slots) if self.pairs else slots
        return [nats.take(groups[one] * _GROUPS + groups[other]) for one, other, nats in self.pairs]

    def usual(self, at: int) -> Floats:
        """The values of the field `fields[at]`, commonest first."""
        own = slice(self._starts[at], self._starts[at + 1] - 2)
        return self._values[own][np.argsort(-self._counts[own], kind="stable")]

    def usual_beside(self, at: int, partner: int, slot: int) -> Floats:
        """Those of its common values that do not shun the value in a paired field's slot."""
        nats = next(nats for *pair, nats in self.pairs if set(pair) == {at, partner})
        square = nats.reshape(_GROUPS, _GROUPS)
        beside = (square.T if at < partner else square)[self._groups[slot]]
        count = np.count_nonzero(
            self._groups[self._starts[at] : self._starts[at + 1]] < _GROUPS - 1
        )
        return self.usual(at)[:count][beside[:count] == 0]

    def share(self, at: int, slot: int) -> float:
        return float(
            self._counts[slot] / max(self._counts[self._starts[at] : self._starts[at + 1]].sum(), 1)
        )


def _emphasis(singletons: Floats | float) -> Floats | float:
    """Where no value has ever been a one-off, a new one is far stranger than its count can show."""
    return 1 + 2 / (1 + singletons)


def _fit_field(cells: Floats, numbers: Floats) -> tuple[Floats, Ints, Floats, Floats, Ints]:
    present = ~np.isnan(cells)
    values, codes, counts = np.unique(cells[present], return_inverse=True, return_counts=True)
    total = int(present.sum())
    # Good and Turing: values seen c times will come as often as those seen c + 1 times did.
    mass = np.cumsum(np.bincount(counts, weights=counts, minlength=counts.max(initial=1) + 2))
    nats = np.log((total + 0.5) / (mass[np.append(counts, 0) + 1] + 0.5))
    nats[-1] *= _emphasis(mass[1] + (mass[2] - mass[1]) / 4) * (total >= min(len(cells) / 4, 32))
    absent = min(np.log((len(cells) + 1) / (len(cells) - total + 1)), _MISSING_AT_MOST)
    common = np.argsort(-counts, kind="stable")[: _GROUPS - 1]
    common = common[counts[common] >= max(8, total // 256)]
    groups = np.full(len(values) + 2, _GROUPS - 1)
    groups[common] = np.arange(len(common))
    places = np.append(_places(groups[codes], numbers[present], len(common)), 0.0)
    fitted = (
        np.append(values, [np.nan, np.nan]),
        np.append(counts, [0, len(cells) - total]),
        np.append(nats, absent),
        np.append(places[np.minimum(groups[:-1], len(common))], np.nan if total else 0.0),
        groups,
    )
    if mass[1] > 0.9 * total:  # Identifiers: there is nothing to look up.
        return tuple(part[-2:] for part in fitted)  # type: ignore[return-value]
    return fitted


def _places(groups: Ints, numbers: Floats, count: int) -> Floats:
    """Lays the common values out along the direction in which their rows' numbers differ most."""
    if count < 2:
        return np.zeros(count)
    members = (groups == np.arange(count)[:, None]).astype(np.float32)
    sizes = members.sum(axis=1)
    places = np.arange(count, dtype=np.float64)
    if numbers.shape[1]:
        means = members @ numbers / sizes[:, None]
        means -= sizes @ means / sizes.sum()
        _, _, directions = np.linalg.svd(means * np.sqrt(sizes)[:, None], full_matrices=False)
        places = means @ directions[0] + places * 1e-4
    places -= sizes @ places / sizes.sum()
    return (places / max(np.sqrt(sizes @ places**2 / sizes.sum()), 1e-9)).clip(-4, 4)


def _fit_pairs(groups: Ints) -> list[tuple[int, int, Floats]]:
    """The pairs of fields in which some common values shun each other, with each pairing's nats."""
    varied = [at for at, own in enumerate(groups) if (own == 1).any()][:_MAX_PAIRED_FIELDS]
    found, total = [], groups.shape[1]
    for one, other in combinations(varied, 2):
        seen = np.bincount(groups[one] * _GROUPS + groups[other], minlength=_GROUPS**2)
        square = seen.reshape(_GROUPS, _GROUPS)
        expected = np.outer(square.sum(axis=1), square.sum(axis=0)) / total
        expected[-1] = expected[:, -1] = 0
        shunned = np.flatnonzero(seen < expected.ravel() / 4)
        count, chance = seen[shunned], expected.ravel()[shunned]
        evidence = chance - count + count * np.log(np.maximum(count, 1) / chance)
        if evidence.max(initial=0) < 8:
            continue
        mass = np.cumsum(np.bincount(count, weights=count, minlength=count.max() + 2))
        rarity = np.log(total / (mass[count + 1] + 0.5))
        nats = np.zeros(_GROUPS**2, np.float32)
        nats[shunned] = np.minimum(np.where(count, rarity, rarity * _emphasis(mass[1])), evidence)
        found.append((evidence.sum(), one, other, nats))
    return [pair[1:] for pair in sorted(found, key=lambda pair: -pair[0])[:_MAX_PAIRS]]
