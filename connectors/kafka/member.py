"""Membership of a consumer group, which changes only when `join` is called.

kafka-python can lose its place in a group without telling a listener, and can hang if a poll times
out in the middle of a rejoin. So nothing here uses listeners or `poll`.
"""

import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import msgspec
from kafka import OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.protocol.consumer.metadata import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
)
from kafka.structs import ConsumerGroupMetadata, MemberState

from connectors.kafka.assignment import Offer, Share, share_out
from connectors.kafka.clients import PATIENCE, Consumer
from connectors.kafka.settings import KafkaSource


class StuckError(KafkaError):
    """Only a new member can help."""


class _Assignor(AbstractPartitionAssignor):
    name = "oddwatch"

    def __init__(self, offer: Offer) -> None:
        self.offer = offer
        self.share = Share([], {}, [])

    def metadata(self, topics: Any) -> Any:
        offer = msgspec.structs.replace(self.offer, owned=self.share.partitions)
        return ConsumerProtocolSubscription(0, sorted(topics), msgspec.json.encode(offer))

    def assign(self, cluster: Any, members: Any) -> dict[str, Any]:
        offers = {
            member.member_id: msgspec.json.decode(member.metadata.user_data, type=Offer)
            for member in members
        }
        return {name: _assignment(share) for name, share in share_out(offers).items()}

    def on_assignment(self, assignment: Any, generation: int) -> None:
        self.share = msgspec.json.decode(assignment.user_data, type=Share)


def _assignment(share: Share) -> Any:
    by_topic = defaultdict(list)
    for topic, number in share.partitions:
        by_topic[topic].append(number)
    return ConsumerProtocolAssignment(0, sorted(by_topic.items()), msgspec.json.encode(share))


class Member(Consumer):
    """`identity` is as of the last join. Commits made with it fail once the group has moved on."""

    def __init__(self, source: KafkaSource, group: str, offer: Offer, **own: Any) -> None:
        self._assignor = _Assignor(offer)
        super().__init__(
            source,
            group_id=group,
            partition_assignment_strategy=[self._assignor],
            **own,
        )
        self.identity: ConsumerGroupMetadata | None = None
        self._waiting_since: float | None = None
        self.propose(offer)
        with suppress(KafkaError):  # Metadata that came after the join would set off another.
            self._net.run(self._manager.wait_for, self._cluster.request_update(), 2000)

    @property
    def share(self) -> Share:
        return self._assignor.share

    def propose(self, offer: Offer) -> None:
        if offer != self._assignor.offer or self.subscription() is None:
            self._assignor.offer = offer
            self.subscribe([*offer.sources, *offer.lanes, *offer.leftovers])
            self._coordinator.request_rejoin()

    def is_settled(self) -> bool:
        """Also tells the group that this member is alive, so call it often."""
        self._coordinator.poll_heartbeat()
        return self.group_metadata() == self.identity and not self._coordinator.need_rejoin()

    def join(self, seconds: float) -> bool:
        """Whether it is done. If not, call it again at once."""
        self.identity = None
        self._check_patience("the consumer group has not settled")
        # kafka-python would give a timed-out fetch's offsets to the next call, however stale.
        self._coordinator._offset_fetch_futures.clear()
        self._coordinator.request_rejoin()
        if not self._coordinator.ensure_active_group(timeout_ms=seconds * 1000):
            return False
        identity = self.group_metadata()
        # An identity without a generation would pass the broker's check on commits.
        if identity.state is MemberState.STABLE and identity.generation_id > 0:
            self.identity, self._waiting_since = identity, None
        return self.identity is not None

    def stable_offsets(self, seconds: float) -> dict[TopicPartition, OffsetAndMetadata] | None:
        """The share's committed offsets; None while a transaction on them is open."""
        self._check_patience("the committed offsets could not be had")
        partitions = [TopicPartition(*each) for each in self.share.partitions]
        try:
            found = self._coordinator.fetch_committed_offsets(partitions, timeout_ms=seconds * 1000)
        except KafkaTimeoutError:
            return None
        self._waiting_since = None
        return found

    def _check_patience(self, complaint: str) -> None:
        self._waiting_since = self._waiting_since or time.monotonic()
        limit = PATIENCE + self.config["session_timeout_ms"] / 1000
        if time.monotonic() > self._waiting_since + limit:
            raise StuckError(f"{complaint} in {limit:.0f} s")
