"""Each entity's last points, for the picture in its alerts."""

from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.series._table import Records
from detectors.state import Stateful
from stream.keys import grown
from stream.units import format_instant
from stream.wording import plain_number

MAX_POINTS = 64
_ROOM = 2**20
"""Points kept over all entities: with many entities, pictures are shorter."""


@kernel
def _remember(rings: Floats, counts: Ints, points: Records, verdicts: Records) -> None:
    for row in range(len(points)):
        slot, verdict = points[row].slot, verdicts[row]
        place = counts[slot] % rings.shape[1]
        rings[slot, place, 0], rings[slot, place, 1] = points[row].time, verdict.actual
        rings[slot, place, 2], rings[slot, place, 3] = verdict.low, verdict.high
        counts[slot] += 1


@kernel
def latest_rows(points: Records, slot: int, row: int) -> Ints:
    """The entity's points up to this one, as many as a picture shows."""
    rows, first = np.empty(MAX_POINTS, np.int64), MAX_POINTS
    while row >= 0 and first:
        if points[row].slot == slot:
            first -= 1
            rows[first] = row
        row -= 1
    return rows[first:]


class Recent(Stateful):
    saved = ("_rings", "_counts")

    def __init__(self) -> None:
        self._rings = np.zeros((0, MAX_POINTS, 4))
        self._counts = np.zeros(0, np.int64)

    def remember(self, points: Records, verdicts: Records) -> None:
        size = int(points["slot"].max(initial=-1)) + 1
        while size * self._rings.shape[1] > _ROOM and self._rings.shape[1] > 1:
            self._halve()
        self._rings, self._counts = grown(self._rings, size), grown(self._counts, size)
        _remember(self._rings, self._counts, points, verdicts)

    def picture(self, slot: int, points: Records, verdicts: Records) -> dict[str, list[Any]]:
        """What is remembered of the entity, followed by these points of it."""
        count, depth = self._counts[slot] if slot < len(self._counts) else 0, self._rings.shape[1]
        newer = np.stack([points["time"], *(verdicts[key] for key in ("actual", "low", "high"))], 1)
        places = np.arange(max(count - depth, 0), count) % depth
        rows = np.concatenate([self._rings[slot, places], newer]) if count else newer
        times, *lines = rows[-MAX_POINTS:].T.tolist()
        shown = ([plain_number(float(f"{each:.10g}")) for each in line] for line in lines)
        return {
            "time": list(map(format_instant, times)),
            **dict(zip(("actual", "low", "high"), shown, strict=True)),
        }

    def forget(self, slots: Ints) -> None:
        self._counts[slots[slots < len(self._counts)]] = 0

    def _halve(self) -> None:
        depth = self._rings.shape[1]
        half, last = depth // 2, self._counts[:, None] - 1
        newest = last - (last - np.arange(half)) % half
        self._rings = np.take_along_axis(self._rings, newest[:, :, None] % depth, axis=1)
