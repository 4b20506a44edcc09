"""Runs workers through seeded faults, then holds their alerts against an uninterrupted run."""

import faulthandler
import json
import multiprocessing
import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from kafka import KafkaProducer, TopicPartition
from kafka.errors import KafkaError

from connectors.cli.lifetime import log_to_terminal, stop_on_signal
from connectors.kafka import chores
from connectors.kafka.parcel import Parcel
from connectors.kafka.reader import Reader
from connectors.kafka.seat import position_of
from connectors.kafka.service import KafkaService
from connectors.kafka.site import Site
from connectors.kafka.track import Track
from stream.commands import AddSilence, SetThreshold
from stream.units import SECOND
from tests.kafka.broker import wait_for
from tests.kafka.traffic import MONITORS, PER_SECOND, START, configure, payments, watch

WEIGHTS = {
    "kill": 30,
    "freeze": 15,
    "freeze_in_rebalance": 15,
    "hiccup": 10,
    "leave": 14,
    "join": 14,
    "kill_broker": 2,
}
SESSION_SECONDS = 2
EVENTS_PER_SECOND = 400
_PARTITIONS = 4
_COMPARED = ("id", "monitor", "status", "time", "entity", "count", "reason", "origin")

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.kafka.preloaded", "tests.kafka.faults"])


def work(config, witnessed=None):
    """A worker process. It deletes no lane record that the witness has yet to see."""
    if witnessed:
        trim = chores.trim

        def trim_behind_witness(site, offsets):
            seen = {TopicPartition(*it[:2]): it[2] for it in json.loads(witnessed.read_text())}
            trim(site, {each: min(at, seen.get(each, at)) for each, at in offsets.items()})

        chores.trim = trim_behind_witness
    faulthandler.enable()
    log_to_terminal()
    stop = stop_on_signal()
    # A start that meets a dead broker, or is frozen past its timeout, is refused; so try again.
    with _despite_outage(lambda: KafkaService(config)) as service:
        service.run(stop)


def start_worker(config, witnessed=None):
    worker = FORKS.Process(target=work, args=(config, witnessed), daemon=True)
    worker.start()
    return worker


@dataclass(frozen=True)
class Verdict:
    faults: dict
    events: int
    alerts: dict
    """By monitor."""
    lost: list
    repeated: int
    invented: list
    left_open: int
    events_not_once: dict
    """How many events reached each wrong number of lanes."""
    late: int
    crashed: int

    @property
    def is_clean(self):
        wrong = self.lost, self.repeated, self.invented, self.left_open, self.events_not_once
        return not (any(wrong) or self.late or self.crashed)


