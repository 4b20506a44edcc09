"""Gives one lead to events that are strange in the same way, so that they share an incident."""

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.state import Stateful

_MAX_PATTERNS = 16
_ALIKE = 0.5
"""The cosine from which two events' blame is one pattern."""
_FORGOTTEN_AFTER = 500
_FIELD, _LAST_SEEN = 0, 1


def strongest(strengths: Floats) -> Ints:
    return np.abs(strengths).argmax(axis=1)


@kernel
def _follow(directions: Floats, numbers: Ints, fields: Ints, patterns: Floats, marks: Ints) -> None:
    for at in range(len(numbers)):
        nearest, stalest, best = -1, 0, _ALIKE
        for each in range(len(patterns)):
            stalest = each if marks[each, _LAST_SEEN] < marks[stalest, _LAST_SEEN] else stalest
            if numbers[at] - marks[each, _LAST_SEEN] <= _FORGOTTEN_AFTER:
                product, square = 0.0, 1e-18
                for field in range(patterns.shape[1]):
                    product += patterns[each, field] * directions[at, field]
                    square += patterns[each, field] * patterns[each, field]
                if product > best * np.sqrt(square):
                    nearest, best = each, product / np.sqrt(square)
        kept = 0.8
        if nearest < 0:
            nearest, kept, marks[stalest, _FIELD] = stalest, 0.0, fields[at]
        for field in range(patterns.shape[1]):
            patterns[nearest, field] = kept * patterns[nearest, field] + directions[at, field]
        fields[at], marks[nearest, _LAST_SEEN] = marks[nearest, _FIELD], numbers[at]


class Leads(Stateful):
    """When five fields move at once, each event has its own worst; the first stands for all."""

    saved = ("_patterns", "_marks")

    def __init__(self, width: int) -> None:
        self._patterns = np.zeros((_MAX_PATTERNS, width))
        self._marks = np.full((_MAX_PATTERNS, 2), -_FORGOTTEN_AFTER - 1)

    def follow(self, strengths: Floats, numbers: Ints) -> Ints:
        """The leading field of each of these events, given its number in the stream."""
        fields = strongest(strengths)
        # Ordinary noise counts for nothing, and one wild field no more than a clear one.
        directions = np.sign(strengths) * (np.abs(strengths) - 1.5).clip(0, 6)
        directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
        _follow(directions, numbers, fields, self._patterns, self._marks)
        return fields
