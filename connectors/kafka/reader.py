"""Fetches committed records from given offsets, over kafka-python's connections."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from kafka import TopicPartition, errors
from kafka.protocol.consumer import FetchRequest, IsolationLevel

from connectors.kafka.clients import PATIENCE, Consumer
from connectors.kafka.records import Fetched, Messages
from connectors.kafka.settings import KafkaSource

_LAST_VERSION_WITH_TOPIC_NAMES = 12
_PAUSE_AFTER_ERROR = 0.1
_SMALLEST_SHARE = 2**17

Numbers = dict[TopicPartition, int]


@dataclass(frozen=True)
class Arrival:
    """A broker's answer about one partition. `records` is None if it has no such offset."""

    partition: TopicPartition
    offset: int
    records: Fetched | None
    end: int
    asked: float


class Reader(Consumer):
    """Belongs to no group and keeps no positions. `wake` is set whenever something arrives."""

    def __init__(self, source: KafkaSource, wake: threading.Event | None = None) -> None:
        # A batch comes whole, however large it is.
        super().__init__(source, receive_message_max_bytes=2**31 - 1)
        _widen_reads(self._manager)
        self.wake = wake or threading.Event()
        self._answers: deque[tuple[int, Numbers, float, Any]] = deque()
        self._busy_until: dict[int, float] = {}

    def request(
        self,
        offsets: Mapping[TopicPartition, int],
        wait: float,
        sharing: Collection[TopicPartition] = (),
    ) -> None:
        """Asks each broker that is not still being asked. Earlier partitions are served first.

        Those in `sharing` get equal parts of a fetch, so that their backlogs are read abreast.
        """
        most = self.config["max_partition_fetch_bytes"]
        share = max(self.config["fetch_max_bytes"] // max(len(sharing), 1), _SMALLEST_SHARE)
        sizes = dict.fromkeys(offsets, most) | dict.fromkeys(sharing, min(share, most))
        by_broker: dict[int, Numbers] = defaultdict(dict)
        for partition, offset in offsets.items():
            leader = self._cluster.leader_for_partition(partition)
            if leader is None or leader < 0:
                self._manager.call_soon(self._look_up, partition.topic)
            elif time.monotonic() >= self._busy_until.get(leader, 0):
                by_broker[leader][partition] = offset
        for broker, wanted in by_broker.items():
            self._busy_until[broker] = float("inf")
            self._manager.call_soon(self._fetch, broker, wanted, sizes, wait)

    def arrivals(self) -> list[Arrival]:
        found = []
        while self._answers:
            broker, offsets, asked, response = self._answers.popleft()
            self._busy_until[broker] = 0
            for topic in response.responses:
                for answer in topic.partitions:
                    partition = TopicPartition(topic.topic, answer.partition_index)
                    if self._is_usable(broker, partition, errors.for_code(answer.error_code)):
                        found.append(_arrival(partition, offsets[partition], answer, asked))
        return found

    def wait(self, seconds: float) -> None:
        self.wake.wait(seconds)
        self.wake.clear()

    def read(self, partition: TopicPartition, offset: int = 0) -> Iterator[Messages]:
        """All that is there now, from `offset` on, waiting for open transactions to end."""
        end, deadline = None, time.monotonic() + 3 * PATIENCE
        while end is None or offset < end:
            if time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(f"no progress in reading {partition.topic}")
            self.request({partition: offset}, 0 if end is None else 0.2)
            self.wait(_PAUSE_AFTER_ERROR)
            for arrival in self.arrivals():
                if (arrival.partition, arrival.offset) != (partition, offset):
                    continue
                if arrival.records is None:
                    offset = self.first_offset(partition)
                    continue
                end = arrival.end if end is None else end
                while arrival.records:
                    yield arrival.records.take()
                    offset, deadline = arrival.records.offset, time.monotonic() + 3 * PATIENCE

    def first_offset(self, partition: TopicPartition) -> int:
        return self.beginning_offsets([partition])[partition]

    def _look_up(self, topic: str) -> None:
        self._cluster.add_topic(topic)
        self._cluster.request_update()

    async def _fetch(self, broker: int, offsets: Numbers, sizes: Numbers, wait: float) -> None:
        def part(it: TopicPartition) -> Any:
            return FetchRequest.FetchTopic.FetchPartition(
                partition=it.partition, fetch_offset=offsets[it], partition_max_bytes=sizes[it]
            )

        asked = time.monotonic()
        topics = [
            FetchRequest.FetchTopic(topic=topic, partitions=list(map(part, run)))
            for topic, run in groupby(offsets, lambda partition: partition.topic)
        ]
        request = FetchRequest(
            max_wait_ms=int(wait * 1000),
            min_bytes=1,
            max_bytes=self.config["fetch_max_bytes"],
            isolation_level=IsolationLevel.READ_COMMITTED,
            topics=topics,
            min_version=FetchRequest.min_version_for_isolation_level(IsolationLevel.READ_COMMITTED),
            max_version=_LAST_VERSION_WITH_TOPIC_NAMES,
        )
        try:
            response = await self._manager.send(request, node_id=broker)
        except Exception:  # Whatever the cause, the next request tries again.
            self._retry_later(broker)
        else:
            self._answers.append((broker, offsets, asked, response))
            self.wake.set()

    def _is_usable(self, broker: int, partition: TopicPartition, error: Any) -> bool:
        if error in (errors.NoError, errors.OffsetOutOfRangeError):
            return True
        self._retry_later(broker)
        if not issubclass(error, errors.RetriableError):
            raise error(partition.topic)
        return False

    def _retry_later(self, broker: int) -> None:
        self._cluster.request_update()
        self._busy_until[broker] = time.monotonic() + _PAUSE_AFTER_ERROR


class _WideSocket:
    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def recv(self, _: int) -> bytes:
        return self._inner.recv(2**17)


def _widen_reads(manager: Any) -> None:
    """kafka-python reads 4 KiB at a time, and after each read must wait for a busy lane's GIL."""
    build = manager._build_transport

    async def build_wide(*arguments: Any, **named: Any) -> Any:
        transport = await build(*arguments, **named)
        transport._sock = _WideSocket(transport._sock)
        return transport

    manager._build_transport = build_wide


def _arrival(partition: TopicPartition, offset: int, answer: Any, asked: float) -> Arrival:
    aborted = [(each.first_offset, each.producer_id) for each in answer.aborted_transactions or ()]
    records = None if answer.error_code else Fetched(answer.records or b"", offset, aborted)
    return Arrival(partition, offset, records, answer.high_watermark, asked)
