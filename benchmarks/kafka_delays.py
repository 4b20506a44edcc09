"""How long alerts take: in normal running, after a kill or SIGTERM, and with a large state.

It also measures an idle worker. Run it on a quiet machine.
"""

import itertools
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from msgspec import json

from benchmarks.harness import parser, print_table
from benchmarks.kafka_load import FIELDS, MONITOR, Service, cpu_seconds_of, messages, write_config
from connectors.config import Config
from connectors.config_file import load_config
from connectors.kafka.service import KafkaService
from connectors.kafka.site import Site
from connectors.kafka.track import Track
from stream import snapshot
from stream.batch import Batch
from tests.kafka.broker import Broker, wait_for

_PER_SECOND = 1000
_ODD_EVERY = 97
_ALERTING = {**MONITOR, "include": "sent", "threshold": 8, "resolve_after": "20ms"}


class Traffic:
    """A thousand events a second, ten of them odd; and when each one's alert became readable."""

    def __init__(self, broker: Broker, name: str) -> None:
        self.alerts: list[tuple[float, float]] = []
        """When the event was produced, and when its alert was read."""
        self._broker, self._name, self._done = broker, name, threading.Event()
        self._threads = [threading.Thread(target=each) for each in (self._produce, self._consume)]

    def __enter__(self) -> "Traffic":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()

    def await_alert(self, after: float) -> float:
        """When the first alert on an event produced after this moment was read."""
        return wait_for(lambda: [read for sent, read in self.alerts if sent > after], 300)[0]

    def _produce(self) -> None:
        normal, began = messages(50_000), time.time()
        with KafkaProducer(
            bootstrap_servers=self._broker.address, metrics_enabled=False, linger_ms=2
        ) as producer:
            for number in itertools.count():
                if self._done.wait(max(began + number / _PER_SECOND - time.time(), 0)):
                    return
                value = normal[number % len(normal)]
                if number > 2000 and number % _ODD_EVERY == 0:
                    odd = {FIELDS[number % len(FIELDS)]: 1e6, "sent": time.time()}
                    value = json.encode(json.decode(value) | odd)
                producer.send(self._name, value, partition=number // 16 % 2)

    def _consume(self) -> None:
        with KafkaConsumer(
            f"{self._name}-alerts",
            bootstrap_servers=self._broker.address,
            isolation_level="read_committed",
            fetch_max_wait_ms=100,
        ) as consumer:
            while not self._done.is_set():
                for record in itertools.chain(*consumer.poll(100).values()):
                    alert = json.decode(record.value)
                    if alert["status"] == "firing" and alert["include"]["sent"]:
                        self.alerts.append((alert["include"]["sent"], time.time()))


def latency(traffic: Traffic, seconds: float) -> str:
    traffic.await_alert(time.time())
    began = time.time() + 5
    time.sleep(5 + seconds)
    delays = [1000 * (read - sent) for sent, read in traffic.alerts if sent > began]
    median, high = np.percentile(delays, [50, 99])
    return f"median {median:.0f} ms, p99 {high:.0f} ms ({len(delays)} alerts)"


def handover(traffic: Traffic, services: list[Service], stop: Callable[[Service], None]) -> str:
    """Stops the worker that has the lane, and gives the longest gap between alerts."""
    owner = next(each for each in services if each.metric("lanes"))
    services.remove(owner)
    began = time.time()
    stop(owner)
    traffic.await_alert(began + 3)
    reads = [began, *(read for _, read in traffic.alerts if read > began)]
    return f"{np.diff(reads).max():.1f} s"


def flowing(broker: Broker, seconds: float) -> dict[str, str]:
    broker.create("live", 2)
    config, found = write_config(broker, "live", {"odd": _ALERTING}), {}
    with ExitStack() as stack:
        services: list[Service] = []

        def join() -> None:
            services.append(stack.enter_context(Service(config)))
            services[-1].await_ready()

        join()
        with Traffic(broker, "live") as traffic:
            found["event to alert, one worker"] = latency(traffic, seconds)
            join()
            found["event to alert, two workers"] = latency(traffic, seconds)
            found["alerts again after kill -9"] = handover(
                traffic, services, lambda it: it.process.kill()
            )
            join()
            found["alerts again after SIGTERM"] = handover(
                traffic, services, lambda it: it.process.terminate()
            )
        time.sleep(3)
        before = cpu_seconds_of([services[0].process])
        time.sleep(seconds)
        found["idle worker"] = (
            f"{(cpu_seconds_of([services[0].process]) - before) / seconds:.1%} of a core"
        )
    return found


def restoring(broker: Broker) -> dict[str, str]:
    """From the moment that a worker starts to join until its lane is ready."""
    broker.create("large")
    monitor = {"kind": "series", "value": "f0", "entity": "who", "max_entities": 10_000_000}
    config = load_config(write_config(broker, "large", {"large": monitor}))
    _plant_large_state(config)
    with KafkaService(config) as service:
        stop, began = threading.Event(), time.time()
        worker = threading.Thread(target=service.run, args=(stop,))
        worker.start()
        wait_for(lambda: service.health().ready, 300)
        seconds, size = time.time() - began, service.health().gauges["checkpoint_bytes"] / 2**20
        stop.set()
        worker.join()
    return {f"restoring {size:.0f} MiB of state": f"{seconds:.1f} s"}


def _plant_large_state(config: Config) -> None:
    """A series monitor takes new entities until its checkpoint has 200 MiB."""
    site = Site(config, None)
    track, state, first = Track(config, "large", site.source.idle_after), b"", 0
    while len(state) < 200 * 2**20:
        who = np.arange(first, first := first + 50_000)
        events = Batch.of({"who": who, "f0": np.ones(len(who))}, who / 1000)
        track.lane.process(events, int(events.time[-1]))
        state = snapshot.encode(track.state())
    store = site.store(TopicPartition(site.topics.lanes["large"], 0))
    store.save(site.board.producer, state, (0, 0))
    site.close()


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seconds", type=float, default=30, help="of each measurement")
    chosen = options.parse_args()
    with Broker() as broker:
        found = flowing(broker, chosen.seconds) | restoring(broker)
    print_table(["measure", "result"], list(found.items()))


if __name__ == "__main__":
    main()
