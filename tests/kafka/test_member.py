from kafka import OffsetAndMetadata, TopicPartition

from connectors.kafka.member import Member
from connectors.kafka.site import Site
from tests.kafka.broker import wait_for
from tests.kafka.traffic import configure, watch


def test_offsets_asked_for_before_a_rejoin_are_not_used_after_it(broker, name):
    broker.create(name)
    site, partition = Site(configure(broker, name, watch("event")), None), TopicPartition(name, 0)
    member = Member(site.source, name, site.offer())
    try:
        wait_for(lambda: member.join(seconds=0.5))
        member.commit({partition: OffsetAndMetadata(5, "", -1)})
        wait_for(lambda: member.stable_offsets(seconds=0) is None, what="a fetch to time out")
        unread = list(member._coordinator._offset_fetch_futures.values())
        wait_for(lambda: all(each.is_done for each in unread), what="its late answer")
        member.commit({partition: OffsetAndMetadata(20, "", -1)})
        wait_for(lambda: member.join(seconds=0.5))
        assert wait_for(lambda: member.stable_offsets(seconds=5))[partition].offset == 20
    finally:
        member.close()
        site.close()
