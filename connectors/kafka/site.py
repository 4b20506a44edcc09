"""What the parts of one worker share."""

import hashlib
import time
import uuid
from collections.abc import Mapping

from kafka import KafkaAdminClient, TopicPartition, errors
from msgspec import json, structs, to_builtins

from connectors.config import Config
from connectors.kafka.assignment import Offer
from connectors.kafka.board import Board
from connectors.kafka.clients import Consumer, connect
from connectors.kafka.start import Start, choose_starts
from connectors.kafka.store import Store
from connectors.kafka.topics import USUAL_LIMIT, Topics
from stream.errors import InputError, suggestion


class Site:
    """Connects, and makes sure that the deployment's topics and starting points exist."""

    def __init__(self, config: Config, only: list[str] | None) -> None:
        if config.source is None or config.source.kafka is None:
            raise InputError("the configuration has no source.kafka")
        for name in set(only or ()) - set(config.monitors):
            hint = suggestion(name, config.monitors)
            raise InputError(f"there is no monitor named {name!r}{hint}")
        for name, settings in config.monitors.items():
            if settings.kind == "series" and settings.shards > 1 and not settings.entity:
                raise InputError(f"monitor {name!r} is one series; shards need an entity")
        self.config, self.source = config, config.source.kafka
        self.monitors = only or list(config.monitors)
        self.worker = uuid.uuid4().hex[:12]
        self.topics = Topics(config, self.source)
        self._insists, self._started = bool(only), time.time()
        self._bookmarks: dict[TopicPartition, int] = {}
        self.admin: KafkaAdminClient = connect(self.source)
        try:
            self.topics.prepare(self.admin)
        except InputError:
            self.admin.close()
            raise
        self.board = Board(self.source, self.topics, config.monitors)
        self._decide_starts()

    def close(self) -> None:
        self.board.close()
        self.admin.close()

    def offer(self, leftovers: dict[str, int] | None = None) -> Offer:
        """Asks the cluster for today's source partitions and, unless given, the leftovers."""
        lanes = self.topics.lanes
        read = self.source.model_dump_json(include={"topics", "pattern", "format"})
        return Offer(
            self.worker,
            self._started,
            design=hashlib.sha256(f"{sorted(lanes.values())}{read}".encode()).hexdigest()[:16],
            sources=self.topics.sources(self.admin),
            lanes={lanes[name]: self.config.monitors[name].shards for name in self.monitors},
            insists=self._insists,
            configured=list(lanes.values()),
            leftovers=self.topics.leftovers(self.admin) if leftovers is None else leftovers,
        )

    def start_of(self, partition: TopicPartition) -> Start:
        """For when the group has no offset: it is new, or was stopped until Kafka forgot it.

        A partition that came after the deployment is read from its beginning.
        """
        start = self.board.starts.get(partition) or Start(*partition)
        bookmark = self.board.statuses.get(_bookmark_key(partition))
        return structs.replace(start, offset=json.decode(bookmark)["offset"]) if bookmark else start

    def bookmark(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Keeps committed source offsets where they do not expire."""
        for partition, offset in offsets.items() - self._bookmarks.items():
            self.board.publish(_bookmark_key(partition), {"offset": offset})
        self._bookmarks = dict(offsets)

    def store(self, lane: TopicPartition) -> Store:
        topic = self.topics.state_of(lane.topic)
        limit = self.topics.limits.get(topic, USUAL_LIMIT)
        return Store(TopicPartition(topic, lane.partition), limit)

    def writer_name(self, worker: str) -> str:
        return self.topics.prefix + worker

    def explained(self, refusal: Exception) -> str:
        if isinstance(refusal, errors.InconsistentGroupProtocolError):
            name = self.config.name
            return f"another application uses the consumer group {name!r}; choose another name"
        if isinstance(refusal, errors.InvalidSessionTimeoutError):
            return "the cluster refuses the session timeout; set client.session_timeout_ms"
        return self.topics.needs(f"Kafka refused: {refusal!r}")

    def _decide_starts(self) -> None:
        """Several workers may try at once; the first entry in the control topic stands."""
        listed = {topic.name for topic in self.source.topics}
        pattern = {f"/{self.source.pattern}/"} if self.source.pattern else set()
        undecided = (listed | pattern) - self.board.started
        if undecided:
            topics = {
                name: count
                for name, count in self.topics.sources(self.admin).items()
                if ({name} if name in listed else pattern) & undecided
                and name not in self.topics.nodes
            }
            with Consumer(self.source) as consumer:
                starts = choose_starts(consumer, self.source, topics)
            self.board.enter(starts=to_builtins(starts), covers=sorted(undecided))


def _bookmark_key(partition: TopicPartition) -> str:
    return f"source/{partition.topic}/{partition.partition}"
