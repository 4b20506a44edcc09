"""A lane's saved state, in its partition of a state topic.

A *checkpoint* is all of the state, written outside any transaction. A *head* is small, is written
in the transaction that announces something, and names the checkpoint that it builds on.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kafka import KafkaProducer, TopicPartition

from connectors.kafka.clients import PATIENCE
from connectors.kafka.reader import Reader
from connectors.kafka.transaction import Record
from stream import snapshot
from stream.incidents import Incidents

Position = tuple[int, int]
"""The offset of a lane's record, and a row in it."""
_HEAD = "head"
_CHUNK_BYTES = 2 * 2**20
_KEY_BYTES = 100


@dataclass(frozen=True)
class Checkpoint:
    """`offset` is that of its first chunk."""

    name: str
    offset: int
    position: Position
    next_command: int
    size: int
    written: float


@dataclass(frozen=True)
class Head:
    """`commands` has each command since the checkpoint: its position, offset and fields."""

    position: Position
    incidents: dict[str, Any]
    commands: list[tuple[Position, int, dict[str, Any]]]
    checkpoint: Checkpoint

    def encode(self) -> bytes:
        return snapshot.encode({**vars(self), "checkpoint": vars(self.checkpoint)})

    @classmethod
    def decode(cls, stored: bytes) -> "Head | None":
        """None for the empty head of a retired lane."""
        if not stored:
            return None
        head = snapshot.decode(stored)
        checkpoint = {**head["checkpoint"], "position": tuple(head["checkpoint"]["position"])}
        commands = [(tuple(at), offset, fields) for at, offset, fields in head["commands"]]
        return cls(tuple(head["position"]), head["incidents"], commands, Checkpoint(**checkpoint))


class Store:
    def __init__(self, partition: TopicPartition, limit: int) -> None:
        self.partition = partition
        self._chunk_bytes = min(limit - _KEY_BYTES, _CHUNK_BYTES)

    def head_records(self, head: bytes) -> Iterator[Record]:
        return self._chunks(_HEAD, head)

    def upload(self, producer: KafkaProducer, state: bytes) -> tuple[str, int]:
        """Returns the checkpoint's name and offset."""
        name = uuid.uuid4().hex
        return name, _send(producer, self._chunks(name, state))[0]

    def save(self, producer: KafkaProducer, state: bytes, position: Position) -> int:
        """A checkpoint and its head, with no transaction. Returns the checkpoint's offset."""
        name, offset = self.upload(producer, state)
        checkpoint = Checkpoint(name, offset, position, 0, len(state), time.time())
        head = Head(position, Incidents().open_state(), [], checkpoint)
        _send(producer, self.head_records(head.encode()))
        return offset

    def load(self, reader: Reader) -> tuple[Head | None, bytes]:
        """The last head and its checkpoint, which is cut short if Kafka has lost a part."""
        chunks: dict[str, dict[int, bytes]] = defaultdict(dict)
        for messages in reader.read(self.partition):
            for key, value in zip(messages.keys(), messages.values(), strict=True):
                name, number = key.decode().split("/")
                if (name, number) == (_HEAD, "0"):
                    chunks[_HEAD] = {}
                chunks[name][int(number)] = value
        head = Head.decode(b"".join(chunks[_HEAD].values()))
        return head, b"".join(chunks[head.checkpoint.name].values()) if head else b""

    def _chunks(self, name: str, whole: bytes) -> Iterator[Record]:
        topic, partition = self.partition
        for number, start in enumerate(range(0, len(whole) or 1, self._chunk_bytes)):
            value = whole[start : start + self._chunk_bytes]
            yield Record(topic, value, f"{name}/{number}".encode(), partition)


def _send(producer: KafkaProducer, records: Iterator[Record]) -> list[int]:
    """One at a time, so that a large state is not held in memory twice. Returns their offsets."""
    sent = (producer.send(it.topic, it.value, it.key, partition=it.partition) for it in records)
    return [future.get(PATIENCE).offset for future in sent]
