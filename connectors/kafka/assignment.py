"""Who runs what. Kafka's group protocol carries the offers and the shares; this decides."""

from collections import Counter
from collections.abc import Mapping

import msgspec

Partition = tuple[str, int]


class Offer(msgspec.Struct):
    """What a worker can do. Topics map to their numbers of partitions."""

    worker: str
    started: float = 0.0
    design: str = ""
    """Equal for workers whose intake feeds the same lanes."""
    sources: dict[str, int] = {}
    lanes: dict[str, int] = {}
    insists: bool = False
    """Whether it was given its monitors by name."""
    configured: list[str] = []
    """The lanes of its configuration, whether or not it runs them."""
    leftovers: dict[str, int] = {}
    """Lanes of other configurations, which it can retire."""
    owned: list[Partition] = []


class Share(msgspec.Struct):
    partitions: list[Partition]
    sources: dict[str, int]
    """Every source topic that some worker reads."""
    workers: list[str]


def share_out(offers: Mapping[str, Offer]) -> dict[str, Share]:
    """Sources and lanes are each spread evenly, moving as few as possible.

    Only workers with the latest starter's design get sources, so that during a rolling restart
    all partitions change over to the new lanes at one moment.
    """
    newest = max(offers.values(), key=lambda offer: offer.started)
    current = {name: offer for name, offer in offers.items() if offer.design == newest.design}
    sources = _takers({name: offer.sources for name, offer in current.items()})
    lanes = _takers({name: offer.lanes for name, offer in offers.items()})
    lanes |= _takers({name: offer.lanes for name, offer in offers.items() if offer.insists})
    wanted = {topic for offer in offers.values() for topic in offer.configured}
    leftovers = _takers({name: offer.leftovers for name, offer in current.items()})
    leftovers = {each: takers for each, takers in leftovers.items() if each[0] not in wanted}

    previous = {partition: name for name, offer in offers.items() for partition in offer.owned}
    counts = dict(Counter(topic for topic, _ in sources))
    workers = [offer.worker for offer in offers.values()]
    shares = {name: Share([], counts, workers) for name in offers}
    for kind in (sources, lanes, leftovers):
        for partition, name in _spread(kind, previous).items():
            shares[name].partitions.append(partition)
    return shares


def _takers(topics: Mapping[str, Mapping[str, int]]) -> dict[Partition, list[str]]:
    most: Counter[str] = Counter()
    for counts in topics.values():
        most |= Counter(counts)
    return {
        (topic, number): sorted(name for name in topics if topic in topics[name])
        for topic in sorted(most)
        for number in range(most[topic])
    }


def _spread(
    takers: dict[Partition, list[str]], previous: Mapping[Partition, str]
) -> dict[Partition, str]:
    owners = {each: previous[each] for each in takers if previous.get(each) in takers[each]}
    load = Counter(owners.values())
    topic_load = Counter((name, topic) for (topic, _), name in owners.items())

    def lightest(partition: Partition) -> str:
        return min(takers[partition], key=lambda name: (load[name], topic_load[name, partition[0]]))

    def give(partition: Partition, name: str, change: int) -> None:
        owners[partition] = name
        load[name] += change
        topic_load[name, partition[0]] += change

    for partition in sorted(takers.keys() - owners.keys(), key=lambda it: (len(takers[it]), it)):
        give(partition, lightest(partition), 1)
    while crowded := [each for each in takers if load[owners[each]] > load[lightest(each)] + 1]:
        moved = max(crowded, key=lambda it: (load[owners[it]], topic_load[owners[it], it[0]]))
        give(moved, owners[moved], -1)
        give(moved, lightest(moved), 1)
    return owners
