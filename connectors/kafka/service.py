"""One worker of a Kafka deployment, and the whole deployment as it sees it."""

import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

from kafka.errors import AuthorizationError, KafkaError

from connectors.config import Config
from connectors.deployment import Health
from connectors.kafka.alert_log import TopicAlertLog
from connectors.kafka.seat import Seat
from connectors.kafka.site import Site
from connectors.kafka.supervisor import children
from connectors.kafka.worker import STALE_SECONDS, Worker
from connectors.tuning import tune_process
from stream.commands import Command
from stream.controls import Controls
from stream.errors import InputError, suggestion
from stream.lane import Lane
from stream.output import Alert
from stream.settings import MonitorSettings

STALLED_SECONDS = 30.0
_ANSWER_SECONDS = 3.0
_SUMMED = ("source_lag", "checkpoint_bytes", "source_partitions", "lanes")


class KafkaService:
    """A `Deployment`. Building it connects, and raises `InputError` if it cannot work.

    `only` names the monitors that it may run. With `workers` above 1, `run` supervises that many
    in all, and they are one `family`: `health` covers them, and their lanes count as local.
    """

    def __init__(
        self, config: Config, only: list[str] | None = None, workers: int = 1, family: str = ""
    ) -> None:
        self.monitors: Mapping[str, MonitorSettings] = config.monitors
        self._only, self._workers = only, workers
        try:
            self._site = site = Site(config, only)
            self._family = family or site.worker
            self._worker = Worker(site, self._family, lambda: asdict(self._own_health()))
        except AuthorizationError as error:
            raise InputError(f"Kafka refused: {error!r}; see the ACLs in docs/kafka.md") from None
        except KafkaError as error:
            raise InputError(
                f"Kafka did not answer while oddwatch was starting: {error!r}"
            ) from None
        self.alert_log = TopicAlertLog(site)
        for name in site.monitors:
            # Finds faults now, and loads what a lane needs before one is taken over.
            Lane(name, config.monitors[name])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, stop: threading.Event) -> None:
        self._worker.progressed = time.monotonic()
        tune_process()
        with children(self._site.config, self._only, self._workers - 1, self._family, stop):
            self._worker.run(stop)

    def close(self) -> None:
        """After the sinks have stopped, so that other workers take those over at once."""
        self.alert_log.close()
        self._site.close()

    def health(self) -> Health:
        own = self._own_health()
        others = [
            status
            for worker, status in self._workers_alive().items()
            if status["family"] == self._family and worker != self._site.worker
        ]
        counters, gauges = Counter(own.counters), dict(own.gauges)
        for other in others:
            counters.update(other["counters"])
            for name, value in other["gauges"].items():
                mine = gauges.get(name, 0)
                gauges[name] = mine + value if name in _SUMMED else max(mine, value)
        problems = [own.problem, *(other["problem"] for other in others)]
        if len(others) < self._workers - 1:
            problems.append(f"{len(others) + 1} of {self._workers} workers are running")
        problem = next(filter(None, problems), "")
        gauges["workers"] = len(self._workers_alive())
        return Health(own.alive, own.ready and not problem, problem, dict(counters), gauges)

    def statuses(self) -> list[dict[str, Any]]:
        workers = self._workers_alive()
        unread = sum(worker["gauges"]["source_lag"] for worker in workers.values())
        family = {name for name, worker in workers.items() if worker["family"] == self._family}
        return [
            {
                **status,
                "lag": status["lag"] + round(unread / self.monitors[name].shards),
                "local": status["worker"] in {*family, self._site.worker},
            }
            for name, lane in self._site.topics.lanes.items()
            for status in self._site.board.published(f"lane/{lane}/").values()
        ]

    def controls(self, monitor: str) -> Controls:
        return self._site.board.controls[self._known(monitor)]

    def submit(self, command: Command) -> None:
        self._known(command.monitor)
        try:
            self._site.board.enter(command=command.model_dump(mode="json"))
        except KafkaError as error:
            raise TimeoutError(f"Kafka has not confirmed the command: {error!r}") from None

    def ask(self, monitor: str, question: dict[str, Any]) -> list[dict[str, Any]]:
        lane, shards = self._site.topics.lanes[self._known(monitor)], self.monitors[monitor].shards
        replies = self._site.board.ask(lane, question, shards, _ANSWER_SECONDS)
        for reply in replies:
            if "error" in reply:
                raise InputError(reply["error"])
        return [reply["answer"] for reply in replies]

    def recent_alerts(self) -> list[Alert]:
        return list(self._site.board.alerts)

    def _known(self, monitor: str) -> str:
        if monitor not in self.monitors:
            hint = suggestion(monitor, self.monitors)
            raise InputError(f"there is no monitor named {monitor!r}{hint}")
        return monitor

    def _workers_alive(self) -> dict[str, dict[str, Any]]:
        workers, oldest = self._site.board.published("worker/"), time.time() - STALE_SECONDS
        return {name: status for name, status in workers.items() if status["updated"] > oldest}

    def _own_health(self) -> Health:
        worker = self._worker
        seats, sources = list(worker.lanes.seats.values()), list(worker.intake.partitions.values())
        stalled = time.monotonic() - worker.progressed
        problem = self._problem(seats, stalled)
        saved = [checkpoint for seat in seats if (checkpoint := seat.runner.checkpoint)]
        oldest = min((checkpoint.written for checkpoint in saved), default=time.time())
        gauges = {
            "source_lag": sum(max((each.end or 0) - each.offset, 0) for each in sources),
            "latency_seconds": worker.latency,
            "checkpoint_age_seconds": round(time.time() - oldest),
            "checkpoint_bytes": sum(checkpoint.size for checkpoint in saved),
            "source_partitions": len(sources),
            "lanes": len(seats),
        }
        counters = {**worker.counters, **worker.intake.counters, **worker.lanes.counters}
        return Health(stalled <= STALLED_SECONDS, not problem, problem, dict(counters), gauges)

    def _problem(self, seats: list[Seat], stalled: float) -> str:
        worker = self._worker
        gone = {topic.name for topic in self._site.source.topics} - worker.sources.keys()
        problems = [
            worker.problem,
            worker.intake.problem,
            *(seat.failure[0] for seat in seats if seat.failure),
            "" if worker.is_working else "joining the consumer group",
            *(f"restoring {seat.monitor}" for seat in seats if seat.offset is None),
            *(f"the topic {name!r} is gone" for name in sorted(gone)),
            "" if worker.sources else "no topic matches the pattern",
        ]
        problem = next(filter(None, problems), "")
        if stalled > STALLED_SECONDS:
            return f"nothing has been read for {stalled:.0f} s; {problem or 'Kafka is silent'}"
        return problem
