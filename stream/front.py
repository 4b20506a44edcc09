"""How far event time has got. A jump counts only once the events after it confirm it."""

import numpy as np

from detectors.arrays import Ints, kernel
from detectors.state import Stateful
from stream.units import MINUTE, NEVER

CONFIRMATIONS = 3
"""Events in a row that must lie beyond a jump, its own included."""
_SMALLEST_JUMP = 10 * MINUTE
_REACHED, _STRIDE, _WAITING, _REFUTED = range(4)


@kernel
def _follow(times: Ints, marks: Ints, suspects: Ints) -> Ints:
    reached, stride, waiting, refuted = marks
    fronts = np.empty(len(times), np.int64)
    for row, time in enumerate(times):
        # Slow sources take long strides, so what counts as a jump follows their recent steps.
        if time <= reached + max(_SMALLEST_JUMP, 10 * stride):
            if time > reached:
                stride = max(time - reached, stride - stride // 8)
                reached = time
            refuted += waiting
            waiting = 0
        else:
            suspects[waiting] = time
            waiting += 1
            if waiting == CONFIRMATIONS:
                a, b, c = suspects[0], suspects[1], suspects[2]
                first, second = min(a, b, c), max(min(a, b), min(max(a, b), c))
                stride = max(stride, min(second - first, first - reached) // 8)
                reached, waiting = first, 0
                for suspect in (a, b, c):
                    if suspect <= reached + max(_SMALLEST_JUMP, 10 * stride):
                        reached = max(reached, suspect)
                    else:
                        suspects[waiting] = suspect
                        waiting += 1
        fronts[row] = reached
    marks[_REACHED], marks[_STRIDE], marks[_WAITING], marks[_REFUTED] = (
        reached,
        stride,
        waiting,
        refuted,
    )
    return fronts


class Front(Stateful):
    """The latest trusted instant of one stream of events.

    >>> Front().follow(np.array([1, 2, 3, 10**15, 4])).tolist()[2:]
    [3, 3, 4]
    """

    saved = ("_marks", "_suspects")

    def __init__(self) -> None:
        self._marks = np.array([-NEVER, 0, 0, 0])
        self._suspects = np.zeros(CONFIRMATIONS, np.int64)

    @property
    def reached(self) -> int:
        """-NEVER until the first events confirm one another."""
        return int(self._marks[_REACHED])

    @property
    def refuted(self) -> int:
        """Events from the future that those after them did not bear out."""
        return int(self._marks[_REFUTED])

    def follow(self, times: Ints) -> Ints:
        """The front after each of these events."""
        return _follow(np.array(times, np.int64), self._marks, self._suspects)

    def conclude(self) -> int:
        """Ends the stream, and returns its last trusted instant."""
        suspects = np.sort(self._suspects[: self._marks[_WAITING]])
        if self.reached == -NEVER and len(suspects):
            # Too short a stream to confirm anything: its start stands.
            self._marks[_REACHED] = suspects[0]
        near = suspects[suspects <= self.reached + 1000 * _SMALLEST_JUMP]
        self._marks[_REACHED] = near.max(initial=self.reached)
        self._marks[_REFUTED] += len(suspects) - len(near)
        self._marks[_WAITING] = 0
        return self.reached
