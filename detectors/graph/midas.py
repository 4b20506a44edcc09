"""MIDAS-F (Bhatia, Liu, Hooi, Yoon, Shin and Faloutsos, 2022)."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from detectors.arrays import Floats, Ints, kernel
from detectors.base import Detector
from detectors.state import Stateful

Keys = NDArray[np.uint64]
PARTS = ("edge", "source", "target")
_CURRENT, _TOTAL, _TICK, _ACCEPTED, _INCIDENT, _PEAK = range(6)
_MEMORY = 10_080
"""Ticks over which the past fades: a week of minutes."""
_LEAST_MEAN = 0.1
_SETTLING = 3
"""The first ticks, which are believed whatever they hold."""


class Bursts(NamedTuple):
    """For each edge: its score, which of `PARTS` gave it, every part's count, that one's mean."""

    scores: Floats
    parts: Ints
    counts: Floats
    usual: Floats


class MIDAS(Detector, Stateful):
    """Scores each edge as it arrives, by how far its recent count is above its past mean.

    The same is done for its source and its target, and the highest χ² = (a − m)² ÷ m counts, where
    a is a count that fades by `decay` each tick and m its mean over some 10,000 ticks. Counts live
    in count-min sketches, so memory is fixed. It sees bursts only: a slow attack or a ring passes.

    The paper leaves out of m a tick that scores `filter_threshold`, and so never learns a busy
    newcomer; here it counts as if it had scored just that. Also unlike the paper, m is at least
    0.1, so that scores do not grow with age; a count below its mean scores 0; ticks without any
    edge are not time; and a cell is brought up to date when it is read, so a tick costs nothing.

    >>> source, target, tick = [0] * 9 + [1] * 30, [2] * 39, [*range(9), *[9] * 30]
    >>> int(MIDAS().fit(source, target, tick).decision_scores_.argmax())
    38
    """

    saved = ("cells_", "ticks_", "last_tick_")

    def __init__(
        self,
        rows: int = 2,
        buckets: int = 16_384,
        decay: float = 0.5,
        filter_threshold: float = 1000.0,
        contamination: float = 0.1,
        random_state: int | None = None,
    ) -> None:
        self.rows = rows
        self.buckets = buckets
        self.decay = decay
        self.filter_threshold = filter_threshold
        self.contamination = contamination
        self.random_state = random_state

    def reset(self) -> Self:
        if not (1 <= self.rows <= 16 and 1 <= self.buckets <= 1 << 24):
            raise ValueError("rows must be from 1 to 16, and buckets from 1 to 16,777,216")
        if not (0 <= self.decay < 1 and self.filter_threshold > 0):
            raise ValueError("decay must be at least 0 and below 1, and filter_threshold above 0")
        self.cells_ = np.zeros((len(PARTS), self.rows, self.buckets, 6))
        self.ticks_, self.last_tick_ = 0, -(2**62)
        return self

    def fit(self, source: Any, target: Any, tick: Any) -> Self:
        """Scores a stream of edges, with ids of any kind and whole ticks in order."""
        tick = np.asarray(tick, np.int64)
        if not len(source) == len(target) == len(tick) or (np.diff(tick) < 0).any():
            raise ValueError("source, target and tick must be equally long, and ticks in order")
        ids = np.unique(np.concatenate([source, target]), return_inverse=True)[1].astype(np.uint64)
        ends = ids[: len(tick)], ids[len(tick) :]
        return self._record_training_scores(self.reset().step(*ends, tick).scores)

    def numbered(self, tick: Ints) -> Ints:
        """How many ticks with edges there would have been, at each of these next edges."""
        reached = np.maximum.accumulate(np.append(self.last_tick_, tick))
        return self.ticks_ + np.cumsum(np.diff(reached) > 0)

    def step(self, source: Keys, target: Keys, tick: Ints) -> Bursts:
        """Counts and scores the next edges. An earlier tick is taken as the current one."""
        numbers = self.numbered(tick)
        if len(numbers):
            self.ticks_, self.last_tick_ = int(numbers[-1]), max(int(tick.max()), self.last_tick_)
        settings = float(self.decay), float(self.filter_threshold)
        return Bursts(*_step(self.cells_, *self._salted(source, target), numbers, *settings))

    def mark(self, source: Keys, target: Keys, counts: Floats, incidents: Ints) -> None:
        """Notes how high these edges' counts went in their incidents, for `accept`."""
        _mark(self.cells_, *self._salted(source, target), counts, incidents)

    def accept(self, incident: int) -> None:
        """Takes the counts of that incident as usual."""
        cells = self.cells_
        marked = cells[..., _INCIDENT] == incident + 1
        cells[marked, _ACCEPTED] = np.maximum(cells[marked, _ACCEPTED], cells[marked, _PEAK])

    def refuse(self, incident: int) -> None:
        self.cells_[self.cells_[..., _INCIDENT] == incident + 1, _ACCEPTED] = 0

    def _salted(self, source: Keys, target: Keys) -> tuple[Keys, Keys]:
        salt = np.uint64(self.random_state or 0)
        return source ^ salt, target ^ salt


