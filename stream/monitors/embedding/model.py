"""One score from the parts that an event has: its media, and its fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from detectors.calibration import Calibrator

_FEWEST_ROWS = 16


@dataclass(frozen=True)
class Part:
    """Which cells of a row a model takes, and whether a row has any for it."""

    cells: slice
    present: Callable[[Floats], Mask]
    new_model: Callable[[], Any]


class CombinedModel:
    """Scores a row by its most surprising part, corrected for how many parts it has (Šidák).

    So a normal row scores alike whichever parts it lacks. A part that few learned rows have has
    no model, and counts as missing. A row without any other has no score.
    """

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self.models: dict[int, Any] = {}
        self._calibrators: dict[int, Calibrator] = {}

    def learn(self, rows: Floats) -> None:
        for at, part in enumerate(self._parts):
            cells = _cells_of(part, rows)[1]
            if len(cells) < _FEWEST_ROWS:
                continue
            self.models[at] = model = _fitted(part, cells)
            if len(self._parts) > 1:
                own = model.own_scores() if hasattr(model, "own_scores") else None
                self._calibrators[at] = Calibrator()
                self._calibrators[at].reset(_crossed_scores(part, cells) if own is None else own)

    def score(self, rows: Floats) -> Floats:
        scores = self._part_scores(rows)
        if len(self._parts) == 1:
            return scores[0]
        highest = np.fmax.reduce(scores, axis=0)
        count = np.maximum(np.count_nonzero(~np.isnan(scores), axis=0), 1)
        # 1 − (1 − p)ⁿ is p times this sum, which keeps its precision however small p is.
        powers = np.arange(len(self._parts))[:, None]
        factor = ((1 - 10**-highest) ** powers * (powers < count)).sum(axis=0)
        return highest - np.log10(factor)

    def leading(self, rows: Floats) -> Ints:
        """The number of each row's most surprising part; -1 for a row without a score."""
        scores = np.nan_to_num(self._part_scores(rows), nan=-np.inf)
        return np.where(scores.max(axis=0) > -np.inf, scores.argmax(axis=0), -1)

    def telling(self, row: Floats) -> list[int]:
        """A row's most surprising part, then any other that is odd in its own right."""
        scores = np.nan_to_num(self._part_scores(row[None])[:, 0], nan=-np.inf)
        first, *others = np.argsort(-scores, kind="stable").tolist()
        return [first, *(at for at in others if scores[at] >= 2.5)]

    def _part_scores(self, rows: Floats) -> Floats:
        scores = np.full((len(self._parts), len(rows)), np.nan)
        for at, model in self.models.items():
            present, cells = _cells_of(self._parts[at], rows)
            if len(cells):
                raw, calibrator = model.score(cells), self._calibrators.get(at)
                scores[at, present] = raw if calibrator is None else calibrator.surprise(raw)
        return scores


def _cells_of(part: Part, rows: Floats) -> tuple[Mask, Floats]:
    present = part.present(rows[:, part.cells])
    return present, np.ascontiguousarray(rows[present, part.cells])


def _fitted(part: Part, cells: Floats) -> Any:
    model = part.new_model()
    model.learn(cells)
    return model


def _crossed_scores(part: Part, cells: Floats) -> Floats:
    """Each half's scores from a fit on the other."""
    halves = np.ascontiguousarray(cells[0::2]), np.ascontiguousarray(cells[1::2])
    return np.concatenate(
        [_fitted(part, one).score(other) for one, other in (halves, halves[::-1])]
    )
