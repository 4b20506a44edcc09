"""Which true anomalies the operator does not want to hear of."""

import numpy as np

from detectors.arrays import Ints, Mask
from detectors.series._episodes import SHAPE, STUCK
from detectors.series._table import Records, Table, record
from detectors.state import Stateful
from stream.incidents import MAX_CLOSED, MAX_OPEN
from stream.monitors.series.settings import SeriesSettings

_MAX_SLOTS = 100
"""Entities of one incident whose departures are remembered."""
_MARGIN = 1.25
"""How much larger than an accepted departure another may be, and still be its like."""


class Relevance(Stateful):
    """Applies `direction` and `min_change`, and the departures that were marked normal."""

    saved = ("_tolerated", "_departures")

    def __init__(self, settings: SeriesSettings) -> None:
        self._settings = settings
        self._tolerated = Table(record(change=("f8", 2)))
        # Incident serial -> entity key -> its largest fall and rise.
        self._departures: dict[int, dict[int, list[float]]] = {}

    def mute(self, slots: Ints, verdicts: Records) -> None:
        """Squeezes the surprises of irrelevant points below 1, keeping their order."""
        muted = self._irrelevant(slots, verdicts)
        if muted.any():
            surprise = verdicts["surprise"][muted]
            verdicts["surprise"][muted] = surprise / (1 + surprise)

    def note(self, serials: Ints, keys: Ints, changes: list[float]) -> None:
        for serial, key, change in zip(serials.tolist(), keys.tolist(), changes, strict=True):
            known = self._departures.setdefault(serial, {})
            if key in known or len(known) < _MAX_SLOTS:
                largest = known.setdefault(key, [0.0, 0.0])
                largest[change > 0] = max(largest[change > 0], abs(change))
        while len(self._departures) > MAX_OPEN + MAX_CLOSED:
            del self._departures[next(iter(self._departures))]

    def tolerate(self, serial: int, keys: Ints) -> None:
        """`keys` is the key of each slot."""
        self._tolerated.reserve(len(keys))
        known, tolerated = self._departures.get(serial, {}), self._tolerated.rows["change"]
        for slot in np.flatnonzero(np.isin(keys, np.array(list(known), np.uint64))):
            largest = _MARGIN * np.array(known[int(keys[slot])])
            tolerated[slot] = np.maximum(tolerated[slot], largest)

    def forget(self, slots: Ints) -> None:
        self._tolerated.clear(slots)

    def _irrelevant(self, slots: Ints, verdicts: Records) -> Mask:
        settings, change, cause = self._settings, verdicts["change"], verdicts["cause"]
        muted = np.zeros(len(slots), bool)
        if settings.direction != "both":
            muted |= (cause == SHAPE) | (change <= 0 if settings.direction == "up" else change >= 0)
        if settings.min_change:
            least = float(settings.min_change.removesuffix("%"))
            unit = np.abs(verdicts["expected"]) / 100 if "%" in settings.min_change else 1
            muted |= (np.abs(change) < least * unit) & (cause != STUCK)
        if len(self._tolerated.rows):
            self._tolerated.reserve(int(slots.max(initial=-1)) + 1)
            muted |= np.abs(change) < self._tolerated.rows["change"][slots, (change > 0) * 1]
        return muted