class Ordeal:
    def __init__(self, broker, name, seed):
        client = {"session_timeout_ms": SESSION_SECONDS * 1000, "heartbeat_interval_ms": 200}
        self._source = {"client": client, "replay_limit": "100ms"}
        monitors = (
            MONITORS
            | watch("embedding", resolve_after="5s")
            | watch("event", resolve_after="5s", shards=2)
        )
        broker.create(name, _PARTITIONS)
        self._broker, self._name, self._random = broker, name, random.Random(seed)
        self._config = configure(broker, name, monitors, self._source)
        self._site = Site(self._config, None)
        self._reader = Reader(self._site.source)
        self._records = {
            (monitor, TopicPartition(lane, shard)): []
            for monitor, lane in self._site.topics.lanes.items()
            for shard in range(self._config.monitors[monitor].shards)
        }
        self._witnessed = broker.folder / f"{name}.json"
        self._workers, self._gone, self._thaws, self._commands = [], [], [], []
        self._produced, self._enough = 0, threading.Event()

    def run(self, faults):
        """`faults` are names from WEIGHTS."""
        producer = threading.Thread(target=self._produce, daemon=True)
        try:
            self._witness()
            self._join(), self._join()
            self._await_progress()
            producer.start()
            for number, fault in enumerate(faults):
                time.sleep(self._random.uniform(0, 0.7))
                codes = {worker.exitcode for worker in self._workers} - {None}
                assert not codes, f"workers ended unasked, with {codes}, before fault {number}"
                if number % 10 == 0:
                    self._command()
                getattr(self, f"_{fault}")()
                if len(self._workers) < 2:
                    self._join()
                if fault == "kill_broker" or self._random.random() < 0.7:
                    self._await_progress()
            wait_for(lambda: self._produced > 8000, what="enough events")
            self._enough.set()
            producer.join()
            return self._judge(faults)
        finally:
            self._enough.set()
            for worker in self._workers + self._gone:
                worker.kill()
            self._reader.close()
            self._site.close()

    def _produce(self):
        producer = KafkaProducer(bootstrap_servers=self._broker.address, linger_ms=10)
        while not self._enough.wait(0.05):
            for event in payments(self._produced, EVENTS_PER_SECOND // 20):
                producer.send(self._name, json.dumps(event).encode(), event["payer"].encode())
                self._produced += 1
        producer.close()

    def _command(self):
        """Both are about events still to come, so it does not matter where a lane obeys them."""
        fan = self._produced // 2000 + 3
        start = (START + fan * 2000 // PER_SECOND) * SECOND
        for command in (
            SetThreshold(monitor="event", entity=f"fan{fan}", value="1"),
            AddSilence(monitor="embedding", id=f"s{fan}", start=start, until=start + 50 * SECOND),
        ):
            self._site.board.enter(command=command.model_dump(mode="json"))
            self._commands.append(command)

    def _join(self):
        self._workers.append(start_worker(self._config, self._witnessed))
        if len(self._workers) > 3:
            self._leave()

    def _victim(self):
        self._gone.append(self._workers.pop(self._random.randrange(len(self._workers))))
        return self._gone[-1]

    def _kill(self):
        self._victim().kill()

    def _leave(self):
        self._victim().terminate()

    def _freeze(self, seconds=None):
        worker = self._random.choice(self._workers)
        os.kill(worker.pid, signal.SIGSTOP)

        def thaw():
            if worker.is_alive():
                os.kill(worker.pid, signal.SIGCONT)

        self._thaws.append(threading.Timer(seconds or self._random.uniform(2.2, 5), thaw))
        self._thaws[-1].start()

    def _hiccup(self):
        self._freeze(self._random.uniform(0.5, 2.2))

    def _freeze_in_rebalance(self):
        self._join()
        deadline = time.monotonic() + 5
        with self._broker.admin() as admin, suppress(KafkaError):
            while time.monotonic() < deadline:
                if admin.describe_groups([self._name])[self._name]["group_state"] != "Stable":
                    break
                time.sleep(0.01)
        self._freeze()

    def _kill_broker(self):
        self._broker.kill()
        if self._broker.replicas > 1:
            began = time.monotonic()
            self._await_progress()
            print(f"every lane moved {time.monotonic() - began:.0f} s after a broker was killed")
        self._broker.start()

    def _committed(self):
        with self._broker.admin() as admin:  # An old client never finds a moved coordinator.
            return admin.list_group_offsets(self._name)[self._name]

    def _await_progress(self):
        def offsets():
            committed = _despite_outage(self._committed)
            return [committed[lane].offset if lane in committed else 0 for _, lane in self._records]

        before = offsets()
        wait_for(lambda: all(map(int.__gt__, offsets(), before)), what="every lane to move")
        _despite_outage(self._witness)

    def _witness(self):
        for (_, lane), records in self._records.items():
            for messages in self._reader.read(lane, records[-1][0] + 1 if records else 0):
                records += zip(messages.offsets.tolist(), messages.values(), strict=True)
        seen = [[*lane, each[-1][0] if each else 0] for (_, lane), each in self._records.items()]
        self._witnessed.with_suffix(".new").write_text(json.dumps(seen))
        self._witnessed.with_suffix(".new").replace(self._witnessed)

    def _await_commits(self, partitions):
        """A status is no proof: it may tell of a step that is never committed."""
        ends = self._reader.end_offsets(partitions)

        def is_done():
            committed = _despite_outage(self._committed)
            return all(it in committed and committed[it].offset >= ends[it] for it in partitions)

        wait_for(is_done, what="all to be committed")

    def _judge(self, faults):
        for thaw in self._thaws:
            thaw.join()
        self._await_commits([TopicPartition(self._name, each) for each in range(_PARTITIONS)])
        self._await_commits([lane for _, lane in self._records])
        crashed = sum(not worker.is_alive() for worker in self._workers)
        while self._workers:
            self._leave()
        for worker in self._gone:
            worker.join(60)
        crashed += sum(worker.exitcode is None or worker.exitcode > 0 for worker in self._gone)
        self._witness()
        expected, origins, late = self._uninterrupted(self._committed())
        topic = f"{self._name}-alerts"
        sent = Counter(map(_essence, self._broker.read(topic)))
        final = self._retire_all(topic)
        statuses = Counter((alert["incident"], alert["status"]) for alert in final)
        reached = Counter(count for count in origins.values() if count != len(MONITORS))
        reached[0] = self._produced - len(origins)
        return Verdict(
            dict(Counter(faults)),
            self._produced,
            dict(Counter(json.loads(alert)[1] for alert in sent)),
            lost=sorted(expected - sent.keys()),
            repeated=len(final) - len({alert["id"] for alert in final}),
            invented=sorted(sent.keys() - expected),
            left_open=sum(statuses[incident, "resolved"] != 1 for incident, _ in statuses),
            events_not_once={lanes: events for lanes, events in reached.items() if events},
            late=late,
            crashed=crashed,
        )

    def _uninterrupted(self, committed):
        alerts, origins, late = [], Counter(), 0
        for (monitor, lane), records in self._records.items():
            track = Track(self._config, monitor, self._site.source.idle_after)
            for command in (each for each in self._commands if each.monitor == monitor):
                track.apply(0, command)
            end, _ = position_of(committed[lane])
            for parcel in (Parcel.decode(stored) for offset, stored in records if offset < end):
                alerts += track.feed(parcel, 0, len(parcel)).alerts
                origins.update(str(parcel.events.origin(row)) for row in range(len(parcel)))
            late += track.lane.status()["counters"]["late_events"]
        return set(map(_essence, alerts)), origins, late

    def _retire_all(self, topic):
        """Incidents that are rightly still open must resolve when their monitors are removed."""
        other = {"other": MONITORS["event"]}
        self._workers.append(start_worker(configure(self._broker, self._name, other, self._source)))
        wait_for(lambda: len(self._site.board.published("lane/")) == 1, what="lanes to retire")
        return self._broker.read(topic)


def _essence(alert):
    return json.dumps([alert.get(key) for key in _COMPARED])


def _despite_outage(call):
    def attempt():
        try:
            return [call()]
        except Exception:
            return None

    return wait_for(attempt, what="the broker to answer")[0]
