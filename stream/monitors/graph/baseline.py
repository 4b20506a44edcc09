"""Judges each node against its own past, and that change against those in earlier windows."""

from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.state import State, Stateful
from stream.keys import grown
from stream.monitors.graph.chances import Chances
from stream.monitors.graph.measures import COUNTS, VOLUME
from stream.monitors.graph.snapshot import Snapshot
from stream.monitors.graph.tails import Tails
from stream.units import NEVER, WEEK

_LESSONS_PER_WINDOW = 4
_VARIATION = 0.2
"""Counts vary as Poisson's do and, when large, by this share of themselves."""
_ENOUGH_CHANGES, _FEWEST_LESSONS, _ENOUGH_LESSONS = 200, 2, 4
_BUSIEST = 30


class Verdict(NamedTuple):
    """Tables of measures × nodes, and each node's surprise over all measures."""

    values: Floats
    usual: Floats
    excess: Floats
    surprises: Floats
    surprise: Floats


class _Lesson(NamedTuple):
    end: int
    slots: Ints
    types: Ints
    values: Floats
    excess: Floats | None


class Baseline(Stateful):
    """A node's usual level is its slowly fading peak, so a hub or a daily rush is news only once.

    A window is learned only when later ones no longer overlap it, so that an anomaly cannot climb
    on its own first steps. Nothing is learned of a node within a window of an incident.
    """

    saved = (
        *("_peaks", "_held", "_serials", "_accepted", "_flagged", "_typical", "chances"),
        *("_next_lesson", "_learned", "_changes", "_pooled", "_counted"),
    )

    def __init__(self, measures: list[str], types: int, window: int, every: int) -> None:
        self.measures = measures
        self._counts = sum(name in COUNTS for name in measures)
        self._window = window
        self._stride = -(-window // (_LESSONS_PER_WINDOW * every)) * every
        self._fading = 0.9 ** (self._stride / max(WEEK, 20 * window))
        self._peaks = np.zeros((0, len(measures)), np.float32)
        self._held = self._peaks.copy()
        """A node's peaks in its last incident or, once that is accepted, from before it."""
        self._serials, self._flagged = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._accepted = np.zeros(0, bool)
        self._typical = np.ones((types, len(measures)))
        self._lessons: list[_Lesson] = []
        self._next_lesson = -NEVER
        self._learned = self._changes = self._pooled = 0
        self._counted = -1
        self._tails = [Tails(len(measures)) for _ in range(types)]
        self.chances = Chances(len(measures), max(window / every, 1))

    @property
    def learning(self) -> tuple[int, int] | None:
        """Windows learned and needed, until it can judge."""
        needed = _FEWEST_LESSONS if self._changes >= _ENOUGH_CHANGES else _ENOUGH_LESSONS
        return (self._pooled, needed) if self._pooled < needed else None

    def is_lesson(self, end: int) -> bool:
        return end >= self._next_lesson

    def judge(self, graph: Snapshot, values: Floats) -> Verdict:
        self._reserve(int(graph.slots[-1]) + 1)
        while self._lessons and self._lessons[0].end <= graph.end - self._window:
            self._commit(self._lessons.pop(0))
        peaks = self._peaks[graph.slots].T
        if not self._learned:
            self._follow_typical(graph.types, values)
        usual = np.maximum(peaks, self._typical[graph.types].T, order="C")
        counts = self._counts
        if counts:
            volume = self.measures.index(VOLUME)
            usual[:counts] *= _growth(values[volume], peaks[volume])
        excess = values - usual
        excess[:counts] = _level(values[:counts]) - _level(usual[:counts])
        surprises = np.full(values.shape, np.nan)
        if self.learning:
            return Verdict(values, usual, excess, surprises, surprises[0])
        for kind, rows in graph.by_type:
            surprises[:, rows] = self._tails[kind].surprises(excess[:, rows])
        np.minimum(surprises, _most_surprise(excess), out=surprises)
        surprise = self.chances.of_any(surprises.max(axis=0))
        return Verdict(values, usual, excess, surprises, surprise)

    def learn(self, graph: Snapshot, verdict: Verdict, serials: Ints, barred: Mask) -> None:
        self._hold(graph, verdict, serials)
        self.chances.count_repeats(graph.slots, verdict.surprise)
        if not self.is_lesson(graph.end):
            return
        self._next_lesson = graph.end + self._stride
        rows = np.flatnonzero(~barred)
        values = verdict.values[:, rows].astype(np.float32)
        excess = verdict.excess[:, rows].astype(np.float32)
        lesson = _Lesson(graph.end, graph.slots[rows], graph.types[rows], values, excess)
        if self.learning:
            self._pool(lesson)
            lesson = lesson._replace(excess=None)
            if not self._learned:
                self._commit(lesson)  # The next windows need some past, even one that they overlap.
        else:
            self.chances.count_measures(verdict.surprises.max(axis=0))
        self._lessons.append(lesson)

    def accept(self, serial: int) -> None:
        slots = np.flatnonzero((self._serials == serial) & ~self._accepted)
        before = self._peaks[slots]
        self._peaks[slots] = np.maximum(before, self._held[slots])
        self._held[slots], self._accepted[slots] = before, True

    def refuse(self, serial: int) -> None:
        slots = np.flatnonzero((self._serials == serial) & self._accepted)
        self._peaks[slots], self._held[slots] = self._held[slots], self._peaks[slots]
        self._accepted[slots] = False

    def forget(self, slots: Ints) -> None:
        """These slots will go to other nodes."""
        self._reserve(int(slots.max()) + 1)
        self._peaks[slots], self._serials[slots], self._flagged[slots] = 0, -1, -NEVER
        for lesson in self._lessons:
            lesson.values[:, np.isin(lesson.slots, slots)] = 0

    def state(self) -> State:
        tails = [each.state() for each in self._tails]
        return {**super().state(), "tails": tails, "lessons": list(map(list, self._lessons))}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._lessons = [_Lesson(*lesson) for lesson in state["lessons"]]
        for tails, saved in zip(self._tails, state["tails"], strict=True):
            tails.restore(saved)

    def _reserve(self, size: int) -> None:
        if size > len(self._peaks):
            self._peaks, self._held = grown(self._peaks, size), grown(self._held, size)
            self._serials = grown(self._serials, size, -1)
            self._flagged = grown(self._flagged, size, -NEVER)
            self._accepted = grown(self._accepted, size)

    def _hold(self, graph: Snapshot, verdict: Verdict, serials: Ints) -> None:
        rows = np.flatnonzero(serials >= 0)
        if len(rows):
            slots = graph.slots[rows]
            ongoing = (self._serials[slots] == serials[rows])[:, None]
            self._held[slots] = np.maximum(self._held[slots] * ongoing, verdict.values[:, rows].T)
            self._serials[slots], self._flagged[slots] = serials[rows], graph.end
            self._accepted[slots] = False

    def _calm(self, lesson: _Lesson) -> Mask:
        return self._flagged[lesson.slots] <= lesson.end - self._window

    def _commit(self, lesson: _Lesson) -> None:
        calm = self._calm(lesson)
        slots, values, types = lesson.slots[calm], lesson.values[:, calm], lesson.types[calm]
        self._peaks[slots] = np.maximum(self._peaks[slots] * self._fading, values.T)
        self._follow_typical(types, values)
        self._learned += bool(len(slots))
        self._pool(lesson)

    def _follow_typical(self, types: Ints, values: Floats) -> None:
        """The median of each type is usual for any of its nodes, new or not."""
        for kind, typical in enumerate(self._typical):
            own = values[:, types == kind]
            if own.size:
                own = np.sort(own[:, :: own.shape[1] // 1024 + 1])
                middle = np.maximum(own[:, own.shape[1] // 2], 1)
                typical += (middle - typical) * max(0.05, 1 / (self._learned + 1))

    def _pool(self, lesson: _Lesson) -> None:
        if lesson.excess is None or not len(lesson.slots):
            return
        incidents = np.where(self._calm(lesson), -1, self._serials[lesson.slots])
        weight = 1 if self.learning else min(self._stride / self._window, 1)
        for kind, tails in enumerate(self._tails):
            if (own := lesson.types == kind).any():
                tails.update(lesson.excess[:, own], incidents[own], self._counted, weight)
        self._counted = max(self._counted, int(incidents.max()))
        self._changes += len(lesson.slots)
        self._pooled += 1


def _level(counts: Floats) -> Floats:
    """A scale on which a count's noise is about 1, whatever its size."""
    return 2 / _VARIATION * np.arcsinh(_VARIATION * np.sqrt(counts))


def _most_surprise(excess: Floats) -> Floats:
    """However still the past was, a change within a count's own noise is not very surprising."""
    above = np.maximum(excess, 0)
    return (1 + 4 * above) / (1 + above - excess)


def _growth(volume: Floats, peaks: Floats) -> float:
    """How far past their peaks most of the busiest nodes are: a rush is not any one node's."""
    if np.count_nonzero(peaks) < _BUSIEST:
        return 1.0
    busiest = np.argpartition(peaks, -_BUSIEST)[-_BUSIEST:]
    peaks = peaks.astype(np.float64)
    ratios = (volume[busiest] + 1) / (peaks[busiest] + 1)
    order = np.argsort(ratios)
    weights = (np.minimum(peaks[busiest], np.sort(peaks[busiest])[-3])[order] ** 2.0).cumsum()
    return max(float(ratios[order[np.searchsorted(weights, weights[-1] / 2)]]), 1.0)
