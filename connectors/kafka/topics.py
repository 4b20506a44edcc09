"""A deployment's topics: their names, their settings, and the rights it needs on them."""

import hashlib
import json
import re
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType

from connectors.config import Config
from connectors.kafka.clients import log
from connectors.kafka.settings import KafkaSource
from connectors.redaction import is_covered
from stream.errors import InputError, suggestion
from stream.settings import MonitorSettings

_OWN = ".oddwatch."
_MIB = 2**20
_HOUR_MS = 3_600_000
_BATCH_OVERHEAD = 256
USUAL_LIMIT = 1_000_000
MAX_MONITORS = 300
"""Each source offset is committed with their names, in at most 4 KiB."""


def source_partitions(
    admin: KafkaAdminClient, source: KafkaSource, also: list[str], never: list[str]
) -> dict[str, int]:
    """The topics to read that exist now, and how many partitions each has."""
    names = {topic.name for topic in source.topics} | set(also)
    if source.pattern:
        matching = filter(re.compile(source.pattern).fullmatch, admin.list_topics())
        names |= {name for name in matching if _OWN not in name and name[:2] != "__"} - set(never)
    described = admin.describe_topics(sorted(names)) if names else []
    for topic in described:
        error = errors.for_code(topic["error_code"])
        if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
            raise error(topic["name"])
    return {each["name"]: len(each["partitions"]) for each in described if each["partitions"]}


def check_sources(admin: KafkaAdminClient, names: list[str]) -> None:
    for topic in admin.describe_topics(names) if names else []:
        error, name = errors.for_code(topic["error_code"]), topic["name"]
        if error is errors.UnknownTopicOrPartitionError:
            raise InputError(f"there is no topic {name!r}{suggestion(name, admin.list_topics())}")
        if not _allows(topic, "READ"):
            raise InputError(f"not allowed to read the topic {name!r}; grant Read on it")


def _allows(topic: dict[str, Any], operation: str) -> bool:
    """A broker need not list the operations. Then a refusal shows at first use."""
    listed = topic["authorized_operations"]
    is_hidden = topic["error_code"] == errors.TopicAuthorizationFailedError.errno
    return not is_hidden and (listed is None or operation in listed)


def node_topic(settings: MonitorSettings) -> str | None:
    """Where a graph's node records come from. They are no events."""
    return getattr(getattr(settings, "nodes", None), "topic", None)


