"""Rebuilds a lane from Kafka, then moves it on in short steps. One thread uses it at a time."""

import bisect
import time
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from kafka import TopicPartition
from pydantic import TypeAdapter

from connectors.config import Config
from connectors.kafka.board import Board, Message
from connectors.kafka.clients import PATIENCE, in_background, log
from connectors.kafka.outputs import notice
from connectors.kafka.parcel import Parcel
from connectors.kafka.reader import Reader
from connectors.kafka.records import Messages
from connectors.kafka.settings import KafkaSource
from connectors.kafka.store import Checkpoint, Head, Position, Store
from connectors.kafka.track import Track
from connectors.refit_timer import RefitTimer
from connectors.warming import refresh
from stream import snapshot
from stream.commands import Command
from stream.engine import abandon
from stream.errors import InputError
from stream.output import Output
from stream.units import SECOND

STEP_SECONDS = 0.25
"""A command waits about this long for a backlog."""
_MOST_RECORDS = 20_000
_MOST_BYTES = 256 * 2**20
"""Of lane records and heads between two checkpoints."""
_MOST_COMMANDS = 100
_FIRST_ROWS = 64
_STATUS_SECONDS = 0.9
_COMMAND: TypeAdapter[Command] = TypeAdapter(Command)


@dataclass
class Entry:
    """A lane record, decoded when its turn comes."""

    offset: int
    stored: bytes
    parcel: Parcel | None = None


@dataclass
class Step:
    """What must be committed for the lane to be at `position`."""

    position: Position
    output: Output = field(default_factory=Output)
    head: bytes | None = None
    checkpoint: Checkpoint | None = None
    """A new one. Once its head is committed, what lies before it can go."""


