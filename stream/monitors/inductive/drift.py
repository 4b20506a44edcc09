"""Notices when fields no longer look like what a model learned."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from detectors.arrays import Floats, Mask
from detectors.state import Stateful
from stream.monitors.inductive.reference import NO_ROWS, evenly, stacked

if TYPE_CHECKING:
    from stream.judge import Judge

RIVER_DETECTORS = {"adwin": "ADWIN", "page_hinkley": "PageHinkley"}
_WINDOW = 512
_EDGES = 24
_TRIVIAL = 0.08
"""A gap between distributions that is not worth a notice, however significant."""
_CALM_WINDOWS = 4
_MAX_NAMED = 10


class Drift(Stateful):
    """Compares windows of 512 rows with the learned ones, column by column.

    The distance is Kolmogorov and Smirnov's, with missing cells last. A `method` from
    `RIVER_DETECTORS` judges in place of the fixed bound, from whether each learned row, and then
    each of the window's, lies below the value at which they differ most.
    """

    saved = ("_window", "_calm", "_edges", "_shares", "_learned", "_count", "distance")

    def __init__(self, names: Sequence[str], method: str = "auto") -> None:
        self._names = names
        self._method = method
        self._window = self._edges = self._shares = self._learned = NO_ROWS
        self._calm = np.full(len(names), _CALM_WINDOWS)
        self._count = 0
        self.distance = 0.0

    def drifted(self) -> list[str]:
        return [self._names[at] for at in np.flatnonzero(self._calm < _CALM_WINDOWS).tolist()]

    def learn(self, rows: Floats) -> None:
        ordered = _sorted_columns(evenly(rows, 4 * _WINDOW))
        marks = evenly(ordered.T, _EDGES).T
        self._edges = np.concatenate([marks, np.nextafter(marks, np.inf)], axis=1)
        self._shares, self._count = self._shares_of(ordered), ordered.shape[1]
        if self._method in RIVER_DETECTORS:
            self._learned = evenly(rows, _WINDOW)

    def watch(self, rows: Floats, judge: "Judge") -> bool:
        """Takes each run of rows, those of incidents included. Says whether it shows drift."""
        if not self._count:
            return False
        self._window = stacked(self._window, evenly(rows, _WINDOW))
        if len(self._window) < _WINDOW:
            return False
        window, self._window = self._window, NO_ROWS
        gaps = np.abs(self._shares_of(_sorted_columns(window)) - self._shares)
        distances = gaps.max(axis=1)
        self.distance = float(distances.max())
        if self._method in RIVER_DETECTORS:
            drifting = self._asked_of_river(
                window, self._edges[np.arange(len(gaps)), gaps.argmax(axis=1)]
            )
        else:
            drifting = distances > _TRIVIAL + 2 * (1 / len(window) + 1 / self._count) ** 0.5
        begun = np.flatnonzero(drifting & (self._calm >= _CALM_WINDOWS))
        self._calm = np.where(drifting, 0, np.minimum(self._calm + 1, _CALM_WINDOWS))
        if len(begun) and self._method != "off":
            names = [self._names[at] for at in begun[np.argsort(-distances[begun], kind="stable")]]
            more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
            summary = f"{', '.join(names[:_MAX_NAMED])}{more} drifted from what was learned"
            judge.notice("drift", summary, fields=names, distance=round(self.distance, 2))
        return bool(drifting.any())

    def _shares_of(self, ordered: Floats) -> Floats:
        """For each column, the share of its cells below each edge."""
        pairs = zip(ordered, self._edges, strict=True)
        return np.array([column.searchsorted(own) for column, own in pairs]) / ordered.shape[1]

    def _asked_of_river(self, window: Floats, edges: Floats) -> Mask:
        from river import drift

        verdicts = []
        for edge, cells in zip(edges, stacked(self._learned, window).T, strict=True):
            below = ~np.isnan(cells) if np.isnan(edge) else cells < edge
            detector, verdict = getattr(drift, RIVER_DETECTORS[self._method])(), False
            for number, is_below in enumerate(below.tolist()):
                detector.update(float(is_below))
                verdict |= detector.drift_detected and number >= len(self._learned)
            verdicts.append(verdict)
        return np.array(verdicts)


def _sorted_columns(rows: Floats) -> Floats:
    columns = np.array(rows.T, order="C")
    columns.sort(axis=1)
    return columns
