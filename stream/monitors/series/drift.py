"""Notices series that no longer fit what was learned, whether or not they alert."""

import numpy as np

from detectors.arrays import Ints, kernel
from detectors.series._table import Records, Table, record
from detectors.state import Stateful
from stream.units import HOUR, NEVER

_STRAIN = record(strain="f4", drifted="?")
_GAIN = 1 / 64
_DRIFTED, _RECOVERED = 0.7, 0.3
"""Shares of recent points with a surprise above 2, which one in a hundred has by chance."""


@kernel
def _follow(strains: Records, points: Records, verdicts: Records, quiet_until: Ints) -> Ints:
    rows, count = np.empty(len(points), np.int64), 0
    for row in range(len(points)):
        point, series = points[row], strains[points[row].slot]
        series.strain += _GAIN * ((verdicts[row].surprise > 2) - series.strain)
        drifted = series.strain > (_RECOVERED if series.drifted else _DRIFTED)
        if drifted and not series.drifted and point.time >= quiet_until[0]:
            rows[count], quiet_until[0] = row, point.time + HOUR
            count += 1
        series.drifted = drifted
    return rows[:count]


class Drift(Stateful):
    saved = ("_strains", "_quiet_until")

    def __init__(self) -> None:
        self._strains = Table(_STRAIN)
        self._quiet_until = np.array([-NEVER])

    @property
    def drifted(self) -> int:
        return int(np.count_nonzero(self._strains.rows["drifted"]))

    def follow(self, points: Records, verdicts: Records) -> Ints:
        """The points at which a series has drifted and a notice is due: one an hour at most."""
        self._strains.reserve(int(points["slot"].max(initial=-1)) + 1)
        return _follow(self._strains.rows, points, verdicts, self._quiet_until)

    def forget(self, slots: Ints) -> None:
        self._strains.clear(slots)