@kernel
def _mixed(key: np.uint64) -> np.uint64:
    key = (key ^ (key >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(1)
    return (key ^ (key >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)


@kernel
def _bucket(source: np.uint64, target: np.uint64, part: int, row: int, buckets: int) -> np.uint64:
    key = source if part == 1 else target if part == 2 else _mixed(source) + target
    return (_mixed(key + np.uint64(row << 48)) >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(
        32
    )


@kernel
def _remembered(tick: float) -> float:
    """The faded number of ticks before this one."""
    return max(_MEMORY * (1 - np.exp((1 - tick) / _MEMORY)), 1)


@kernel
def _catch_up(cell: Floats, tick: int, decay: float, limit: float) -> None:
    """Does to one cell what the end of each tick since its last use would have done."""
    gap = tick - cell[_TICK]
    left = decay**gap if gap * (1 - decay) < 32 else 0.0  # Past that, under e⁻³² is left.
    fading = np.exp(-gap / _MEMORY)
    mean = max(cell[_TOTAL] / _remembered(cell[_TICK]), cell[_ACCEPTED]) + _LEAST_MEAN
    believed = cell[_CURRENT] if cell[_TICK] <= _SETTLING else mean + np.sqrt(limit * mean)
    cell[_TOTAL] = (
        cell[_TOTAL] + min(cell[_CURRENT], believed) * (1 - left) / (1 - decay)
    ) * fading
    cell[_CURRENT] *= left
    cell[_ACCEPTED] *= fading
    cell[_TICK] = tick


@kernel
def _step(
    cells: Floats, source: Keys, target: Keys, ticks: Ints, decay: float, limit: float
) -> tuple[Floats, Ints, Floats, Floats]:
    size, (_, rows, buckets, _) = len(ticks), cells.shape
    scores, parts = np.full(size, -1.0), np.zeros(size, np.int8)
    counts, usual = np.zeros((size, 3)), np.zeros(size)
    past = 1.0
    for edge, tick in enumerate(ticks):
        if edge == 0 or tick != ticks[edge - 1]:
            past = _remembered(np.float64(tick))
        for part in range(3):
            count = mean = np.inf
            for row in range(rows):
                cell = cells[part, row, _bucket(source[edge], target[edge], part, row, buckets)]
                if cell[_TICK] != tick:
                    _catch_up(cell, tick, decay, limit)
                cell[_CURRENT] += 1
                count = min(count, cell[_CURRENT])
                mean = min(mean, max(cell[_TOTAL] / past, cell[_ACCEPTED]) + _LEAST_MEAN)
            score = max(count - mean, 0) ** 2 / mean if tick > 1 else 0.0
            counts[edge, part] = count
            if score > scores[edge]:
                scores[edge], parts[edge], usual[edge] = score, part, mean
    return scores, parts, counts, usual


@kernel
def _mark(cells: Floats, source: Keys, target: Keys, counts: Floats, incidents: Ints) -> None:
    for edge, incident in enumerate(incidents):
        for part in range(3 if incident >= 0 else 0):
            for row in range(cells.shape[1]):
                bucket = _bucket(source[edge], target[edge], part, row, cells.shape[2])
                cell = cells[part, row, bucket]
                before = cell[_PEAK] if cell[_INCIDENT] == incident + 1 else 0.0
                cell[_INCIDENT], cell[_PEAK] = incident + 1, max(before, counts[edge, part])
