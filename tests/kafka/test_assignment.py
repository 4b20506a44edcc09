from hypothesis import given
from hypothesis import strategies as st

from connectors.kafka.assignment import Offer, share_out


def held(share, topic):
    return sorted(number for name, number in share.partitions if name == topic)


@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 6))
def test_a_joining_worker_takes_its_part_of_both_and_nothing_else_moves(sources, shards, workers):
    def offer(name, owned=()):
        return Offer(name, sources={"in": sources}, lanes={"lane": shards}, owned=list(owned))

    before = share_out({f"w{at}": offer(f"w{at}") for at in range(workers)})
    after = share_out(
        {name: offer(name, it.partitions) for name, it in before.items()} | {"new": offer("new")}
    )
    for topic, count in (("in", sources), ("lane", shards)):
        parts = [held(share, topic) for share in after.values()]
        assert sorted(number for part in parts for number in part) == list(range(count))
        assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert all(set(after[name].partitions) <= set(it.partitions) for name, it in before.items())


def test_a_new_design_takes_all_sources_and_retires_a_lane_only_when_nobody_has_it():
    old = Offer("old", 1, "a", {"in": 2}, {"first": 1}, configured=["first"], owned=[("in", 0)])
    new = Offer("new", 2, "b", {"in": 2}, {"second": 1}, leftovers={"first": 1})
    shares = share_out({"old": old, "new": new})
    assert shares["old"].partitions == [("first", 0)]
    assert held(shares["new"], "in") == [0, 1]
    assert held(share_out({"new": new})["new"], "first") == [0]
