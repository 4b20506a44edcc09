"""The one place where results and consumed offsets are committed, together or not at all."""

import time
from dataclasses import dataclass, field
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError
from kafka.structs import ConsumerGroupMetadata

from connectors.kafka.clients import PATIENCE, discard, options
from connectors.kafka.settings import KafkaSource

_LONGEST_WAIT = 0.1
"""Seconds for which results that nobody waits for are gathered."""
_MOST_BYTES = 4 * 2**20


@dataclass(frozen=True, slots=True)
class Record:
    topic: str
    value: bytes
    key: bytes | None = None
    partition: int | None = None
    expected_offset: int | None = None
    """Where it must land, because its lane has already taken it as being there."""


@dataclass
class Transaction:
    """Gathered in memory, so that the broker's transaction is short however long scoring takes."""

    records: list[Record] = field(default_factory=list)
    offsets: dict[TopicPartition, OffsetAndMetadata] = field(default_factory=dict)
    urgent: bool = False
    _size: int = 0
    _begun: float | None = None

    def add(self, record: Record, urgent: bool = False) -> None:
        self.records.append(record)
        self._size += len(record.value)
        self.urgent |= urgent or self._size > _MOST_BYTES

    def consume(self, partition: TopicPartition, offset: int, note: str) -> None:
        self.offsets[partition] = OffsetAndMetadata(offset, note, -1)
        self._begun = self._begun or time.monotonic()

    def due_in(self) -> float:
        if self._begun is None:
            return float("inf")
        return 0 if self.urgent else self._begun + _LONGEST_WAIT - time.monotonic()


class Writer(KafkaProducer):
    """Starting one ends the open transaction of any earlier writer of the same name, and fences
    that writer. After any error, drop it and start another."""

    def __init__(self, source: KafkaSource, name: str, batch_size: int = 2**16) -> None:
        # The broker refuses a transaction until it has finished the last, within milliseconds.
        chosen = options(source, KafkaProducer, retry_backoff_ms=3, batch_size=batch_size)
        super().__init__(**chosen, transactional_id=name)
        _survive_dead_coordinators(self._sender._client)
        try:
            self.init_transactions()
        except BaseException:
            discard(self)
            raise

    def commit(
        self, transaction: Transaction, identity: ConsumerGroupMetadata
    ) -> dict[TopicPartition, int]:
        """Returns the offset of the last record written to each partition."""
        self.begin_transaction()
        futures = self._send_together(transaction.records)
        last = {}
        # kafka-python can report a commit after a failed send, so every send is checked first.
        for record, future in zip(transaction.records, futures, strict=True):
            stored = future.get(PATIENCE)
            if record.expected_offset not in (None, stored.offset):
                raise KafkaError(f"another worker has written to {record.topic}")
            last[stored.topic_partition] = stored.offset
        # The public forms of these two calls wait for ever while the broker is away.
        manager = self._transaction_manager
        self._finish(manager.send_offsets_to_transaction(transaction.offsets, identity))
        self._finish(manager.begin_commit())
        return last

    def _send_together(self, records: list[Record]) -> list[Any]:
        """Woken by the first record, the sender would make each round trip twice."""
        for topic in {record.topic for record in records}:
            self.partitions_for(topic)
        self._sender.wakeup = lambda: None
        try:
            return [self.send(it.topic, it.value, it.key, partition=it.partition) for it in records]
        finally:
            del self._sender.wakeup
            self._sender.wakeup()

    def _finish(self, step: Any) -> None:
        self._sender.wakeup()
        if not step.wait(PATIENCE * 1000):
            raise KafkaTimeoutError("the transaction was not confirmed in time")


def _survive_dead_coordinators(client: Any) -> None:
    """kafka-python drops a transaction's request if its wait for a broker raises, and so stalls."""
    await_ready = client.await_ready

    def is_ready(node: Any, timeout_ms: float) -> bool:
        try:
            return bool(await_ready(node, timeout_ms=min(timeout_ms, 1_000)))
        except KafkaConnectionError:
            time.sleep(0.05)
            return False

    client.await_ready = is_ready
