"""Runs monitors as an agent of a Faust application: at least once, with stable alert ids.

Faust's tables and transactions do not survive a crash, so each partition's engine is saved to a
topic together with its offset, and events are acknowledged only once a snapshot holds them.
"""

import asyncio
import time
from collections import defaultdict
from functools import cached_property
from typing import Any

from kafka import KafkaProducer, TopicPartition

from connectors.config import Config
from connectors.decoding.json_events import JsonDecoder
from connectors.kafka.clients import PATIENCE, connect, options
from connectors.kafka.outputs import dead_letter, fitted
from connectors.kafka.reader import Reader
from connectors.kafka.settings import KafkaSource
from connectors.kafka.store import Store
from connectors.kafka.topics import USUAL_LIMIT, check_sources, source_partitions
from connectors.redaction import Redactor
from connectors.warming import refresh, warm_up
from stream import snapshot
from stream.engine import Engine
from stream.errors import InputError
from stream.output import Output
from stream.units import SECOND

_BATCH_SIZE = 5_000
_BATCH_SECONDS = 0.05
_SNAPSHOT_SECONDS = 1.0
_TICK_SECONDS = 1.0


def watch(
    app: Any,
    topic: Any,
    alerts: Any,
    *,
    keyed: bool = False,
    kafka: dict[str, Any] | None = None,
    **keys: Any,
) -> None:
    """Scores the JSON events of the Faust topic `topic`, and sends alerts to the topic `alerts`.

    `keys` are those of a configuration file, such as ``monitors`` and ``time``. Each partition has
    its own engine, so series need `keyed`, a promise that an entity stays in one partition.
    `kafka` has the keys of ``source.kafka`` that it takes to log in.
    """
    brokers = [f"{url.host}:{url.port or 9092}" for url in app.conf.broker]
    source = {"brokers": brokers, **(kafka or {}), "topics": topic.get_topic_name()}
    config = Config.model_validate({"name": app.conf.id, **keys, "source": {"kafka": source}})
    host = _Host(app, alerts, _Storage(config, keyed))
    # Faust stops an agent at a message that it cannot decode, so this one takes bytes.
    raw = app.topic(topic.get_topic_name(), key_serializer="raw", value_serializer="raw")

    @app.agent(raw, name=f"oddwatch.{config.name}.{topic.get_topic_name()}")
    async def take(stream: Any) -> None:
        async for event in stream.noack().events():
            host.waiting.append(event)
            if len(host.waiting) >= _BATCH_SIZE:
                await host.work()

    @app.task
    async def keep_working() -> None:
        while not app.should_stop:
            await host.work()
            await asyncio.sleep(_BATCH_SECONDS)


class _Storage:
    """The host's own topics. It connects when first used, and its calls block."""

    def __init__(self, config: Config, keyed: bool) -> None:
        assert config.source and config.source.kafka
        self.source: KafkaSource = config.source.kafka
        self.topic = self.source.topics[0].name
        self._config, self._keyed = config, keyed
        self._states = f"{config.name}.oddwatch.snapshots.{self.topic}"
        self._dead_letters = self.source.dead_letters or f"{config.name}.oddwatch.dead-letters"

    @cached_property
    def config(self) -> Config:
        """Its monitors have a shard for each partition, so that these share one budget."""
        self._admin = admin = connect(self.source)
        check_sources(admin, [self.topic])
        count = source_partitions(admin, self.source, [], [])[self.topic]
        for name, monitor in self._config.monitors.items():
            is_split_by_entity = monitor.kind == "series" and self._keyed and monitor.entity
            if count > 1 and monitor.kind in ("series", "graph") and not is_split_by_entity:
                raise InputError(
                    f"monitor {name!r} would see only a part of {self.topic}'s {count} partitions; "
                    "pass keyed=True if it is a series whose entity is the key, or use a topic of "
                    "one partition, or `oddwatch run`"
                )
        kept = {"retention.ms": "-1", "retention.bytes": "-1", "segment.ms": "3600000"}
        wanted = {self._states: {"num_partitions": count, "configs": kept}, self._dead_letters: {}}
        admin.create_topics(wanted, raise_errors=False, wait_for_metadata=True)
        admin.create_partitions({self._states: count}, raise_errors=False)
        self._producer = KafkaProducer(**options(self.source, KafkaProducer))
        return self._config.with_monitors(shards=count)

    def load(self, partition: int) -> tuple[int, bytes]:
        with Reader(self.source) as reader:
            head, state = self._store(partition).load(reader)
        return (head.position[0], state) if head else (0, b"")

    def save(self, partition: int, offset: int, state: bytes) -> None:
        store = self._store(partition)
        first = store.save(self._producer, state, (offset, 0))
        self._admin.delete_records({store.partition: first})

    def set_aside(self, output: Output) -> None:
        values = (dead_letter(letter, USUAL_LIMIT) for letter in output.dead_letters)
        for sent in [self._producer.send(self._dead_letters, value) for value in values]:
            sent.get(PATIENCE)

    def _store(self, partition: int) -> Store:
        return Store(TopicPartition(self._states, partition), USUAL_LIMIT)