class Topics:
    """`limits` has the most bytes that a record of each may hold, once `prepare` has run."""

    def __init__(self, config: Config, source: KafkaSource) -> None:
        self._config, self._source = config, source
        self.prefix = config.name + _OWN
        self.control = self.prefix + "control"
        self.questions = self.prefix + "questions"
        self.status = self.prefix + "status"
        self.journal = self.prefix + "journal"
        self.dead_letters = source.dead_letters or self.prefix + "dead-letters"
        self.lanes = {name: self._lane(name) for name in config.monitors}
        self.nodes = [topic for each in config.monitors.values() if (topic := node_topic(each))]
        self.limits: dict[str, int] = {}
        self._sinks = [sink.kafka.topic for sink in config.sinks if sink.kafka]
        self._outputs = [*self._sinks, self.dead_letters]
        self._listed = [*(topic.name for topic in source.topics), *self.nodes]

    def state_of(self, lane: str) -> str:
        return lane.replace(self.prefix + "lane.", self.prefix + "state.", 1)

    def sources(self, admin: KafkaAdminClient) -> dict[str, int]:
        return source_partitions(admin, self._source, self.nodes, self._outputs)

    def leftovers(self, admin: KafkaAdminClient) -> dict[str, int]:
        """The lanes of earlier configurations."""
        existing = set(admin.list_topics())
        names = {name for name in existing if name.startswith(self.prefix + "lane.")}
        names = {name for name in names if self.state_of(name) in existing}
        names -= set(self.lanes.values())
        described = admin.describe_topics(sorted(names)) if names else []
        return {each["name"]: len(each["partitions"]) for each in described}

    def prepare(self, admin: KafkaAdminClient) -> None:
        """Checks the sources, and creates what is missing."""
        self._check_names()
        check_sources(admin, self._listed)
        wanted, existing = self._wanted(), set(admin.list_topics())
        if missing := {name: shape for name, shape in wanted.items() if name not in existing}:
            for answer in admin.create_topics(missing, raise_errors=False)["topics"]:
                error = errors.for_code(answer["error_code"])
                if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                    cause = answer["error_message"] or error.__name__
                    raise InputError(self.needs(f"cannot create {answer['name']}: {cause}"))
            admin.wait_for_topics(list(missing), timeout_ms=30_000)
        for topic in admin.describe_topics(list(wanted)):
            name, needed = topic["name"], wanted[topic["name"]]["num_partitions"]
            if not _allows(topic, "WRITE"):
                raise InputError(self.needs(f"not allowed to write to {name}"))
            if len(topic["partitions"]) < needed:
                raise InputError(self.needs(f"{name} has too few partitions"))
        self._read_settings(admin, wanted)

    def needs(self, problem: str) -> str:
        """The problem, and all that an administrator must provide."""
        topics = [
            f"  {name}  partitions={max(shape['num_partitions'], 1)} "
            + " ".join(f"{key}={value}" for key, value in shape["configs"].items())
            for name, shape in self._wanted().items()
        ]
        read = [*self._listed, *([f"matching {self._source.pattern}"] * bool(self._source.pattern))]
        rights = [
            *(f"Read on topic {name}" for name in read),
            *(
                f"Write and DescribeConfigs on topic {name}"
                for name in self._outputs
                if _OWN not in name
            ),
            f"Read, Write, Delete and DescribeConfigs on topics prefixed {self.prefix}",
            f"Read on group {self._config.name}",
            f"Read on groups prefixed {self.prefix}",
            f"Write on transactional ids prefixed {self.prefix}",
        ]
        lines = [problem, "oddwatch needs these topics, or the right to create them:", *topics]
        return "\n".join([*lines, "and these ACLs:", *(f"  {right}" for right in rights)])

    def _lane(self, monitor: str) -> str:
        settings, config = self._config.monitors[monitor], self._config
        hashed = [name for name in settings.lane_fields() if is_covered(name, config.redact)]
        shaping = json.dumps([settings.fingerprint(), config.time, hashed])
        return f"{self.prefix}lane.{monitor}.{hashlib.sha256(shaping.encode()).hexdigest()[:8]}"

    def _check_names(self) -> None:
        if len(self.lanes) > MAX_MONITORS:
            raise InputError(
                f"one deployment takes {MAX_MONITORS} monitors; split the configuration"
            )
        if circular := set(self._listed) & set(self._outputs):
            raise InputError(f"the topic {min(circular)!r} is both read and written")
        if len(set(self._outputs)) < len(self._outputs):
            kinds = {(s.kafka.topic, s.kafka.scores is None) for s in self._config.sinks if s.kafka}
            if self.dead_letters in self._sinks or len(kinds) > len(set(self._sinks)):
                raise InputError("alerts, scores and dead letters each need a topic of their own")
        pattern = re.compile(self._source.pattern or "")
        for monitor, settings in self._config.monitors.items():
            for name in settings.topics:
                if name not in self._listed and not pattern.fullmatch(name):
                    raise InputError(
                        f"monitor {monitor!r} reads the topic {name!r}, which source.kafka does "
                        f"not{suggestion(name, self._listed)}"
                    )

    def _wanted(self) -> dict[str, dict[str, Any]]:
        def shape(partitions: int, **configs: Any) -> dict[str, Any]:
            return {
                "num_partitions": partitions,
                "replication_factor": self._source.replication or -1,
                "configs": {key.replace("_", "."): str(value) for key, value in configs.items()},
            }

        own = {"unclean_leader_election_enable": "false", "cleanup_policy": "delete"}
        kept = {**own, "retention_ms": -1, "retention_bytes": -1}
        rolled = {"segment_ms": _HOUR_MS, "segment_bytes": 64 * _MIB}
        large = {**kept, **rolled, "max_message_bytes": self._source.max_event_bytes + _MIB // 16}
        wanted = {
            self.control: shape(1, **kept),
            self.questions: shape(1, **own, **rolled, retention_ms=_HOUR_MS),
            self.journal: shape(1, **own, retention_ms=30 * 24 * _HOUR_MS),
            self.status: shape(1, cleanup_policy="compact", segment_ms=_HOUR_MS // 6),
            **{name: shape(-1) for name in self._outputs},
        }
        for monitor, lane in self.lanes.items():
            shards = self._config.monitors[monitor].shards
            wanted[lane] = wanted[self.state_of(lane)] = shape(shards, **large)
        return wanted

    def _read_settings(self, admin: KafkaAdminClient, wanted: dict[str, dict[str, Any]]) -> None:
        keys = ["max.message.bytes", "retention.ms"]
        resources = [ConfigResource(ConfigResourceType.TOPIC, name, keys) for name in wanted]
        described = admin.describe_configs(resources, config_filter="all").get("topic", {})
        for name, shape in wanted.items():
            values = {key: each["value"] for key, each in described.get(name, {}).items()}
            limit = int(values.get("max.message.bytes") or USUAL_LIMIT)
            self.limits[name] = min(limit, 60 * _MIB) - _BATCH_OVERHEAD
            if shape["configs"].get("retention.ms") == "-1" != values.get("retention.ms", "-1"):
                log.warning("set retention.ms=-1 on %s, or Kafka may delete state", name)
