"""Where a new deployment begins in each source partition. It is decided once, for all workers."""

import time
from collections.abc import Mapping
from datetime import datetime

import msgspec
from kafka import KafkaConsumer, TopicPartition

from connectors.kafka.settings import KafkaSource
from stream.units import SECOND, to_instant

MOST_HISTORY = 1_000_000
"""Events to warm up on, so that a busy topic is soon watched."""


class Start(msgspec.Struct, array_like=True):
    """Events before the offset `live` are history: learned from, and never alerted on."""

    topic: str
    partition: int
    offset: int = 0
    live: int = 0


def choose_starts(
    consumer: KafkaConsumer, source: KafkaSource, topics: Mapping[str, int]
) -> list[Start]:
    partitions = [TopicPartition(name, at) for name, count in topics.items() for at in range(count)]
    if source.start == "earliest" or not partitions:
        return [Start(*each) for each in partitions]
    ends = consumer.end_offsets(partitions)
    if source.start == "latest":
        return [Start(each.topic, each.partition, ends[each]) for each in partitions]
    if isinstance(source.start, datetime):
        firsts = offsets_at(consumer, ends, to_instant(source.start))
        return [Start(each.topic, each.partition, firsts[each]) for each in partitions]
    firsts = offsets_at(consumer, ends, round(time.time() * SECOND) - source.warm_up)
    sizes = {each: ends[each] - firsts[each] for each in partitions}
    share = min(MOST_HISTORY / max(sum(sizes.values()), 1), 1)
    return [
        Start(it.topic, it.partition, end - int(sizes[it] * share), end) for it, end in ends.items()
    ]


def offsets_at(
    consumer: KafkaConsumer, ends: Mapping[TopicPartition, int], instant: int
) -> dict[TopicPartition, int]:
    """Of each partition's first record with this Kafka timestamp or a later one; else its end."""
    found = consumer.offsets_for_times(dict.fromkeys(ends, max(instant // 1000, 0)))
    return {
        each: min(found[each].offset, end) if found[each] else end for each, end in ends.items()
    }
