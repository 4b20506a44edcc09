"""A worker's loop: fetch, deal out, score, commit. After any error it starts from what is
committed."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from kafka import TopicPartition, errors

from connectors.kafka import chores
from connectors.kafka.assignment import Offer
from connectors.kafka.clients import PATIENCE, discard, in_background, log
from connectors.kafka.intake import Intake
from connectors.kafka.lanes import Lanes
from connectors.kafka.member import Member, StuckError
from connectors.kafka.outputs import Outputs
from connectors.kafka.parcel import Parcel
from connectors.kafka.reader import Reader
from connectors.kafka.site import Site
from connectors.kafka.source import SourcePartition
from connectors.kafka.transaction import Record, Transaction, Writer
from stream.errors import InputError
from stream.output import Output
from stream.units import NEVER

STALE_SECONDS = 15.0
"""A worker that has published nothing for this long is taken to be gone."""
_BEAT_SECONDS = 1.0
_SURVEY_SECONDS = 3.0
_LONG_POLL, _SHORT_POLL = 0.5, 0.02
_SHORTEST_TURN = 0.004
_LONGEST_HOLD = 1.0
"""Seconds for which intake waits for this worker's lanes to catch up."""
_SAVING_SECONDS = 1.0
_PROOF_SECONDS = 2.0
_REFUSALS = (
    errors.AuthorizationError,
    errors.InconsistentGroupProtocolError,
    errors.InvalidSessionTimeoutError,
)


