"""What the Kafka benchmarks share: the events, a quick way to produce them, and workers."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx
import msgspec
import numpy as np
import psutil
from kafka import KafkaAdminClient, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.protocol.producer import ProduceRequest
from kafka.record.memory_records import MemoryRecordsBuilder

from benchmarks.harness import ODDWATCH
from tests.kafka.broker import Broker, free_port, wait_for

FIELDS = [f"f{number}" for number in range(10)]
BATCH_SIZE = 1000
MONITOR = {"kind": "event", "fields": FIELDS}


def messages(count: int, seed: int = 0) -> list[bytes]:
    """JSON events with ten Gaussian fields. They are dated by Kafka."""
    rows = np.random.default_rng(seed).normal(100, 15, (count, len(FIELDS))).round(3).tolist()
    return [msgspec.json.encode(dict(zip(FIELDS, row, strict=True))) for row in rows]


class Flood:
    """Sends ready-made record batches, far faster than any consumer reads them."""

    def __init__(self, broker: Broker) -> None:
        self._client = KafkaNetClient(bootstrap_servers=broker.address)
        self._client.check_version()
        self._batches = cycle([_batch(messages(BATCH_SIZE, seed)) for seed in range(200)])

    def send(self, topic: str, partitions: int, count: int) -> None:
        for number in range(count // BATCH_SIZE):
            data = [(topic, [(number % partitions, next(self._batches))])]
            request = ProduceRequest(acks=1, timeout_ms=30_000, topic_data=data, max_version=9)
            response = self._client.send_and_receive(1, request)
            if error := response.responses[0].partition_responses[0].error_code:
                raise errors.for_code(error)


@contextmanager
def held_back(broker: Broker, topic: str, partitions: int) -> Iterator[None]:
    """An open transaction hides what is sent meanwhile, so readers meet it as one backlog."""
    producer = KafkaProducer(bootstrap_servers=broker.address, transactional_id="held-back")
    producer.init_transactions()
    producer.begin_transaction()
    for number in range(partitions):
        producer.send(topic, b"{}", partition=number).get(30)
    yield
    producer.abort_transaction()
    producer.close()


def _batch(values: list[bytes]) -> bytes:
    builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=2**20)
    for value in values:
        builder.append(None, None, value)
    builder.close()
    return bytes(builder.buffer())


def create_source(broker: Broker, topic: str, partitions: int) -> None:
    broker.create(topic, partitions, **{"message.timestamp.type": "LogAppendTime"})


def consumed(admin: KafkaAdminClient, name: str) -> int:
    offsets = admin.list_group_offsets(name)[name]
    return sum(each.offset for partition, each in offsets.items() if partition.topic == name)


def cpu_seconds_of(processes: list[subprocess.Popen[bytes]]) -> float:
    return sum(sum(psutil.Process(each.pid).cpu_times()[:2]) for each in processes)


def write_config(broker: Broker, name: str, monitors: dict[str, Any]) -> Path:
    keys = {
        "name": name,
        "source": {"kafka": {"brokers": broker.address, "topics": [name], "start": "earliest"}},
        "monitors": monitors,
        "sinks": [{"kafka": {"topic": f"{name}-alerts"}}],
    }
    path = broker.folder / f"{name}.yaml"
    path.write_text(json.dumps(keys))
    return path


class Service:
    """A process of ``oddwatch run``."""

    def __init__(self, config: Path) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.process = subprocess.Popen([ODDWATCH, "run", config, "--http", address])

    def __enter__(self) -> "Service":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def metric(self, name: str) -> float:
        """Summed over its labels; 0 until the process answers."""
        try:
            text = httpx.get(f"{self.url}/metrics", timeout=30).text
        except httpx.TransportError:
            return 0
        return sum(map(float, re.findall(rf"^oddwatch_{name}(?:{{.*}})? (\S+)$", text, re.M)))

    def await_ready(self) -> None:
        wait_for(lambda: self.metric("transactions_total") > 2, 300, "a worker")
        wait_for(lambda: httpx.get(f"{self.url}/readyz", timeout=30).is_success, 300, "its lanes")
