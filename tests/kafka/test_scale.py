import json
import multiprocessing

from kafka import KafkaProducer

from connectors.kafka import intake
from stream.commands import SetThreshold
from tests.kafka.broker import wait_for
from tests.kafka.traffic import (
    await_alerts,
    await_events,
    configure,
    counted,
    payments,
    replayed,
    watch,
)


def running(service):
    return sorted((it["monitor"], it["shard"]) for it in service.statuses() if it["local"])


def test_windows_are_the_same_however_the_source_is_partitioned(broker, name, serve, monkeypatch):
    # Small fetches and little room make partitions run ahead and be held back.
    monkeypatch.setattr(intake, "MOST_AHEAD", 2000)
    source = {"idle_after": "1s", "client": {"max_partition_fetch_bytes": 20_000}}
    events, monitors = list(payments(0, 9000)), watch("series", "graph")
    ways = {
        "one": (1, {}),
        "keyed": (12, {"key": lambda event: event["payer"].encode()}),
        "lopsided": (12, {"partition": lambda event: int(event["ts"]) % 7 == 0 and 5}),
    }
    services = []
    for way, (partitions, spread) in ways.items():
        broker.create(name + way, partitions)
        services.append(serve(configure(broker, name + way, monitors, source)))
        if way == "keyed":
            serve(configure(broker, name + way, monitors, source))
        broker.produce(name + way, events, **spread)

    def essence(alerts):
        return [(it["time"], it["status"], it["entity"], it["score"]) for it in alerts]

    for monitor, settings in monitors.items():
        expected = replayed(settings, events)
        assert len(expected) >= 2
        for service in services:
            sent = await_alerts(service, len(expected), monitor=monitor)
            assert essence(sent[: len(expected)]) == essence(expected)
            assert counted(service, "late_events")[monitor] == 0


def test_workers_share_shards_and_a_threshold_reaches_all(broker, name, serve):
    broker.create(name, 2)
    config = configure(broker, name, watch("event", shards=4) | watch("embedding"))
    first, second = serve(config), serve(config)
    special = serve(config, ["embedding"])
    wait_for(lambda: len(running(first)) == len(running(second)) == 2 and running(special))
    assert running(special) == [("embedding", 0)]
    broker.produce(name, payments(0, 2000))
    await_events(special, 2000)
    assert all(status["counters"]["events"] for status in first.statuses())

    special.submit(SetThreshold(monitor="event", value="7"))
    wait_for(lambda: {it["threshold"] for it in first.statuses() if it["kind"] == "event"} == {"7"})
    assert len(special.ask("event", {"ask": "open_incidents"})) == 4


def test_a_rolling_restart_feeds_each_model_its_own_fields(broker, name, serve):
    broker.create(name, 4)
    count = {"kind": "series", "every": "1s", "threshold": 6}
    before = configure(broker, name, watch("event"))
    after = configure(broker, name, watch("event", fields=["size"]) | {"count": count})
    old = serve(before)
    broker.produce(name, payments(0, 1010))
    await_events(old, 1010)
    new = serve(after)
    wait_for(lambda: new.health().gauges["source_partitions"] == 4)
    broker.produce(name, payments(1010, 2000, calm=True))
    wait_for(lambda: counted(new) == {"event": 2000, "count": 1990})
    assert counted(old) == {"event": 1010}
    assert not any(status["unseen_fields"] for status in new.statuses())


def test_new_partitions_and_topics_are_read_from_their_start(broker, name, serve):
    broker.create(f"{name}.a")
    source = {"topics": [], "pattern": f"{name}.*", "start": "latest"}
    service = serve(configure(broker, name, watch("event"), source))
    wait_for(lambda: service.health().ready)
    broker.create(f"{name}.b")
    with broker.admin() as admin:
        admin.create_partitions({f"{name}.a": 2})
        wait_for(lambda: len(admin.describe_topics([f"{name}.a"])[0]["partitions"]) == 2)
    broker.produce(f"{name}.a", payments(0, 10), partition=lambda _: 1)
    broker.produce(f"{name}.b", payments(10, 10))
    await_events(service, 20)
    assert service.health().gauges["source_partitions"] == 3


def test_every_codec_is_read_and_aborted_transactions_are_not(broker, name, serve):
    broker.create(name)
    for at, codec in enumerate([None, "gzip", "snappy", "lz4", "zstd"]):
        broker.produce(name, payments(100 * at, 100), compression_type=codec)
    with KafkaProducer(bootstrap_servers=broker.address, transactional_id=name) as upstream:
        upstream.init_transactions()
        for first, is_kept in ((500, True), (600, False), (700, True)):
            upstream.begin_transaction()
            for event in payments(first, 100):
                upstream.send(name, json.dumps(event).encode())
            upstream.flush()
            upstream.commit_transaction() if is_kept else upstream.abort_transaction()
    service = serve(configure(broker, name, watch("event")))
    wait_for(lambda: counted(service)["event"] and not service.health().gauges["source_lag"])
    await_events(service, 700)
    assert service.health().counters["undecodable_events"] == 0


def test_a_supervised_worker_takes_its_share_and_ends_with_its_parent(broker, name, serve):
    broker.create(name, 2)
    broker.produce(name, payments(0, 600))
    others = set(multiprocessing.active_children())
    service = serve(configure(broker, name, watch("event", shards=2)), None, 2)
    wait_for(lambda: len({it["worker"] for it in service.statuses() if it["local"]}) == 2)
    wait_for(lambda: service.health().ready and service.health().gauges["source_partitions"] == 2)
    await_events(service, 600)
    [child] = set(multiprocessing.active_children()) - others
    service.stop()
    assert child.exitcode == 0
