"""What the parts of one worker share."""

import hashlib
import time
import uuid

from kafka import KafkaAdminClient, TopicPartition
from msgspec import to_builtins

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

    def offer(self, leftovers: dict[str, int]) -> Offer:
        """Asks the cluster which source partitions there are now."""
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
            leftovers=leftovers,
        )

    def start_of(self, partition: TopicPartition) -> Start:
        """A partition that came after the deployment is read from its beginning."""
        return self.board.starts.get(partition) or Start(*partition)

    def store(self, lane: TopicPartition) -> Store:
        topic = self.topics.state_of(lane.topic)
        limit = self.topics.limits.get(topic, USUAL_LIMIT)
        return Store(TopicPartition(topic, lane.partition), limit)

    def writer_name(self, worker: str) -> str:
        return self.topics.prefix + worker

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
