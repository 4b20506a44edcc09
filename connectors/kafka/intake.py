"""Decodes source partitions and deals their events out to lanes. It keeps nothing but offsets."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np
from kafka import TopicPartition

from connectors.config import Config
from connectors.kafka.clients import log
from connectors.kafka.formats import Formats
from connectors.kafka.outputs import notice
from connectors.kafka.parcel import Parcel, interleaved, shard_of
from connectors.kafka.records import Messages
from connectors.kafka.registry import RegistryAway
from connectors.kafka.settings import KafkaSource
from connectors.kafka.source import SourcePartition
from connectors.kafka.topics import Topics, node_topic
from connectors.redaction import Redactor
from stream.batch import Batch, Source, origin_of
from stream.output import DeadLetter, Output
from stream.selection import Selection
from stream.settings import MonitorSettings
from stream.units import DAY, NEVER, SECOND

EVENTS_PER_TURN = 50_000
MOST_AHEAD = 2_000_000
"""Events that lanes hold back while partitions catch up with one another."""
_EMBEDDED_HISTORY = 10_000
"""An encoder is too slow for all the history."""
_FAR_FUTURE = 3650 * DAY
_REGISTRY_PATIENCE = 0.05

Send = Callable[[TopicPartition, Parcel, bytes], None]


def is_ordered(settings: MonitorSettings) -> bool:
    return settings.kind in ("series", "graph")


class Intake:
    """`send` is given each lane record. `output` gathers dead letters and notices."""

    def __init__(self, config: Config, source: KafkaSource, topics: Topics, send: Send) -> None:
        self.partitions: dict[TopicPartition, SourcePartition] = {}
        self.counters: Counter[str] = Counter(
            consumed_events=0, undecodable_events=0, tombstones=0, expired_events=0
        )
        self.output = Output()
        self.problem = ""
        self.last_timestamp: float | None = None
        self.formats = Formats(
            source, config.fields(), config.time_field, _REGISTRY_PATIENCE, topics.nodes
        )
        self._monitors: Mapping[str, MonitorSettings] = config.monitors
        self._selections = {name: Selection(each) for name, each in self._monitors.items()}
        self._redactor = Redactor(config.redact, config.redact_key)
        self._topics, self._send = topics, send
        self._sources: dict[str, int] = {}

    @property
    def has_work(self) -> bool:
        """Messages that wait for the registry do not count."""
        return any(each.has_messages and not each.waiting for each in self.partitions.values())

    @property
    def lowest_front(self) -> int:
        """Of the partitions that have a backlog."""
        behind = (each for each in self.partitions.values() if each.is_behind)
        fronts = (each.front for each in behind if each.partition.topic not in self._topics.nodes)
        return min(fronts, default=NEVER)

    def assign(self, partitions: list[SourcePartition], sources: dict[str, int]) -> None:
        self.partitions = {each.partition: each for each in partitions}
        self.output, self.problem, self._sources = Output(), "", sources

    def wanted(self, others_lowest: int) -> dict[TopicPartition, int]:
        """What to fetch: not the partitions that have run far ahead of the slowest."""
        if self.has_work:
            return {}
        ready = [each for each in self.partitions.values() if not each.has_messages]
        if any(map(is_ordered, self._monitors.values())):
            lowest = min(self.lowest_front, others_lowest)
            most = MOST_AHEAD // max(sum(self._sources.values()), 1)
            ready = [each for each in ready if each.events_past(lowest) <= most]
        return {each.partition: each.offset for each in ready}

    def take(self) -> list[SourcePartition]:
        """Deals out what has been fetched, and returns the partitions that moved."""
        moved, runs, room, self.problem = [], [], EVENTS_PER_TURN, ""
        for partition in [each for each in self.partitions.values() if each.has_messages]:
            if room <= 0:
                break
            try:
                runs.append((partition, self._decode(partition, room)))
            except RegistryAway as error:
                self.problem = f"waiting for the schema registry: {error}"
                continue
            room -= len(runs[-1][1])
            moved.append(partition)
            # The next fetch serves the others first.
            self.partitions[partition.partition] = self.partitions.pop(partition.partition)
        for name in self._monitors if runs else ():
            for shard, parcel in self._parcels(name, runs):
                self._post(name, shard, parcel)
        return moved

    def beat(self, is_first: bool = False) -> None:
        """Tells every lane how far each partition has got, with or without events."""
        for name, settings in self._monitors.items():
            feeding = [
                each for each in self.partitions.values() if self._feeds(name, each.partition.topic)
            ]
            if not feeding:
                continue
            lane = self._topics.lanes[name]
            missed = (each.front for each in feeding if is_first and not each.has_fed(lane))
            parcel = Parcel(
                marks=[each.mark() for each in feeding],
                sources={it: count for it, count in self._sources.items() if self._feeds(name, it)},
                missed_until=max(missed, default=-NEVER),
            )
            for shard in range(settings.shards):
                self._post(name, shard, parcel)

    def skip_to(self, partition: SourcePartition, first: int, end: int) -> None:
        """Kafka no longer has the partition's offset."""
        lost, where = first - partition.offset, "{} partition {}".format(*partition.partition)
        summary = f"{lost:,} events of {where} were deleted before they were read"
        is_expected = partition.is_unread and not partition.offset
        if lost >= 0:
            partition.offset = first
        else:
            # A topic that has been made anew starts at 0; any other has lost its tail.
            partition.offset, partition.live = end if first else 0, 0
            summary = f"{where} has shrunk; reading on from offset {partition.offset:,}"
        if not is_expected:
            log.warning(summary)
            self.counters["expired_events"] += max(lost, 0)
            self.output.notices.append(notice("events_lost", None, summary, count=max(lost, 0)))

    def _feeds(self, monitor: str, topic: str) -> bool:
        listed = self._monitors[monitor].topics
        if topic == node_topic(self._monitors[monitor]):
            return False
        return topic in listed if listed else topic not in self._topics.nodes

    def _decode(self, partition: SourcePartition, wanted: int) -> Batch:
        messages = partition.peek(wanted)
        events, letters = self._decode_safely(messages, partition.partition._asdict())
        self.output.dead_letters += map(self._redactor.dead_letter, letters)
        self.counters.update(
            consumed_events=len(messages),
            undecodable_events=len(letters),
            tombstones=int(np.count_nonzero(messages.sizes < 0)),
        )
        if len(messages):
            self.last_timestamp = int(messages.times[-1]) / SECOND
        # A producer with a broken clock may have a partition to itself, where nothing refutes it.
        limit, times = time.time() * SECOND + _FAR_FUTURE, events.time
        if times.max(initial=0) > limit and any(
            -NEVER < each.front < limit for each in self.partitions.values()
        ):
            times = times[times <= limit]
        partition.advance(times)
        return self._redactor(events)

    def _decode_safely(self, messages: Messages, source: Source) -> tuple[Batch, list[DeadLetter]]:
        """Halves the messages until the one that the decoder did not foresee stands alone."""
        try:
            return self.formats.decode(messages, source)
        except RegistryAway:
            raise
        except Exception as error:
            if len(messages) == 1:
                origin = origin_of(source, int(messages.offsets[0]))
                letter = DeadLetter(
                    f"cannot be decoded: {type(error).__name__}", origin, messages.values()[0]
                )
                return self.formats.decode(messages[:0], source)[0], [letter]
            if not len(messages):
                raise
        middle = len(messages) // 2
        first = replace(messages[:middle], unreadable=messages.unreadable)
        halves = [self._decode_safely(half, source) for half in (first, messages[middle:])]
        return Batch.concat([half[0] for half in halves]), halves[0][1] + halves[1][1]

    def _parcels(
        self, name: str, runs: list[tuple[SourcePartition, Batch]]
    ) -> Iterator[tuple[int, Parcel]]:
        settings, marks, history, live = self._monitors[name], [], [], []
        for partition, events in runs:
            if partition.partition.topic == node_topic(settings) and len(events):
                yield 0, Parcel(events.only(settings.lane_fields()), holds_nodes=True)
            if self._feeds(name, partition.partition.topic):
                marks.append(partition.mark())
                first = self._first_embedded(partition) if settings.kind == "embedding" else 0
                start, cut = np.searchsorted(events.position, [first, partition.live])
                history += [events[start:cut]] if start < cut else []
                live.append(events[cut:])
        if history:
            events = Batch.concat(history)
            known = events.time[events.time <= time.time() * SECOND]
            until = int(known.max()) if len(known) else max(mark.front for mark in marks)
            yield from self._shards(name, Parcel(events, history_until=until + 1))
        if present := [each for each in live if len(each)]:
            yield from self._shards(name, Parcel(Batch.concat(present), marks))

    def _first_embedded(self, partition: SourcePartition) -> int:
        return partition.live - _EMBEDDED_HISTORY // sum(self._sources.values())

    def _shards(self, name: str, parcel: Parcel) -> Iterator[tuple[int, Parcel]]:
        assert parcel.events is not None
        settings, events = self._monitors[name], self._selections[name](parcel.events)
        events = interleaved(events)
        shards = shard_of(events, settings) if settings.shards > 1 else None
        for shard in range(settings.shards):
            part = events if shards is None else events[np.flatnonzero(shards == shard)]
            if len(part):
                yield shard, replace(parcel, events=part)

    def _post(self, name: str, shard: int, parcel: Parcel) -> None:
        lane = self._topics.lanes[name]
        limit = self._topics.limits[lane]
        for part, stored in parcel.encoded(limit):
            if len(stored) <= limit or part.events is None:
                self._send(TopicPartition(lane, shard), part, stored)
            else:
                reason, event = f"too large for {lane}", part.events.record(0, part.events.columns)
                self.output.dead_letters.append(
                    DeadLetter(reason, part.events.origin(0), event, name)
                )