class Worker:
    """Other threads may read `progressed`, `problem`, `is_working` and the counters."""

    def __init__(self, site: Site, family: str, report: Callable[[], dict[str, Any]]) -> None:
        self._outputs = Outputs(site.config, site.topics, site.monitors)
        self.intake = Intake(site.config, site.source, site.topics, self._send)
        self.lanes = Lanes(site, self._outputs)
        self.counters: Counter[str] = Counter(transactions=0, kafka_errors=0, rebalances=0)
        self.progressed = time.monotonic()
        self.problem = ""
        self.is_working = False
        self.latency = 0.0
        self._site, self._family, self._report = site, family, report
        self._reader = Reader(site.source, site.board.wake)
        self._offer = site.offer()
        self._member: Member | None = None
        self._writer: Writer | None = None
        self._transaction = Transaction()
        self._survey: Future[Offer] | None = None
        self._failures, self._unproven_until = 0, 0.0
        self._committed: dict[TopicPartition, int] = {}
        self._reads_all = self._has_rejoined = False
        self._others_lowest = NEVER
        self._next_beat = self._next_survey = self._next_fetch = self._last_intake = 0.0

    @property
    def sources(self) -> dict[str, int]:
        """The source topics that exist, and their numbers of partitions."""
        return self._offer.sources

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                try:
                    if self._is_ready():
                        self._turn()
                    else:
                        self._take_share()
                except InputError:
                    raise
                except Exception as error:
                    self._forget(error)
                    stop.wait(min(0.05 * 2**self._failures, 5.0))
        finally:
            self._leave()

    def _is_ready(self) -> bool:
        is_settled = self._member and self._member.is_settled()
        if self.is_working and (not is_settled or self.lanes.is_due_a_retry):
            self._commit()  # The group waits for this member, so its identity still holds.
            self.is_working = False
        return self.is_working

    def _take_share(self) -> None:
        site = self._site
        batch_size = min(2**16, *site.topics.limits.values())
        self._writer = self._writer or Writer(
            site.source, site.writer_name(site.worker), batch_size
        )
        member = self._member = self._member or Member(site.source, site.config.name, self._offer)
        if not member.is_settled():
            if not member.join(seconds=0.5):
                return
            self.counters["rebalances"] += 1
            self._has_rejoined = True
            if site.worker == min(member.share.workers):
                in_background(chores.fence_the_lost, site, member.share.workers)
        if (committed := member.stable_offsets(seconds=1.0)) is None:
            return
        partitions = [TopicPartition(*each) for each in member.share.partitions]
        sources = [each for each in partitions if each.topic in member.share.sources]
        self.lanes.assign([each for each in partitions if each not in sources], committed)
        self.intake.assign(
            [SourcePartition(site.start_of(each), committed.get(each)) for each in sources],
            member.share.sources,
        )
        self._reads_all = len(sources) == sum(member.share.sources.values())
        # Others must know this worker's name before it has a transaction to leave open.
        self._announce().get(PATIENCE)
        log.debug("reading %d source partitions and %d lanes", len(sources), len(self.lanes.seats))
        self._beat(is_first=True)
        self._commit()
        self.is_working, self._unproven_until = True, time.monotonic() + _PROOF_SECONDS

    def _turn(self) -> None:
        self._await_news()
        if self._may_take():
            self._consume(self.intake.take())
            self._last_intake = time.monotonic()
            if any(each.is_behind for each in self.intake.partitions.values()):
                self._request()  # The next fetch travels while the lanes score.
        if time.monotonic() > self._next_beat:
            self._beat()
            self._look_around()
        if self.lanes.is_recovering:
            self._unproven_until = time.monotonic() + _PROOF_SECONDS
        self.lanes.step(self._transaction)
        if self._transaction.due_in() <= 0:
            self._commit()
        self.lanes.publish(self.intake.formats.seen_fields)

    def _await_news(self) -> None:
        # Turns cost a fixed time, so a trickle of events is taken a few at once.
        time.sleep(max(self._next_fetch - time.monotonic(), 0))
        self._next_fetch = time.monotonic() + _SHORTEST_TURN
        is_asking = self._request()
        if not (self.lanes.has_work or (self.intake.has_work and self._may_take())):
            pause = min(self._transaction.due_in(), self._next_beat - time.monotonic(), 0.25)
            self._reader.wait(max(pause, 0))
        arrivals = self._reader.arrivals()
        for arrival in arrivals:
            partition = arrival.partition
            taker = self.intake.partitions.get(partition) or self.lanes.seats.get(partition)
            if taker is None or taker.offset != arrival.offset:
                continue
            if isinstance(taker, SourcePartition) and taker.has_messages:
                continue
            if arrival.records is not None:
                taker.receive(arrival)
            elif isinstance(taker, SourcePartition):
                end = self._reader.end_offsets([partition])[partition]
                self.intake.skip_to(taker, self._reader.first_offset(partition), end)
                self._consume([taker])
            else:
                taker.skip_to(self._reader.first_offset(partition))
        if (arrivals or not is_asking) and not self._failures:
            self.progressed = time.monotonic()

    def _request(self) -> bool:
        """Waits long at the broker only if that keeps no other partition from its next fetch."""
        seats = [it for it in self.lanes.seats.values() if not (self._reads_all and it.is_direct)]
        random.shuffle(seats)  # A fetch may fill up before it reaches the last.
        wanted = {seat.partition: seat.offset or 0 for seat in seats if seat.has_room}
        wanted |= self.intake.wanted(self._others_lowest)
        is_all = len(wanted) == len(seats) + len(self.intake.partitions)
        is_all &= not any(seat.is_quick and seat.is_behind for seat in seats)
        behind = [key for key, each in self.intake.partitions.items() if each.is_behind]
        self._reader.request(wanted, _LONG_POLL if is_all else _SHORT_POLL, behind)
        return bool(wanted)

    def _may_take(self) -> bool:
        """Intake does not run away from the lanes that share its loop."""
        quick = [seat for seat in self.lanes.seats.values() if seat.is_quick]
        if any(seat.is_behind if self._reads_all else seat.runner.inbox for seat in quick):
            return time.monotonic() > self._last_intake + _LONGEST_HOLD
        return True

    def _send(self, lane: TopicPartition, parcel: Parcel, stored: bytes) -> None:
        seat = self.lanes.seats.get(lane)
        offset = seat.offer(parcel, stored, self._reads_all) if seat else None
        record = Record(lane.topic, stored, partition=lane.partition, expected_offset=offset)
        is_awaited = offset is None and (seat is None or seat.is_quick)
        self._transaction.add(record, urgent=is_awaited)

    def _consume(self, partitions: list[SourcePartition]) -> None:
        output, self.intake.output = self.intake.output, Output()
        self._outputs.write(output, self._transaction)
        for each in partitions:
            self._transaction.consume(each.partition, each.offset, "")  # Noted on commit.

    def _beat(self, is_first: bool = False) -> None:
        self._next_beat = time.monotonic() + _BEAT_SECONDS
        self.intake.beat(is_first)
        self._consume(list(self.intake.partitions.values()))

    def _commit(self) -> None:
        transaction, self._transaction = self._transaction, Transaction()
        if transaction.offsets:
            assert self._writer and self._member and self._member.identity
            lanes = list(self._site.topics.lanes.values())
            for partition in transaction.offsets.keys() & self.intake.partitions.keys():
                source = self.intake.partitions[partition]
                transaction.consume(partition, source.offset, source.note(lanes))
            self.lanes.confirm(self._writer.commit(transaction, self._member.identity))
            self.counters["transactions"] += 1
            self._committed = {key: each.offset for key, each in self.intake.partitions.items()}
            if self.intake.last_timestamp is not None:
                self.latency = max(time.time() - self.intake.last_timestamp, 0)
                self.intake.last_timestamp = None

    def _look_around(self) -> None:
        """Publishes this worker's status, and notes new partitions and the others' progress."""
        self._announce()
        self._site.bookmark(self._committed)
        # An error that comes back with the same events must not pass for health.
        if self._failures and time.monotonic() > self._unproven_until:
            log.info("working again")
            self._failures, self.problem = 0, ""
        others = self._site.board.published("worker/")
        others.pop(self._site.worker, None)
        recent = (it for it in others.values() if it["updated"] > time.time() - STALE_SECONDS)
        self._others_lowest = min((each["lowest_front"] for each in recent), default=NEVER)
        if self._survey and self._survey.done():
            if not self._survey.exception() and self._member:
                self._offer = self._survey.result()
                self._member.propose(self._offer)
            self._survey = None
        if not self._survey and time.monotonic() > self._next_survey:
            self._next_survey = time.monotonic() + _SURVEY_SECONDS
            # A worker that has come or gone may have left lanes behind.
            known = None if self._has_rejoined else self._offer.leftovers
            self._survey, self._has_rejoined = in_background(self._site.offer, known), False

    def _announce(self) -> Any:
        status = {
            "family": self._family,
            "lowest_front": self.intake.lowest_front,
            **self._report(),
        }
        return self._site.board.publish(f"worker/{self._site.worker}", status)

    def _forget(self, error: Exception) -> None:
        if isinstance(error, _REFUSALS) and not self.counters["transactions"]:
            raise InputError(self._site.explained(error)) from None
        self.problem = f"starting again from what is committed, after {error!r:.300}"
        log.warning(self.problem, exc_info=not isinstance(error, errors.KafkaError))
        self.counters["kafka_errors"] += 1
        self._failures = min(self._failures + 1, 10)
        self._transaction, self.is_working = Transaction(), False
        if self._writer:
            discard(self._writer)
            self._writer = None
        if self._member and isinstance(error, (*_REFUSALS, StuckError)):
            member, self._member = self._member, None
            with suppress(errors.KafkaError):
                member.close(timeout_ms=1000)

    def _leave(self) -> None:
        """Hands over at once: the others need neither wait for a timeout nor replay."""
        try:
            if self.is_working:
                self.lanes.save(self._transaction, time.monotonic() + _SAVING_SECONDS)
                self._commit()
                self._site.bookmark(self._committed)
                self._site.board.publish(f"worker/{self._site.worker}", None)
        except Exception as error:
            log.warning("the last events will be read again, after %r", error)
        self.is_working = False
        self.lanes.assign([], {})
        with suppress(errors.KafkaError):
            if self._member:
                self._member.close(timeout_ms=1000)
        if self._writer:
            discard(self._writer)
        self._reader.close()
        self._outputs.close()
