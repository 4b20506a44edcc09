"""How far all of a lane's source partitions have got, judged from the lane's records alone."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from detectors.state import Stateful
from stream.units import NEVER


class Mark(NamedTuple):
    """What a source partition's owner says of it, after the events that it has sent."""

    topic: str
    partition: int
    front: int
    """Its latest trusted event time."""
    quiet: int
    """For how long it has been found empty."""
    is_replay: bool
    """Whether its events were old when they were produced."""


class Horizon(Stateful):
    """The lowest front, where an empty partition follows the others at a distance.

    An empty partition vouches for the time that the others had reached `idle_after` ago, because
    it has had nothing to add since. So one that nobody reads vouches for nothing new, and neither
    does one that a burst has yet to reach. When all are empty, their quiet is added as a tick.
    """

    saved = ("value", "_sources", "_marks", "_vouched", "_promises")

    def __init__(self, idle_after: int, longest_replay_tick: int) -> None:
        self.value = -NEVER
        self._idle_after = idle_after
        self._longest_replay_tick = longest_replay_tick
        self._sources: list[str] = []
        self._marks: dict[str, Sequence[Any]] = {}
        self._vouched: dict[str, int] = {}
        self._promises: dict[str, list[Sequence[int]]] = {}

    @property
    def is_fed(self) -> bool:
        """Whether every source partition has been heard from."""
        return all(name in self._marks for name in self._sources)

    def note(self, marks: Sequence[Mark], sources: Mapping[str, int] | None) -> None:
        """`sources`, if given, has the number of partitions of each topic that feeds the lane."""
        if sources is not None:
            self._sources = [f"{topic}/{at}" for topic in sources for at in range(sources[topic])]
        named = {f"{mark.topic}/{mark.partition}": mark for mark in marks}
        self._marks |= {name: mark[2:] for name, mark in named.items()}
        if not self._sources or not self.is_fed:
            return
        top = self._top() if any(mark.quiet for mark in marks) else -NEVER
        for name, mark in named.items():
            promises = [each for each in self._promises.pop(name, ()) if each[0] <= mark.quiet]
            ripe = [time for quiet, time in promises if quiet + self._idle_after <= mark.quiet]
            self._vouched[name] = max(self._vouched.get(name, -NEVER), mark.front, *ripe)
            if mark.quiet:
                self._promises[name] = promises[len(ripe) :]
                if not promises or promises[-1][0] < mark.quiet:
                    self._promises[name].append((mark.quiet, top))
        lowest = min(self._vouched.get(name, self._marks[name][0]) for name in self._sources)
        self.value = max(self.value, lowest)

    def _top(self) -> int:
        marks = [self._marks[name] for name in self._sources]
        front, _, is_replay = max(marks, key=lambda mark: mark[0])
        quiet = min(mark[1] for mark in marks)
        tick = min(quiet, self._longest_replay_tick) if is_replay else quiet
        return front + tick if front > -NEVER else front
