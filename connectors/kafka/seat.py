"""A lane partition in this worker's loop: what to fetch for it, and what to commit of it."""

import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError

from connectors.kafka.clients import in_background, log
from connectors.kafka.parcel import Parcel
from connectors.kafka.reader import Arrival
from connectors.kafka.runner import Entry, Runner, Step
from connectors.kafka.store import Position
from stream.errors import InputError, OutageError

_MOST_WAITING = 4
"""Records. With more in its inbox, nothing is fetched for a lane."""


def position_of(committed: OffsetAndMetadata | None) -> Position:
    if committed is None:
        return 0, 0
    row = committed.metadata.partition(" ")[0]
    return committed.offset, int(row) if row.isdigit() else 0


class Seat:
    """Recovery, and every step of a slow lane, run off the loop.

    `token` is committed with each step. If the group's committed token is another, then a step
    was lost or another worker has had the lane, and this state is void.
    """

    def __init__(
        self,
        monitor: str,
        partition: TopicPartition,
        runner: Runner,
        committed: OffsetAndMetadata | None,
        wake: Callable[[], None],
    ) -> None:
        self.monitor, self.partition, self.runner = monitor, partition, runner
        self.token = committed.metadata if committed else ""
        self.offset: int | None = None
        """The next to fetch; None until the lane has recovered."""
        self.end = 0
        self._wake = wake
        self._is_at_end = False
        self._is_writing = False
        self.failure: tuple[str, float] | None = None
        """Why the lane has stopped, and since when."""
        self._job: Future[Step] | None = None
        self._begin(lambda: runner.recover(position_of(committed)))

    @property
    def is_running(self) -> bool:
        return self.offset is not None and not self.failure

    @property
    def is_quick(self) -> bool:
        """Whether it has recovered and works on the loop."""
        return self.is_running and not self.runner.track.lane.monitor.slow

    @property
    def is_behind(self) -> bool:
        return bool(self.runner.inbox) or not self._is_at_end

    @property
    def is_direct(self) -> bool:
        """Whether it can take this worker's next record without waiting for Kafka to return it."""
        return self.is_quick and self._is_at_end

    @property
    def has_room(self) -> bool:
        return self.is_running and len(self.runner.inbox) <= _MOST_WAITING

    @property
    def has_work(self) -> bool:
        return self._job.done() if self._job else self.is_running and self.runner.has_work

    @property
    def lag(self) -> int:
        """An estimate, in events."""
        unfetched = max(self.end - (self.offset or self.end) - 1, 0)
        return round((len(self.runner.inbox) + unfetched) * self.runner.rows_per_record)

    def receive(self, arrival: Arrival) -> None:
        while arrival.records:
            self.runner.receive(arrival.records.take())
        assert arrival.records is not None
        self.offset, self.end = arrival.records.offset, max(self.end, arrival.end)
        self._is_at_end = self.offset >= self.end and not self._is_writing

    def skip_to(self, first: int) -> None:
        """Kafka no longer has the offset."""
        if self.offset:
            log.error("records of %s were deleted before they were read", self.partition.topic)
        self.offset = first

    def offer(self, parcel: Parcel, stored: bytes, is_only_writer: bool) -> int | None:
        """This worker is about to write a record. Returns its offset if the lane takes it now."""
        self._is_writing = True
        self._is_at_end &= is_only_writer and self.is_quick
        if not self._is_at_end:
            return None
        assert self.offset is not None
        self.runner.inbox.append(Entry(self.offset, stored, parcel))
        self.offset += 1
        return self.offset - 1

    def confirm(self, last_offset: int) -> None:
        """This worker's records are committed. The transaction's marker follows the last."""
        self.end, self._is_writing = max(self.end, last_offset + 2), False
        if self._is_at_end:
            self.offset = self.end

    def rewind(self, committed_token: str) -> bool:
        """After a rebalance or a failed transaction. Returns whether the lane is still usable."""
        was_speculating = self._is_writing and self._is_at_end
        self._is_at_end = self._is_writing = False
        return self.token == committed_token and not (was_speculating or self.failure)

    def step(self) -> Step | None:
        """The next finished step, if there is one. A lane that fails holds up no other."""
        step = None
        try:
            step = self._next_step() if self.has_work else None
        except (KafkaError, OutageError) as error:
            self._fail(error, is_expected=True)
        except InputError:
            raise
        except Exception as error:
            self._fail(error, is_expected=False)
        if step:
            self.token = f"{step.position[1]} {uuid.uuid4().hex[:12]}"
        return step

    def begin_saving(self) -> None:
        """So that the lane's next owner has nothing to replay. `step` gives the result."""
        if self._job is None and self.is_running:
            self.runner.inbox.clear()
            self._begin(self.runner.save)

    def settle(self, deadline: float) -> Step | None:
        """Waits for the step in progress."""
        if self._job and wait([self._job], max(deadline - time.monotonic(), 0)).done:
            return self.step()
        return None

    def _fail(self, error: Exception, is_expected: bool) -> None:
        self.failure = f"monitor {self.monitor!r} stopped: {error!r:.300}", time.monotonic()
        log.warning(self.failure[0], exc_info=not is_expected)

    def _next_step(self) -> Step | None:
        if self._job:
            job, self._job = self._job, None
            step = job.result()
            if self.offset is None:
                self.offset = step.position[0]
            return step
        if self.is_quick:
            return self.runner.step()
        self._begin(self.runner.step)
        return None

    def _begin(self, work: Callable[[], Step]) -> None:
        self._job = in_background(work)
        self._job.add_done_callback(lambda _: self._wake())
