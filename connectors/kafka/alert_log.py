"""Lets sinks follow the journal. Each has a consumer group, so one worker at a time feeds it."""

import time
from contextlib import suppress

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, KafkaError, RebalanceInProgressError
from msgspec import json

from connectors.kafka.assignment import Offer
from connectors.kafka.member import Member, StuckError
from connectors.kafka.reader import Reader
from connectors.kafka.site import Site
from connectors.kafka.start import offsets_at
from stream.output import Alert
from stream.units import MINUTE, SECOND

_BACKLOG_OF_A_NEW_SINK = 10 * MINUTE
"""So that it misses nothing raised while it joined."""
_MOST_AT_ONCE = 500
_LONGEST_OUTAGE_MS = 86_400_000
"""While its sink is down a reader does not read, and must not lose its place for that."""


class TopicAlertLog:
    """An `AlertLog`. Each reader is used from one thread."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._followers: dict[str, _Follower] = {}

    def read(self, reader: str, timeout: float) -> list[Alert]:
        if reader not in self._followers:
            self._followers[reader] = _Follower(self._site, reader)
        try:
            return self._followers[reader].read(timeout)
        except StuckError:
            self._followers.pop(reader).close()
            raise

    def commit(self, reader: str) -> None:
        self._followers[reader].commit()

    def close(self) -> None:
        while self._followers:
            self._followers.popitem()[1].close()


class _Follower:
    def __init__(self, site: Site, name: str) -> None:
        self._journal = TopicPartition(site.topics.journal, 0)
        self._since = round(time.time() * SECOND) - _BACKLOG_OF_A_NEW_SINK
        self._reader = Reader(site.source)
        offer = Offer(site.worker, sources={site.topics.journal: 1})
        group = f"{site.topics.prefix}sink.{name}"
        self._member = Member(site.source, group, offer, max_poll_interval_ms=_LONGEST_OUTAGE_MS)
        self._offset: int | None = None

    def read(self, timeout: float) -> list[Alert]:
        while not self._member.is_settled():
            self._offset = None
            if not self._member.join(seconds=5):
                return []
        if not self._member.share.partitions:
            time.sleep(timeout)
            return []
        if self._offset is None:
            if (saved := self._member.stable_offsets(seconds=5)) is None:
                return []
            self._offset = saved[self._journal].offset if saved else self._first_offset()
            self.commit()
        if not timeout and self._reader.end_offsets([self._journal])[self._journal] <= self._offset:
            return []
        deadline = time.monotonic() + (timeout or 2)
        while not (alerts := self._fetch()) and time.monotonic() < deadline:
            self._reader.wait(max(deadline - time.monotonic(), 0))
        return alerts

    def commit(self) -> None:
        # If another worker has the sink by now, it delivers these again.
        with suppress(CommitFailedError, RebalanceInProgressError):
            self._member.commit({self._journal: OffsetAndMetadata(self._offset)})

    def close(self) -> None:
        with suppress(KafkaError):
            self._member.close(timeout_ms=1000)
        self._reader.close()

    def _first_offset(self) -> int:
        ends = self._reader.end_offsets([self._journal])
        return offsets_at(self._reader, ends, self._since)[self._journal]

    def _fetch(self) -> list[Alert]:
        alerts: list[Alert] = []
        for arrival in self._reader.arrivals():
            if arrival.offset != self._offset:
                continue
            if arrival.records is None:
                self._offset = self._reader.first_offset(self._journal)
            while arrival.records and not alerts:
                messages = arrival.records.take(_MOST_AT_ONCE)
                self._offset = messages.next_offset
                alerts = [it for it in map(json.decode, messages.values()) if "incident" in it]
        self._reader.request({self._journal: self._offset or 0}, 1.0)
        return alerts