class _Partition:
    """An engine, valid for one generation of the consumer group. Its calls block."""

    def __init__(self, storage: _Storage, number: int, generation: int) -> None:
        config = storage.config
        self.generation = generation
        self.unsaved: list[Any] = []
        self.save_at = 0.0
        self._storage, self._number = storage, number
        self._decoder = JsonDecoder(config.fields(), config.time_field)
        self._redactor = Redactor(config.redact, config.redact_key)
        self._engine = Engine(config.monitors)
        self.offset, state = storage.load(number)
        self._output = self._engine.restore(snapshot.decode(state)) if state else Output()
        for lane in self._engine.lanes.values():
            refresh(lane, config) if lane.status()["counters"]["events"] else warm_up(lane, config)
        self._last_event = self._last_tick = time.monotonic()

    def process(self, events: list[Any]) -> Output:
        """Events that the snapshot already holds are skipped."""
        self.unsaved += events
        messages = []
        for message in (event.message for event in events):
            if message.offset >= self.offset:
                self.offset = message.offset + 1
                messages += [message] if message.value is not None else []
        batch, letters = self._decoder.decode(
            [message.value for message in messages],
            {"topic": self._storage.topic, "partition": self._number},
            [message.offset for message in messages],
            [round(message.timestamp * SECOND) for message in messages],
        )
        output, self._output = self._output, Output()
        output.dead_letters += map(self._redactor.dead_letter, letters)
        self._storage.set_aside(output.extend(self._engine.process(self._redactor(batch))))
        self._last_event = self._last_tick = time.monotonic()
        return output

    @property
    def is_due_a_tick(self) -> bool:
        return time.monotonic() > self._last_tick + _TICK_SECONDS

    def tick(self) -> Output:
        self._last_tick = time.monotonic()
        return self._engine.tick(round((self._last_tick - self._last_event) * SECOND))

    def save(self) -> None:
        began = time.monotonic()
        self._storage.save(self._number, self.offset, snapshot.encode(self._engine.state()))
        self.save_at = time.monotonic() + max(_SNAPSHOT_SECONDS, 5 * (time.monotonic() - began))


class _Host:
    def __init__(self, app: Any, alerts: Any, storage: _Storage) -> None:
        self.waiting: list[Any] = []
        self._app, self._alerts, self._storage = app, alerts, storage
        self._partitions: dict[int, _Partition] = {}
        self._working = asyncio.Lock()

    async def work(self) -> None:
        async with self._working:
            try:
                await self._take_waiting()
                for number, partition in list(self._partitions.items()):
                    await self._tend(number, partition)
            except Exception as error:
                # Faust would restart the agent and go on past the events that it has lost.
                await self._app.crash(error)
                raise

    async def _take_waiting(self) -> None:
        runs, events, self.waiting = defaultdict(list), self.waiting, []
        for event in events:
            runs[event.message.generation_id, event.message.partition].append(event)
        for (generation, number), run in runs.items():
            partition = self._partitions.get(number)
            if partition is None or partition.generation != generation:
                if partition and partition.unsaved:
                    await self._save(partition)
                partition = await asyncio.to_thread(_Partition, self._storage, number, generation)
                self._partitions[number] = partition
            await self._send(await asyncio.to_thread(partition.process, run))

    async def _tend(self, number: int, partition: _Partition) -> None:
        app, place = self._app, (self._storage.topic, number)
        has_alerted = False
        if partition.is_due_a_tick and not app.rebalancing and place in app.consumer.assignment():
            output = await asyncio.to_thread(partition.tick)
            await self._send(output)
            has_alerted = bool(output.alerts)
        if has_alerted or (partition.unsaved and time.monotonic() > partition.save_at):
            await self._save(partition)

    async def _send(self, output: Output) -> None:
        deliveries = [
            await self._alerts.send(
                key=alert["incident"].encode(),
                value=fitted(alert, USUAL_LIMIT),
                key_serializer="raw",
                value_serializer="raw",
            )
            for alert in output.alerts
        ]
        await asyncio.gather(*deliveries)

    async def _save(self, partition: _Partition) -> None:
        await asyncio.to_thread(partition.save)
        saved, partition.unsaved = partition.unsaved, []
        for event in saved:
            event.ack()
