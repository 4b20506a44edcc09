"""A real Apache Kafka node on loopback. ``python -m tests.kafka.broker`` runs one until Ctrl-C."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from msgspec import json

POM = Path(__file__).with_name("pom.xml")
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-Xmx768m"]


def jars():
    """Kafka's jars, which Maven fetches into the user's cache the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "oddwatch"
    folder = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    if not shutil.which("java"):
        raise RuntimeError("the Kafka broker needs Java 17 or later, and java is not on the PATH")
    if not folder.exists():
        if not shutil.which("mvn"):
            raise RuntimeError("Maven fetches the Kafka broker, and mvn is not on the PATH")
        cache.mkdir(parents=True, exist_ok=True)
        partial = tempfile.mkdtemp(dir=cache)
        fetch = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
        subprocess.run(["mvn", "-q", "-B", "-f", POM, *fetch], check=True)
        os.rename(partial, folder)
    return folder


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=120, what="the condition"):
    """Polls until `condition` gives something true, and returns it. The limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return result


class Broker:
    """Use it in a ``with`` block. `listeners` maps further listeners' names to their protocols."""

    replicas = 1

    def __init__(self, listeners=None, properties=None, users=(), port=None, controller_port=None):
        protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {}), "CONTROLLER": "PLAINTEXT"}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        self.address = self.addresses["PLAINTEXT"] = f"127.0.0.1:{port or free_port()}"
        self.addresses["CONTROLLER"] = f"127.0.0.1:{controller_port or free_port()}"
        self.folder = Path(tempfile.mkdtemp(prefix="oddwatch-broker-"))
        self.process = None
        self._users = users
        self._file = self.folder / "server.properties"
        chosen = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
            "log.dirs": self.folder / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "group.coordinator.append.linger.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 4 * 2**20,
            "log.index.size.max.bytes": 2**17,
            "num.network.threads": 1,
            "num.io.threads": 2,
            **(properties or {}),
        }
        self._file.write_text("".join(f"{key}={value}\n" for key, value in chosen.items()))

    def __enter__(self):
        users = [f"--add-scram={user}" for user in self._users]
        arguments = ["format", "-t", "b2Rkd2F0Y2gtdGVzdHMxMg", "-c", self._file, *users]
        if self._java("kafka.tools.StorageTool", *arguments).wait():
            raise RuntimeError(f"Kafka could not format its storage:\n{self._log()}")
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        def started():
            if self.process.poll() is not None:
                raise RuntimeError(f"Kafka did not start:\n{self._log()[-3000:]}")
            return "Kafka Server started" in self._log()

        self.process = self._java("kafka.Kafka", self._file)
        wait_for(started, 240, "Kafka to start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def create(self, topic, partitions=1, **configs):
        with self.admin() as admin:
            shape = {"num_partitions": partitions, "replication_factor": -1, "configs": configs}
            admin.create_topics({topic: shape}, wait_for_metadata=True)

    def produce(self, topic, events, key=None, partition=None, **options):
        """Events are bytes, None or anything JSON. `key` and `partition` are functions of one."""
        producer = KafkaProducer(bootstrap_servers=self.address, linger_ms=20, **options)
        for event in events:
            value = event if event is None or isinstance(event, bytes) else json.encode(event)
            producer.send(
                topic, value, key=key and key(event), partition=partition and partition(event)
            )
        producer.close()

    def records(self, topic):
        """All that is committed to the topic."""
        consumer = KafkaConsumer(
            bootstrap_servers=self.address,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=10,
        )
        numbers = consumer.partitions_for_topic(topic) or ()
        partitions = [TopicPartition(topic, number) for number in numbers]
        found = []
        if partitions:
            consumer.assign(partitions)
            for partition, end in consumer.end_offsets(partitions).items():
                while consumer.position(partition) < end:
                    found += [each for run in consumer.poll(50).values() for each in run]
        consumer.close()
        return found

    def read(self, topic):
        return [json.decode(record.value) for record in self.records(topic)]

    def _java(self, *arguments):
        with open(self.folder / "log", "w") as log:
            command = ["java", *QUICK_START, "-cp", jars() / "*", *arguments]
            return subprocess.Popen(command, stdout=log, stderr=log)

    def _log(self):
        return (self.folder / "log").read_text()


if __name__ == "__main__":
    with Broker(port=int(sys.argv[1]) if sys.argv[1:] else 9092) as broker:
        print(f"Kafka is at {broker.address}", flush=True)
        broker.process.wait()
