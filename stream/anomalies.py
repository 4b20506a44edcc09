"""The flagged items of a run of scores, one record each, except that a flood is thinned."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Ints, Mask
from stream.alerts import MAX_VALUE_LENGTH
from stream.controls import Controls
from stream.monitors.base import Scores
from stream.units import NEVER
from stream.wording import shorten


class Anomaly(NamedTuple):
    row: int
    stands_for: int
    """Itself, and the flagged items just before it that differ in nothing that matters."""
    entity: str | None
    lead: str | None
    surprise: float
    time: int
    ends: int
    """The time after which it no longer holds an incident open."""
    silenced: bool
    critical: bool


@dataclass(frozen=True)
class Flagged:
    """`clock`, `per_second` and `patience` have a value for every item of `scores`."""

    scores: Scores
    rows: Ints
    clock: Ints
    per_second: Floats
    patience: Ints

    def anomalies(self, controls: Controls, muted: bool) -> list[Anomaly]:
        scores, rows = self.scores, self.rows
        entity = None if scores.entity is None else scores.entity[rows]
        leads = np.array(scores.leads(rows), object)
        surprise = np.nan_to_num(scores.surprise[rows]).round(2)
        # Before the first events confirm one another there is no clock yet.
        time = np.where(self.clock[rows] > -NEVER, self.clock[rows], scores.time[rows])
        ends = time + self.patience[rows]
        silenced = controls.silenced(scores.time[rows], entity) | muted
        critical = surprise >= controls.limits("critical", self.per_second[rows], entity)

        traits = [leads, np.floor(surprise), time, ends, silenced, critical]
        kept = np.flatnonzero(_ends_of_repeats(rows, traits + ([entity.keys] if entity else [])))
        names = entity[kept].strings() if entity else [None] * len(kept)
        return list(
            map(
                Anomaly,
                rows[kept].tolist(),
                np.diff(kept, prepend=-1).tolist(),
                (name and shorten(name, MAX_VALUE_LENGTH) for name in names),
                *(
                    each[kept].tolist()
                    for each in (leads, surprise, time, ends, silenced, critical)
                ),
            )
        )


def _ends_of_repeats(rows: Ints, traits: list[np.ndarray]) -> Mask:
    """The first and the last of each stretch of adjacent items that are alike in every trait."""
    changes = np.ones(len(rows) + 1, bool)
    changes[1:-1] = np.diff(rows) > 1
    for trait in traits:
        changes[1:-1] |= trait[1:] != trait[:-1]
    return changes[:-1] | changes[1:]
