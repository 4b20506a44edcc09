"""A worker's slow errands, each run off its loop."""

from contextlib import suppress

from kafka import TopicPartition
from kafka.errors import AuthorizationError, KafkaError

from connectors.kafka.clients import discard, log
from connectors.kafka.reader import Reader
from connectors.kafka.runner import Step
from connectors.kafka.site import Site
from connectors.kafka.transaction import Writer
from stream.engine import CHANGED, REMOVED, abandon
from stream.output import Output


def fence_the_lost(site: Site, members: list[str]) -> None:
    """Aborts the open transactions of workers that left without a word.

    Until then, nobody can read past their records or take over their partitions.
    """
    for worker in site.board.published("worker/").keys() - set(members):
        with suppress(KafkaError):  # The transaction then times out instead.
            discard(Writer(site.source, site.writer_name(worker)))
            site.board.publish(f"worker/{worker}", None)


def retire(site: Site, lanes: list[TopicPartition]) -> dict[TopicPartition, Step]:
    """The last step of each lane that no configuration has any more."""
    steps = {}
    with Reader(site.source) as reader:
        for lane, end in reader.end_offsets(lanes).items():
            head, _ = site.store(lane).load(reader)
            monitor = lane.topic.removeprefix(site.topics.prefix + "lane.").rpartition(".")[0]
            reason = CHANGED if monitor in site.config.monitors else REMOVED
            if head or end > reader.first_offset(lane):
                output = abandon(head.incidents, reason) if head else Output()
                steps[lane] = Step((end, 0), output, head=b"")
    return steps


def trim(site: Site, offsets: dict[TopicPartition, int]) -> None:
    """Deletes what lies behind a committed checkpoint. If it fails, the next one's trim does it."""
    try:
        site.admin.delete_records(offsets)
    except AuthorizationError:
        log.warning("topics grow without the Delete right on those prefixed %s", site.topics.prefix)
    except KafkaError as error:
        log.debug("could not delete old records: %r", error)
