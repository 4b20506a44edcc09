"""One source partition, as the worker that owns it knows it."""

import zlib
from collections import deque
from typing import Any

import msgspec
import numpy as np
from kafka import OffsetAndMetadata, TopicPartition

from connectors.kafka.horizon import Mark
from connectors.kafka.reader import Arrival
from connectors.kafka.records import Fetched, Messages
from connectors.kafka.start import Start
from detectors.arrays import Ints
from stream.front import Front
from stream.units import HOUR, NEVER, SECOND

_OLD_WHEN_PRODUCED = 13 * HOUR
"""More than a wrong time zone explains."""
_LONGEST_UNWATCHED = 2.0
"""Seconds. A longer gap between looks may be an outage, in which producers could not write."""


class _Note(msgspec.Struct):
    """Committed with the offset, for the next owner."""

    front: dict[str, list[int]] = {}
    first_time: int = -NEVER
    quiet: int = 0
    is_replay: bool = False
    lanes: list[str] = []


class SourcePartition:
    """`offset` is that of the next event to take."""

    def __init__(self, start: Start, committed: OffsetAndMetadata | None) -> None:
        self.partition = TopicPartition(start.topic, start.partition)
        self.offset = committed.offset if committed else start.offset
        self.live = start.live
        self.end: int | None = None
        self.waiting: Messages | None = None
        """Taken from a fetch and not yet decoded."""
        self.is_unread = committed is None
        self._note = _read_note(committed.metadata if committed else "")
        self._front = Front()
        if self._note.front:
            self._front.restore({key: np.array(each) for key, each in self._note.front.items()})
        self._fetched: Fetched | None = None
        self._asked = 0.0
        self._found_empty: float | None = None
        self._runs: deque[tuple[int, int]] = deque(maxlen=10_000)

    @property
    def front(self) -> int:
        """Until a few events confirm one another, the earliest."""
        reached = self._front.reached
        return reached if reached > -NEVER else self._note.first_time

    @property
    def is_behind(self) -> bool:
        return self.end is None or self.offset < self.end

    @property
    def has_messages(self) -> bool:
        return self.waiting is not None or bool(self._fetched)

    def has_fed(self, lane: str) -> bool:
        """Whether the events so far went to this lane too."""
        return self.is_unread or _short(lane) in self._note.lanes

    def receive(self, arrival: Arrival) -> None:
        self._fetched, self.end, self._asked = arrival.records, arrival.end, arrival.asked
        self._check_if_empty()

    def peek(self, wanted: int) -> Messages:
        if self.waiting is None:
            assert self._fetched is not None
            self.waiting = self._fetched.take(wanted)
        return self.waiting

    def advance(self, times: Ints) -> None:
        """The waiting messages are dealt with. `times` are those of their events."""
        assert self.waiting is not None
        note = self._note
        if len(times):
            self._front.follow(times)
            if self._front.reached == -NEVER:
                known = note.first_time if note.first_time > -NEVER else NEVER
                note.first_time = min(int(times.min()), known)
            note.quiet, self._found_empty = 0, None
            note.is_replay = int(self.waiting.times[-1]) - self.front > _OLD_WHEN_PRODUCED
            self._runs.append((self.front, len(times)))
        self.offset, self.waiting, self.is_unread = self.waiting.next_offset, None, False
        if not self._fetched:
            self._fetched = None
            self._check_if_empty()

    def events_past(self, instant: int) -> int:
        """About how many of those sent are later than this."""
        while self._runs and self._runs[0][0] <= instant:
            self._runs.popleft()
        return sum(count for _, count in self._runs)

    def mark(self) -> Mark:
        topic, number = self.partition
        return Mark(topic, number, self.front, self._note.quiet, self._note.is_replay)

    def note(self, lanes: list[str]) -> str:
        front: dict[str, Any] = {key: each.tolist() for key, each in self._front.state().items()}
        note = msgspec.structs.replace(self._note, front=front, lanes=list(map(_short, lanes)))
        return msgspec.json.encode(note).decode()

    def _check_if_empty(self) -> None:
        if not self.is_behind:
            watched = self._asked - (self._found_empty or self._asked)
            self._note.quiet += max(round(min(watched, _LONGEST_UNWATCHED) * SECOND), 1)
            self._found_empty = self._asked


def _short(lane: str) -> str:
    """A broker takes 4 KiB of metadata with an offset."""
    return f"{zlib.crc32(lane.encode()):x}"


def _read_note(metadata: str) -> _Note:
    try:
        return msgspec.json.decode(metadata, type=_Note)
    except msgspec.MsgspecError:  # The offset was set by hand.
        return _Note()
