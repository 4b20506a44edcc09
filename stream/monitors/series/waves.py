"""Tells a widespread anomaly from unrelated ones that happen to overlap."""

import numpy as np

from detectors.arrays import Floats, Ints, Mask, kernel
from detectors.series._table import Records, Table, record
from detectors.state import Stateful

_MEMBER = record(ends="i8", wave="i8", serial="i8", anomalous="?")
_SWELL = record(last="i8", onsets="f8", chance="f8", wave="i8", ends="i8")
_FEWEST = 5
"""Entities that must turn at once; or 3, if that is half of all."""


@kernel
def _is_widespread(swell: Records, side: int, entities: int) -> bool:
    onsets, chance = swell[side].onsets, swell[side].chance * entities
    fewest = min(_FEWEST, max(3, entities / 2))
    return bool(onsets > fewest - 0.5 and onsets > 3 * chance + 3 * np.sqrt(chance))


@kernel
def _follow(
    members: Records,
    swell: Records,
    slots: Ints,
    times: Ints,
    rising: Mask,
    patience: Ints,
    chance: Floats,
    entities: Ints,
) -> Ints:
    waves, start = np.zeros(len(slots), np.int64), 0
    while start < len(slots):
        now, end = times[start], start
        while end < len(slots) and times[end] == now:
            member, side = members[slots[end]], swell[int(rising[end])]
            if not member.ends or member.ends < now:
                member.wave = 0
                if now - side.last > patience[end] // 3:
                    side.onsets, side.last = 0, now
                side.onsets, side.chance = side.onsets + 1, chance[end]
            end += 1
        for row in range(start, end):
            member, side = members[slots[row]], swell[int(rising[row])]
            if side.last >= now - patience[row] // 3 and _is_widespread(
                swell, int(rising[row]), entities[row]
            ):
                if not side.wave or side.ends < now:
                    side.wave = max(swell[0].wave, swell[1].wave) + 1
                side.ends = max(side.ends, side.last + patience[row])
            if (not member.ends or member.ends < now) and side.wave and side.ends >= now:
                member.wave = side.wave
            waves[row] = member.wave
        for row in range(start, end):
            members[slots[row]].ends = now + patience[row]
        start = end
    return waves


class Waves(Stateful):
    """A wave is many entities that turn the same way within a point or two of one another.

    It also knows which incident each entity was last in.
    """

    saved = ("_members", "_swell")

    def __init__(self) -> None:
        self._members = Table(_MEMBER)
        self._swell = Table(_SWELL)
        self._swell.reserve(2)

    def follow(self, points: Records, rising: Mask, patience: Ints, entities: Ints) -> Ints:
        """The wave of each of these anomalous points, or 0."""
        slots, times = points["slot"].copy(), points["time"].copy()
        self._members.reserve(int(slots.max()) + 1)
        members, swell, chance = self._members.rows, self._swell.rows, 10 ** -points["limit"]
        return _follow(members, swell, slots, times, rising, patience, chance, entities)

    def join(self, slots: Ints, serials: Ints) -> None:
        self._members.rows["serial"][slots], self._members.rows["anomalous"][slots] = serials, True

    def leave(self, slots: Ints, now: int) -> list[int]:
        """Returns the incidents that these entities were the last to leave."""
        members = self._members.rows
        slots = slots[slots < len(members)]
        serials = np.unique(members["serial"][slots[members["anomalous"][slots]]])
        members["anomalous"][slots] = False
        remaining = members["serial"][members["anomalous"] & (members["ends"] >= now)]
        return np.setdiff1d(serials, remaining).tolist()

    def members(self, serial: int) -> Ints:
        members = self._members.rows
        return np.flatnonzero(members["anomalous"] & (members["serial"] == serial))

    def forget(self, slots: Ints) -> None:
        self._members.clear(slots)
