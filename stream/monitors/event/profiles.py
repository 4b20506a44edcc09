"""What is usual for each entity, in a table of fixed size."""

import math

import numpy as np

from detectors.arrays import Floats, Ints, Mask, kernel
from detectors.state import State, Stateful

_WAYS = 8
_COUNT, _MEAN, _VARIANCE = range(3)
_SEEN, _NOVEL = _MEAN, _VARIANCE
"""For a category: a bit set of its values, and how many were new to a settled entity."""
_SETTLED, _MEMORY, _PRIOR, _AGES = 4, 128, 3.0, 4
_MAX_FREEDOM = 24.0
_SIEVE = 52
"""Bits that a float holds exactly."""


@kernel
def _slots(entities: Floats, keys: Floats, stamps: Ints, now: int, slots: Ints) -> int:
    """Finds each entity. Given a time, a new one replaces the stalest, as ``-2 - slot``."""
    evicted = 0
    for row in range(len(entities)):
        key, slots[row] = entities[row], -1
        if key != key:
            continue
        first = int(key * 2.0**-948) % (len(keys) // _WAYS) * _WAYS
        stalest = first
        for slot in range(first, first + _WAYS):
            if keys[slot] == key:
                slots[row] = slot
            stalest = slot if stamps[slot] < stamps[stalest] else stalest
        if now and slots[row] >= 0:
            # An entity that has come back outlasts a flood of those that come once.
            stamps[slots[row]] = now + row + 16 * len(keys)
        elif now:
            evicted += keys[stalest] != 0
            keys[stalest], stamps[stalest], slots[row] = key, now + row, -2 - stalest
    return evicted


@kernel
def _visit(
    cells: Floats,
    slots: Ints,
    words: Mask,
    table: Floats,
    priors: Floats,
    tallies: Floats,
    nats: Floats,
) -> None:
    """Writes each cell's `nats`; given no room for them, learns the cells instead."""
    learning = len(nats) == 0
    for row in range(len(cells)):
        slot = slots[row]
        if slot == -1:
            continue
        for field in range(len(words)):
            own, cell = table[slot if slot >= 0 else -2 - slot, field], cells[row, field]
            if slot < 0:
                own[_COUNT] = own[_MEAN] = own[_VARIANCE] = 0.0
            if cell != cell:
                continue
            count = own[_COUNT]
            settled = count >= _SETTLED
            if words[field]:
                hashed = int(cell * 2.0**-948)
                bits = 1 << hashed % _SIEVE | 1 << (hashed >> 16) % _SIEVE
                novel = int(own[_SEEN]) & bits != bits
                age = (count >= 2 * _SETTLED) + (count >= 4 * _SETTLED) + (count >= 8 * _SETTLED)
                if learning:
                    own[_SEEN] = int(own[_SEEN]) | bits
                    own[_NOVEL] += novel and settled
                    tallies[field, age, 0] += settled
                    tallies[field, age, 1] += novel and settled
                elif novel and settled:
                    pooled, habit = priors[field, age], math.log((count + 20) / own[_NOVEL])
                    nats[row, field] = habit if own[_NOVEL] > 1 and habit < pooled else pooled
            elif learning:
                offset, weight = cell - own[_MEAN], 1 / (count + 1 if count < _MEMORY else _MEMORY)
                own[_MEAN] += weight * offset
                own[_VARIANCE] = (1 - weight) * (own[_VARIANCE] + weight * offset * offset)
                tallies[field, 0, 0] += count > 0
                tallies[field, 0, 1] += (1 - weight) * offset * offset
            elif settled:
                freedom = count - 1 + _PRIOR
                variance = (count * own[_VARIANCE] + _PRIOR * priors[field, 0]) / freedom
                squared = (cell - own[_MEAN]) ** 2 / (variance * (1 + 1 / count))
                if squared > 4:
                    freedom = freedom if freedom < _MAX_FREEDOM else _MAX_FREEDOM
                    nats[row, field] = (freedom + 1) / 2 * math.log(1 + squared / freedom)
            own[_COUNT] += learning


class Profiles(Stateful):
    """Scores a number by Student's t on the entity's past, and a category by being new to it.

    Both lean on all entities together: their spread, and how often they try something new. Fields
    that are never negative are compared on a log scale.
    """

    saved = ("_words", "_shifts", "_tallies", "_priors", "_clock", "evicted")

    def __init__(self, width: int, limit: int) -> None:
        size = max(limit // _WAYS, 1) * _WAYS
        self._keys, self._stamps = np.zeros(size), np.zeros(size, np.int64)
        self._table = np.zeros((size, width, 3))
        self._words = np.zeros(width, bool)
        self._shifts = np.full(width, np.nan)  # 0: a linear scale. NaN: not known yet.
        self._tallies, self._priors = np.zeros((width, _AGES, 2)), np.ones((width, _AGES))
        self._clock, self.evicted = 1, 0

    def __len__(self) -> int:
        return int(np.count_nonzero(self._keys))

    def surprisals(self, cells: Floats, entities: Floats) -> Floats:
        """In nats, for each cell; 0 unless its entity has a past."""
        nats = np.zeros(cells.shape)
        if len(cells):
            self._pass_over(cells, self._find(entities), nats)
        return nats

    def learn(self, cells: Floats, entities: Floats, words: Mask, pooled: bool = True) -> None:
        """Only `pooled` cells say anything of other entities."""
        self._words = words
        for field in np.flatnonzero(np.isnan(self._shifts) & ~words):
            present = cells[~np.isnan(cells[:, field]), field]
            if len(present):
                is_size = present.min() >= 0 and present.any()
                self._shifts[field] = np.quantile(present[present > 0], 0.1) if is_size else 0
        before = self._tallies.copy()
        self._pass_over(cells, self._find(entities, self._clock), np.empty((0, 0)))
        self._clock += len(cells)
        self._tallies = self._tallies * 0.5 ** (len(cells) / 65_536) if pooled else before
        visits, found = self._tallies[..., 0], self._tallies[..., 1]
        novelty = np.log((visits + 1) / (found + 0.5)) * (1 + (visits > 500) * 1.5 / (1 + found))
        spread = np.where(found > 0, found / np.maximum(visits, 1), np.inf)
        self._priors = np.where(words[:, None], np.maximum.accumulate(novelty, axis=1), spread)

    def usual(self, entity: float, field: int) -> tuple[float, float]:
        """The entity's usual range of a numeric field."""
        count, mean, variance = self._table[self._find(np.array([entity]))[0], field]
        variance = (count * variance + _PRIOR * self._priors[field, 0]) / (count - 1 + _PRIOR)
        ends, shift = mean + np.array([-2.5, 2.5]) * variance**0.5, self._shifts[field]
        low, high = np.maximum(np.expm1(np.minimum(ends, 300)) * shift, 0) if shift else ends
        return float(low), float(high)

    def state(self) -> State:
        used = np.flatnonzero(self._keys)
        entries = [used, self._keys[used], self._stamps[used], self._table[used]]
        return {**super().state(), "entries": entries}

    def restore(self, state: State) -> None:
        super().restore(state)
        used, keys, stamps, table = state["entries"]
        self._keys[:] = self._stamps[:] = 0
        self._keys[used], self._stamps[used], self._table[used] = keys, stamps, table

    def _find(self, entities: Floats, now: int = 0) -> Ints:
        slots = np.empty(len(entities), np.int64)
        self.evicted += _slots(entities.copy(), self._keys, self._stamps, now, slots)
        return slots

    def _pass_over(self, cells: Floats, slots: Ints, nats: Floats) -> None:
        scaled = np.array(cells, order="C")
        linear, sizes = self._shifts == 0, self._shifts > 0
        scaled[:, ~(self._words | linear | sizes)] = np.nan
        scaled[:, linear] = scaled[:, linear].clip(-1e100, 1e100)
        ratios = (scaled[:, sizes].clip(0, 1e100) / self._shifts[sizes]).clip(0, 1e30)
        scaled[:, sizes] = np.log(1 + ratios.astype(np.float32))
        _visit(scaled, slots, self._words, self._table, self._priors, self._tallies, nats)
