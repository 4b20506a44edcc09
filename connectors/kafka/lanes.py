"""The lanes that this worker has been given."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition

from connectors.kafka import chores
from connectors.kafka.clients import in_background
from connectors.kafka.outputs import Outputs
from connectors.kafka.runner import Runner, Step
from connectors.kafka.seat import Seat
from connectors.kafka.site import Site
from connectors.kafka.transaction import Transaction
from stream.errors import suggestion

_STATUS_REPEAT_SECONDS = 5.0
_RETRY_SECONDS = 3.0


class Lanes:
    def __init__(self, site: Site, outputs: Outputs) -> None:
        self.seats: dict[TopicPartition, Seat] = {}
        self.counters: Counter[str] = Counter(checkpoints=0, lane_recoveries=0)
        self._site, self._outputs = site, outputs
        self._monitors = {lane: name for name, lane in site.topics.lanes.items()}
        self._retiring: Future[dict[TopicPartition, Step]] | None = None
        self._stepped: list[tuple[TopicPartition, Step]] = []
        self._published: dict[TopicPartition, tuple[Any, int, float]] = {}

    @property
    def has_work(self) -> bool:
        return any(seat.has_work for seat in self.seats.values())

    @property
    def is_recovering(self) -> bool:
        return any(seat.offset is None and not seat.failure for seat in self.seats.values())

    @property
    def is_due_a_retry(self) -> bool:
        failures = (seat.failure for seat in self.seats.values() if seat.failure)
        return any(time.monotonic() > since + _RETRY_SECONDS for _, since in failures)

    def assign(
        self, lanes: list[TopicPartition], committed: Mapping[TopicPartition, OffsetAndMetadata]
    ) -> None:
        """Keeps a lane's state only if what is committed is what this worker last made of it."""
        seats = {}
        for lane in (each for each in lanes if each.topic in self._monitors):
            seat, found = self.seats.get(lane), committed.get(lane)
            if not (seat and seat.rewind(found.metadata if found else "")):
                seat = self._seat(lane, found)
            seats[lane] = seat
        for lane, seat in self.seats.items():
            seat.runner.is_dismissed = seats.get(lane) is not seat
        self.seats, self._stepped, self._retiring = seats, [], None
        if leftovers := [lane for lane in lanes if lane not in seats]:
            self._retiring = in_background(chores.retire, self._site, leftovers)

    def step(self, transaction: Transaction) -> None:
        while self._site.board.questions:
            asked = self._site.board.questions.popleft()
            for seat in self.seats.values():
                if seat.partition.topic == asked["lane"]:
                    seat.runner.questions.append(asked)
        for seat in self.seats.values():
            if step := seat.step():
                self._write(seat.partition, step, seat.token, transaction)
        if self._retiring and self._retiring.done():
            retiring, self._retiring = self._retiring, None
            for lane, step in retiring.result().items():
                self._write(lane, step, "", transaction)

    def save(self, transaction: Transaction, deadline: float) -> None:
        """Takes in the steps in progress, then a checkpoint of each lane, as time allows."""
        for is_last in (False, True):
            for seat in self.seats.values() if is_last else ():
                seat.begin_saving()
            for seat in self.seats.values():
                if step := seat.settle(deadline):
                    self._write(seat.partition, step, seat.token, transaction)

    def confirm(self, last_offsets: Mapping[TopicPartition, int]) -> None:
        """The transaction is committed."""
        for lane in self.seats.keys() & last_offsets.keys():
            self.seats[lane].confirm(last_offsets[lane])
        behind: dict[TopicPartition, int] = {}
        for lane, step in self._stepped:
            state = self._site.store(lane).partition
            if step.checkpoint:
                self.counters["checkpoints"] += 1
                behind |= {lane: step.checkpoint.position[0], state: step.checkpoint.offset}
            else:
                behind |= {lane: step.position[0], state: last_offsets[state]}
                self._site.board.publish(_status_key(lane), None)
        self._stepped = []
        if behind:
            in_background(chores.trim, self._site, behind)

    def publish(self, seen_fields: Callable[[], set[str]]) -> None:
        """Each lane's status, when it has changed or grown old."""
        now = time.monotonic()
        for lane, seat in self.seats.items():
            status, (last, lag, at) = seat.runner.status, self._published.get(lane, (None, 0, 0))
            is_changed = status is not last and (status, seat.lag) != (last, lag)
            if status and (is_changed or now > at + _STATUS_REPEAT_SECONDS):
                self._published[lane] = status, seat.lag, now
                notes = status["notes"] + [
                    f"no event has {name!r}{suggestion(name, seen_fields() - {name})}"
                    for name in status["unseen_fields"]
                ]
                place = {"shard": lane.partition, "lag": seat.lag, "worker": self._site.worker}
                self._site.board.publish(_status_key(lane), status | place | {"notes": notes})

    def _seat(self, lane: TopicPartition, committed: OffsetAndMetadata | None) -> Seat:
        site, monitor = self._site, self._monitors[lane.topic]
        self.counters["lane_recoveries"] += 1
        runner = Runner(site.config, site.source, monitor, lane, site.store(lane), site.board)
        return Seat(monitor, lane, runner, committed, site.board.wake.set)

    def _write(self, lane: TopicPartition, step: Step, token: str, into: Transaction) -> None:
        self._outputs.write(step.output, into)
        if step.head is not None:
            for record in self._site.store(lane).head_records(step.head):
                into.add(record, urgent=True)
        into.consume(lane, step.position[0], token)
        if step.checkpoint or step.head == b"":
            self._stepped.append((lane, step))


def _status_key(lane: TopicPartition) -> str:
    return f"lane/{lane.topic}/{lane.partition:04}"
