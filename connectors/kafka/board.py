"""What every worker knows: the commands, the statuses, open questions and recent alerts."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError
from msgspec import convert, json
from pydantic import TypeAdapter

from connectors.kafka.clients import PATIENCE, discard, log, options
from connectors.kafka.reader import Reader
from connectors.kafka.records import Messages
from connectors.kafka.settings import KafkaSource
from connectors.kafka.start import Start
from connectors.kafka.topics import Topics
from stream.commands import Command
from stream.controls import Controls
from stream.output import Alert
from stream.settings import MonitorSettings

MAX_RECENT_ALERTS = 25_000
_LONG_POLL = 1.0
_COMMANDS: TypeAdapter[Command] = TypeAdapter(Command)

Message = dict[str, Any]
Numbered = tuple[int, Command]
"""A command and its offset in the control topic."""


class Board:
    """Follows four small topics on a thread of its own. Other threads only read its attributes."""

    def __init__(
        self, source: KafkaSource, topics: Topics, monitors: Mapping[str, MonitorSettings]
    ) -> None:
        self.controls = {name: Controls(settings) for name, settings in monitors.items()}
        self.commands: dict[str, list[Numbered]] = {name: [] for name in monitors}
        self.starts: dict[TopicPartition, Start] = {}
        self.started: set[str] = set()
        """The topics and patterns whose starts are decided."""
        self.statuses: dict[str, bytes] = {}
        self.alerts: deque[Alert] = deque(maxlen=MAX_RECENT_ALERTS)
        self.questions: deque[Message] = deque(maxlen=1000)
        self.wake = threading.Event()
        """Set when a lane may have something to do."""
        self._topics = topics
        self._answers: dict[str, list[Message]] = {}
        self._seen: set[str] = set()
        self._changed = threading.Condition()
        self._closed = False
        self._reader = Reader(source)
        # Entries carry ids, so a resend does no harm.
        plain = {"enable_idempotence": False, "max_in_flight_requests_per_connection": 1}
        plain["delivery_timeout_ms"] = 2 * options(source, KafkaProducer)["request_timeout_ms"]
        self.producer = KafkaProducer(**{**options(source, KafkaProducer), **plain})
        self._takers: dict[str, Callable[[Messages], None]] = {
            topics.control: self._take_controls,
            topics.status: self._take_statuses,
            topics.questions: self._take_questions,
            topics.journal: self._take_alerts,
        }
        self._offsets = self._catch_up()
        threading.Thread(target=self._follow, name="board", daemon=True).start()

    def close(self) -> None:
        self._closed = True
        with suppress(KafkaError):
            self.producer.flush(timeout=1)
        discard(self.producer)

    def enter(self, **entry: Any) -> None:
        """Appends to the control topic, and returns once this board shows the entry."""
        name = uuid.uuid4().hex
        self.post(self._topics.control, {"id": name, **entry}).get(PATIENCE)
        with self._changed:
            if not self._changed.wait_for(lambda: name in self._seen, PATIENCE):
                raise TimeoutError("Kafka stored the command but has not given it back")

    def ask(self, lane: str, question: Message, shards: int, seconds: float) -> list[Message]:
        name = uuid.uuid4().hex
        answers = self._answers[name] = []
        self.post(self._topics.questions, {"id": name, "lane": lane, "question": question})
        with self._changed:
            self._changed.wait_for(lambda: len(answers) >= shards, seconds)
        return self._answers.pop(name)

    def answer(self, name: str, reply: Message) -> None:
        self.post(self._topics.questions, {"id": name, **reply})

    def publish(self, key: str, status: Message | None) -> Any:
        """None takes the status down."""
        dated = status and {**status, "updated": time.time()}
        return self.post(self._topics.status, dated, key.encode())

    def published(self, prefix: str) -> dict[str, Message]:
        chosen = (each for each in list(self.statuses.items()) if each[0].startswith(prefix))
        return {key.removeprefix(prefix): json.decode(value) for key, value in sorted(chosen)}

    def post(self, topic: str, message: Message | None, key: bytes | None = None) -> Any:
        value = message and json.encode(message, enc_hook=lambda array: array.tolist())
        return self.producer.send(topic, value, key, partition=0)

    def _catch_up(self) -> dict[TopicPartition, int]:
        """Commands and statuses are needed before any work; the rest can follow."""
        control, status, questions, journal = (TopicPartition(name, 0) for name in self._takers)
        offsets = self._reader.end_offsets([questions, journal])
        # Each transaction's marker takes an offset too.
        offsets[journal] = max(offsets[journal] - 2 * MAX_RECENT_ALERTS, 0)
        for partition in (control, status):
            offsets[partition] = 0
            for messages in self._reader.read(partition):
                self._takers[partition.topic](messages)
                offsets[partition] = messages.next_offset
        return offsets

    def _follow(self) -> None:
        while not self._closed:
            try:
                self._turn()
            except Exception as error:
                log.warning("cannot follow oddwatch's own topics: %r", error)
                time.sleep(_LONG_POLL)
        self._reader.close()

    def _turn(self) -> None:
        self._reader.request(self._offsets, _LONG_POLL)
        self._reader.wait(_LONG_POLL / 2)
        for arrival in self._reader.arrivals():
            partition = arrival.partition
            if arrival.offset != self._offsets[partition]:
                continue
            if arrival.records is None:
                self._offsets[partition] = self._reader.first_offset(partition)
            while arrival.records:
                messages = arrival.records.take()
                self._offsets[partition] = messages.next_offset
                with self._changed:
                    self._takers[partition.topic](messages)
                    self._changed.notify_all()

    def _take_controls(self, messages: Messages) -> None:
        for offset, entry in zip(messages.offsets.tolist(), messages.values(), strict=True):
            try:
                self._take_control(offset, json.decode(entry))
            except (ValueError, KeyError, TypeError):
                log.warning("ignoring entry %d of %s: not understood", offset, self._topics.control)
        self.wake.set()

    def _take_control(self, offset: int, entry: Message) -> None:
        if entry["id"] in self._seen:
            return
        if "command" in entry:
            command = _COMMANDS.validate_python(entry["command"])
            if command.monitor in self.controls:
                self.controls[command.monitor].apply(command)
                self.commands[command.monitor].append((offset, command))
        else:
            for start in convert(entry["starts"], list[Start]):
                self.starts.setdefault(TopicPartition(start.topic, start.partition), start)
            self.started.update(entry["covers"])
        self._seen.add(entry["id"])

    def _take_statuses(self, messages: Messages) -> None:
        for key, value in zip(messages.keys(), messages.values(), strict=True):
            if value:
                self.statuses[key.decode()] = value
            else:
                self.statuses.pop(key.decode(), None)

    def _take_questions(self, messages: Messages) -> None:
        for message in map(json.decode, messages.values()):
            if "question" in message:
                self.questions.append(message)
                self.wake.set()
            else:
                self._answers.get(message["id"], []).append(message)

    def _take_alerts(self, messages: Messages) -> None:
        self.alerts.extend(map(json.decode, messages.values()))