class Runner:
    def __init__(
        self,
        config: Config,
        source: KafkaSource,
        monitor: str,
        partition: TopicPartition,
        store: Store,
        board: Board,
    ) -> None:
        self.inbox: deque[Entry] = deque()
        self.questions: deque[Message] = deque()
        self.position: Position = (0, 0)
        self.status: Message | None = None
        self.checkpoint: Checkpoint | None = None
        self.is_dismissed = False
        self.rows_per_record = 0.0
        self._config, self._source, self._monitor = config, source, monitor
        self._partition, self._store, self._board = partition, store, board
        self._commands: list[tuple[Position, int, dict[str, Any]]] = []
        self._output = Output()
        self._rows = _FIRST_ROWS
        self._upload: Future[Checkpoint] | None = None
        self._replay_seconds, self._replay_bytes, self._saving_seconds = 0.0, 0, 0.0
        self._status_due = 0.0
        self._timer = RefitTimer()
        self.track: Track

    @property
    def has_work(self) -> bool:
        commands = self._board.commands[self._monitor]
        is_told = bool(commands) and commands[-1][0] >= self.track.next_command
        is_saved = self._upload is not None and self._upload.done()
        return bool(self.inbox or self.questions or is_told or is_saved or self.status is None)

    def receive(self, messages: Messages) -> None:
        self.inbox.extend(map(Entry, messages.offsets.tolist(), messages.values()))

    def recover(self, committed: Position) -> Step:
        self.track = Track(self._config, self._monitor, self._source.idle_after)
        with Reader(self._source) as reader:
            head, state = self._store.load(reader)
            if head and len(state) == head.checkpoint.size:
                self._resume(reader, head, state, committed)
                return self.step()
        if head:
            summary = "its checkpoint is no longer in Kafka, so it learns afresh"
            log.error("monitor %r: %s", self._monitor, summary)
            self._output = abandon(head.incidents, "state lost")
            self._output.notices.append(notice("state_lost", self._monitor, summary))
        self.position = max(committed, head.position) if head else committed
        self.track.warm_up(self._partition.partition)
        return self.save()

    def step(self) -> Step:
        """Commands first, then as many records as fit in a moment."""
        is_told, began = self._obey(), time.monotonic()
        while self.inbox and time.monotonic() < began + STEP_SECONDS:
            self._output.extend(self._advance())
        self._answer()
        if self._upload is None and self._is_checkpoint_due():
            self._begin_checkpoint()
        step = Step(self.position, self._output, checkpoint=self._adopt_checkpoint())
        if step.output.alerts or is_told or step.checkpoint:
            assert self.checkpoint
            incidents = self.track.lane.judge.incidents.open_state()
            step.head = Head(self.position, incidents, self._commands, self.checkpoint).encode()
            self._replay_bytes += len(step.head)
        if is_told or time.monotonic() > self._status_due:
            self.status = self._timer.stamped(self.track.status())
            self._status_due = time.monotonic() + _STATUS_SECONDS
        self._output = Output()
        return step

    def save(self) -> Step:
        """A step with a checkpoint of this moment."""
        self._begin_checkpoint().result(3 * PATIENCE)
        return self.step()

    def _resume(self, reader: Reader, head: Head, state: bytes, committed: Position) -> None:
        """Silent up to the head. An alert after it was never sent, so it is sent now."""
        self.track.restore(snapshot.decode(state))
        self.checkpoint, self.position = head.checkpoint, head.checkpoint.position
        self._commands = head.commands
        records = reader.read(self._partition, self.position[0])

        def replay(target: Position) -> list[dict[str, Any]]:
            alerts = []
            while self.position < target and not self.is_dismissed:
                if self.inbox and self.inbox[0].offset <= target[0] - (target[1] == 0):
                    alerts += self._advance(target).alerts
                elif self.inbox or (messages := next(records, None)) is None:
                    self.position = target
                else:
                    self.receive(messages)
            return alerts

        for position, offset, fields in head.commands:
            replay(position)
            self.track.apply(offset, _COMMAND.validate_python(fields))
        replay(head.position)
        self.track.lane.judge.incidents.restore_open(head.incidents)
        self._output.alerts += replay(committed)
        self.inbox.clear()
        refresh(self.track.lane, self._config)

    def _advance(self, limit: Position | None = None) -> Output:
        """Takes the next rows: as many as took about one step's time before."""
        entry, began = self.inbox[0], time.monotonic()
        if entry.parcel is None:
            entry.parcel = self._decode(entry)
        start = self.position[1] if entry.offset == self.position[0] else 0
        stop = min(start + self._rows, len(entry.parcel))
        if limit and entry.offset == limit[0]:
            stop = min(stop, limit[1])
        with self._timer.timing():
            output = self.track.feed(entry.parcel, start, stop)
        self.position = (entry.offset, stop)
        if stop == len(entry.parcel):
            self.inbox.popleft()
            self.position = (entry.offset + 1, 0)
            self._replay_bytes += len(entry.stored)
            self.rows_per_record += (stop - self.rows_per_record) / 16
        spent = time.monotonic() - began
        self._replay_seconds += spent
        if stop - start == self._rows or spent > STEP_SECONDS:
            fitting = (stop - start) * STEP_SECONDS / max(spent, 1e-6)
            self._rows = int(min(max(fitting, self._rows / 4, 16), 4 * self._rows))
        return output

    def _decode(self, entry: Entry) -> Parcel:
        try:
            return Parcel.decode(entry.stored)
        except InputError as error:
            if "upgrade" in str(error):
                raise
            log.error("skipping record %d of %s: %s", entry.offset, self._partition.topic, error)
            return Parcel()

    def _obey(self) -> bool:
        commands = self._board.commands[self._monitor]
        new = commands[bisect.bisect(commands, self.track.next_command - 1, key=lambda it: it[0]) :]
        for offset, command in new:
            self._output.extend(self.track.apply(offset, command))
            self._commands.append((self.position, offset, command.model_dump(mode="json")))
        return bool(new)

    def _answer(self) -> None:
        while self.questions:
            asked = self.questions.popleft()
            try:
                reply: Message = {"answer": self.track.lane.answer(asked["question"])}
            except Exception as error:
                reply = {"error": str(error) if isinstance(error, InputError) else repr(error)}
            self._board.answer(asked["id"], reply)

    def _is_checkpoint_due(self) -> bool:
        assert self.checkpoint
        # Saving a large state must not take most of the lane's time.
        longest = max(self._source.replay_limit / SECOND, 4 * self._saving_seconds)
        return (
            self._replay_seconds > longest
            or self._replay_bytes > max(_MOST_BYTES, self.checkpoint.size)
            or self.position[0] - self.checkpoint.position[0] > _MOST_RECORDS
            or len(self._commands) > _MOST_COMMANDS
        )

    def _begin_checkpoint(self) -> Future[Checkpoint]:
        began, position, next_command = time.thread_time(), self.position, self.track.next_command
        state = snapshot.encode(self.track.state())
        self._saving_seconds = 2 * (time.thread_time() - began)
        self._replay_seconds, self._replay_bytes = 0.0, 0

        def upload() -> Checkpoint:
            name, offset = self._store.upload(self._board.producer, state)
            return Checkpoint(name, offset, position, next_command, len(state), time.time())

        self._upload = in_background(upload)
        self._upload.add_done_callback(lambda _: self._board.wake.set())
        return self._upload

    def _adopt_checkpoint(self) -> Checkpoint | None:
        upload = self._upload
        if upload is None or not upload.done():
            return None
        self._upload = None
        if error := upload.exception():
            log.warning("monitor %r: a checkpoint was not written: %r", self._monitor, error)
            return None
        self.checkpoint = saved = upload.result()
        self._commands = [each for each in self._commands if each[1] >= saved.next_command]
        return saved
