"""Gives one lead to events that are strange in the same way, so that they share an incident."""

from collections.abc import Sequence

import numpy as np

from detectors.arrays import Floats, Ints
from detectors.state import Stateful

_MAX_PATTERNS = 16
_ALIKE = 0.5
"""The cosine from which two events' blame is one pattern."""
_FORGOTTEN_AFTER = 500


def strongest(strengths: Floats) -> Ints:
    return np.abs(strengths).argmax(axis=1)


class Leads(Stateful):
    """When five fields move at once, each event has its own worst; the first stands for all."""

    saved = ("_patterns", "_fields", "_last_seen")

    def __init__(self, width: int) -> None:
        self._patterns = np.zeros((_MAX_PATTERNS, width))
        self._fields = np.zeros(_MAX_PATTERNS, np.int64)
        self._last_seen = np.full(_MAX_PATTERNS, -_FORGOTTEN_AFTER - 1)

    def follow(self, strengths: Floats, numbers: Sequence[int]) -> list[int]:
        """The leading field of each of these events, given its number in the stream."""
        fields = strongest(strengths).tolist()
        # Ordinary noise counts for nothing, and one wild field no more than a clear one.
        sizes = np.abs(strengths)
        directions = np.sign(strengths) * (sizes - 1.5).clip(0, 6)
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
        for at, (direction, number) in enumerate(zip(directions, numbers, strict=True)):
            likeness = self._patterns @ direction * (self._last_seen >= number - _FORGOTTEN_AFTER)
            nearest = likeness.argmax()
            if likeness[nearest] >= _ALIKE:
                blend = 0.8 * self._patterns[nearest] + 0.2 * direction
                self._patterns[nearest] = blend / (blend @ blend) ** 0.5
                fields[at] = int(self._fields[nearest])
            else:
                nearest = self._last_seen.argmin()
                self._patterns[nearest], self._fields[nearest] = direction, fields[at]
            self._last_seen[nearest] = number
        return fields
