import json
import threading
import time

import pytest
from kafka import TopicPartition

from connectors.kafka import runner, worker
from connectors.kafka.clients import Consumer
from connectors.kafka.service import KafkaService
from connectors.kafka.settings import KafkaSource
from stream.commands import AddSilence, SetThreshold
from stream.errors import InputError
from stream.monitors.embedding.monitor import EmbeddingMonitor
from stream.monitors.event.monitor import EventMonitor
from stream.monitors.graph.monitor import GraphMonitor
from tests.embedding.samples import MEMOS, SCAM, embeddings_service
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

ONLY_PLANTED = watch("event", threshold=8)


def offsets(alerts):
    return [alert["origin"]["offset"] for alert in alerts if alert["status"] == "firing"]


def test_a_topic_gives_the_alerts_of_a_file(broker, name, serve):
    events = list(payments(0, 3000))
    broker.create(name)
    broker.produce(name, events)
    service = serve(configure(broker, name, watch("event")))
    await_events(service, 3000)
    assert service.health().ready
    assert service.health().counters["consumed_events"] == 3000
    service.stop()

    expected, sent = replayed(watch("event")["event"], events), broker.read(f"{name}-alerts")
    assert [(it["time"], it["status"]) for it in sent] == [
        (it["time"], it["status"]) for it in expected
    ]
    assert 1200 in offsets(sent)


def test_commands_and_baselines_outlive_a_restart_and_a_change_to_another_monitor(
    broker, name, serve
):
    broker.create(name)
    broker.produce(name, payments(0, 1201))
    monitors = {"kept": ONLY_PLANTED["event"], "edited": ONLY_PLANTED["event"]}
    first = serve(configure(broker, name, {**monitors, "removed": ONLY_PLANTED["event"]}))
    await_alerts(first, 3, status="firing")
    first.submit(SetThreshold(monitor="edited", value="9"))
    first.submit(AddSilence(monitor="edited", id="hush", entity="u1"))
    assert first.controls("edited").threshold().text == "9"
    assert len(first.ask("kept", {"ask": "open_incidents"})[0]["incidents"]) == 1
    with pytest.raises(InputError, match="unknown question"):
        first.ask("kept", {"ask": "the time"})
    first.stop()

    monitors["edited"] = {**monitors["edited"], "fields": ["amount"]}
    second = serve(configure(broker, name, monitors))
    broker.produce(name, [next(payments(1600, 1)) | {"payer": "new", "size": 900, "amount": 50}])
    resolved = await_alerts(second, 2, status="resolved")
    assert {it["monitor"]: it["reason"] for it in resolved} == {
        "edited": "monitor changed",
        "removed": "monitor removed",
    }
    assert await_alerts(second, 1, entity="new")[0]["monitor"] == "kept"
    wait_for(lambda: counted(second) == {"kept": 1202, "edited": 1})
    assert {it["monitor"]: it["threshold"] for it in second.statuses()}["edited"] == "9"
    assert "hush" in second.controls("edited").silences


@pytest.mark.parametrize(
    ("start", "events", "alerted"),
    [(None, 2100, [2000]), ("latest", 400, [2000]), (1, 900, [1600, 2000])],
)
def test_where_a_new_deployment_starts(broker, name, serve, start, events, alerted):
    broker.create(name)
    broker.produce(name, payments(0, 1200))
    time.sleep(0.01)
    start = time.time() if start == 1 else start
    broker.produce(name, payments(1200, 500))
    service = serve(
        configure(broker, name, watch("event", threshold=8, resolve_after="5s"), {"start": start})
    )
    broker.produce(name, payments(1700, 400))
    await_events(service, events)
    assert offsets(await_alerts(service, len(alerted), status="firing")) == alerted


def test_history_pages_for_no_series_either(broker, name, serve):
    events = list(payments(0, 7000, calm=True))
    events[5000]["amount"] = events[6401]["amount"] = 1e6
    broker.create(name, 3)
    broker.produce(name, events[:6100])
    service = serve(configure(broker, name, watch("series", threshold=8), {"start": None}))
    broker.produce(name, events[6100:])
    assert await_alerts(service, 1, status="firing")[0]["time"] == "2023-11-14T22:18:45Z"


def test_a_topic_that_goes_quiet_alerts_with_no_later_event(broker, name, serve):
    now = int(time.time()) + 0.01
    broker.create(name, 2)
    events = [{"ts": now - tick / 50} for tick in range(15_000, 0, -1)]
    broker.produce(name, events, partition=lambda _: 0)
    count = {"kind": "series", "every": "1s", "lateness": "0s", "threshold": 6}
    service = serve(configure(broker, name, {"count": count}, {"idle_after": "1s"}))
    assert await_alerts(service, 1, status="firing")[0]["evidence"][0]["actual"] < 50


def test_an_idle_workers_topics_do_not_pile_up(broker, name, serve, monkeypatch):
    """Hours of heartbeats, made to pass in seconds."""
    monkeypatch.setattr(worker, "_BEAT_SECONDS", 0.02)
    monkeypatch.setattr(runner, "_MOST_RECORDS", 20)
    broker.create(name)
    config = configure(broker, name, watch("event", "graph"))
    service = serve(config)
    with Consumer(config.source.kafka) as consumer:
        own = [TopicPartition(it, 0) for it in consumer.topics() if it.startswith(f"{name}.odd")]
        trimmed = [each for each in own if ".lane." in each.topic or ".state." in each.topic]

        def spans(partitions):
            firsts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
            return [(firsts[each], ends[each] - firsts[each]) for each in partitions]

        wait_for(lambda: all(gone > 4 * kept > 0 for gone, kept in spans(trimmed)))
        others = [each for each in own if each not in trimmed and "status" not in each.topic]
        assert len(trimmed) == 4 and max(kept for _, kept in spans(others)) <= 1
    assert service.health().ready


def test_bad_messages_become_dead_letters_and_harm_no_other(broker, name, serve, monkeypatch):
    process = EventMonitor.process

    def fail_on_13(self, events, judge):
        if (events.column("size").numbers == 13_000).any():
            raise ZeroDivisionError
        process(self, events, judge)

    monkeypatch.setattr(EventMonitor, "process", fail_on_13)
    good = list(payments(0, 1201))
    bad = {
        b"{broken": "broken JSON",
        b"[1]": "an array",
        b"\xff\xfe": "UTF-8",
        b'{"a":' * 5000: "deeper",
        b'{"ts": "soon"}': "not a time",
        b'"' + b"x" * 3_000_000 + b'"': "max_event_bytes",
        json.dumps(good[-2] | {"amount": "plenty"}).encode(): "plenty",
        json.dumps(good[-2] | {"size": 13_000}).encode(): "ZeroDivisionError",
    }
    broker.create(name, **{"max.message.bytes": "4000000"})
    sent = [*good[:-1], *bad, None, good[-1]]
    broker.produce(name, sent, key=lambda _: b"k", max_request_size=4_000_000)
    service = serve(configure(broker, name, ONLY_PLANTED, {"max_event_bytes": 2_000_000}))
    assert offsets(await_alerts(service, 1, status="firing")) == [len(sent) - 1]
    assert service.health().counters["tombstones"] == 1

    letters = {it["origin"]["offset"]: it for it in broker.read(f"{name}.oddwatch.dead-letters")}
    assert sorted(letters) == list(range(1200, 1208))
    for offset, reason in enumerate(bad.values(), 1200):
        assert reason in letters[offset]["reason"]
    assert (letters[1200]["event"], letters[1202]["event_base64"]) == ("{broken", "//4=")
    assert "of 3,000,002 bytes" in letters[1205]["reason"]


def test_large_alerts_are_trimmed_and_large_state_is_split(broker, name, serve):
    broker.create(name)
    broker.create(f"{name}-alerts", **{"max.message.bytes": "1200"})
    broker.produce(name, (it | {"memo": "m" * 900} for it in payments(0, 1201)))
    config = configure(
        broker, name, watch("event", threshold=8, include="memo"), {"max_event_bytes": 2000}
    )
    first = serve(config)
    await_alerts(first, 1, status="firing")
    first.stop()
    [alert] = broker.read(f"{name}-alerts")
    assert alert["trimmed"] and "amount" in alert["summary"]

    second = serve(config)
    broker.produce(name, payments(1201, 1, calm=True))
    await_events(second, 1202)
    assert second.health().gauges["checkpoint_bytes"] > 2**16


def test_records_behind_a_checkpoint_are_deleted(broker, name, serve):
    broker.create(name)
    broker.produce(name, payments(0, 500))
    service = serve(configure(broker, name, ONLY_PLANTED, {"replay_limit": "1ms"}))
    await_events(service, 500)
    with broker.admin() as admin:
        [lane] = [it for it in admin.list_topics() if it.startswith(f"{name}.oddwatch.lane.")]
    wait_for(lambda: all(len(record.value) < 1000 for record in broker.records(lane)))
    state = lane.replace(".lane.", ".state.")
    wait_for(lambda: len({it.key.split(b"/")[0] for it in broker.records(state)}) == 2)


def test_events_that_expired_unread_are_counted(broker, name, serve):
    broker.create(name)
    broker.produce(name, payments(0, 100))
    config = configure(broker, name, ONLY_PLANTED)
    first = serve(config)
    await_events(first, 100)
    first.stop()
    broker.produce(name, payments(100, 100))
    with broker.admin() as admin:
        admin.delete_records({TopicPartition(name, 0): 170})
    second = serve(config)
    await_events(second, 130)
    assert await_alerts(second, 1, notice="events_lost")[0]["count"] == 70
    assert second.health().counters["expired_events"] == 70


def test_offsets_that_kafka_has_forgotten_repeat_nothing(broker, name, serve):
    broker.create(name)
    broker.produce(name, payments(0, 1300))
    config = configure(broker, name, ONLY_PLANTED)
    first = serve(config)
    await_events(first, 1300)
    first.stop()
    with broker.admin() as admin:
        admin.delete_groups([name])
        assert not admin.list_group_offsets(name)[name]
    broker.produce(name, payments(1300, 10))
    second = serve(config)
    await_events(second, 1310)
    assert second.health().counters["consumed_events"] == 10
    assert offsets(broker.read(f"{name}-alerts")) == [1200]


def test_a_worker_that_reads_nothing_is_not_healthy(broker, name, serve, monkeypatch):
    broker.create(name)
    service = serve(configure(broker, name, ONLY_PLANTED))
    wait_for(lambda: service.health().ready)
    monkeypatch.setattr("connectors.kafka.service.STALLED_SECONDS", 1)
    monkeypatch.setattr(service._worker._reader, "request", lambda *_: None)
    wait_for(lambda: not service.health().alive)


def test_a_slow_lane_holds_up_neither_another_lane_nor_the_group(broker, name, serve, monkeypatch):
    release, process = threading.Event(), GraphMonitor.process
    monkeypatch.setattr(GraphMonitor, "process", lambda *call: release.wait() and process(*call))
    broker.create(name)
    broker.produce(name, payments(0, 600))
    service = serve(configure(broker, name, ONLY_PLANTED | watch("graph")))
    wait_for(lambda: counted(service)["event"] == 600)
    broker.produce(name, payments(600, 601))
    await_alerts(service, 1, status="firing")
    assert counted(service)["graph"] < 1201
    release.set()
    await_events(service, 1201)
    assert service.health().counters["lane_recoveries"] == 2


def test_an_encoder_outage_pauses_its_monitor_and_loses_no_event(broker, name, serve):
    broker.create(name)
    events = [event | {"memo": MEMOS[at % 40]} for at, event in enumerate(payments(0, 400))]
    events[350]["memo"] = SCAM
    with embeddings_service() as api:
        encoder = {"name": "any", "base_url": api.url, "max_retries": 0}
        text = {"kind": "embedding", "text": "memo", "encoder": encoder, "threshold": 3}
        service = serve(configure(broker, name, {"text": text, **watch("event")}))
        broker.produce(name, events[:300])
        await_events(service, 300)
        api.outage = 429
        broker.produce(name, events[300:])
        wait_for(lambda: "monitor 'text': encoder" in service.health().problem)
        wait_for(lambda: counted(service)["event"] == 400)
        api.outage = None
        (alert,) = await_alerts(service, 1, monitor="text", status="firing")
        await_events(service, 400)
    assert alert["origin"]["offset"] == 350
    assert not broker.read(f"{name}.oddwatch.dead-letters")


def test_a_command_goes_ahead_of_a_backlog(broker, name, serve, monkeypatch):
    held, release, process = threading.Event(), threading.Event(), EmbeddingMonitor.process

    def hold_once(*call):
        held.set()
        release.wait()
        process(*call)

    monkeypatch.setattr(EmbeddingMonitor, "process", hold_once)
    monkeypatch.setattr(runner, "STEP_SECONDS", 0.001)
    monkeypatch.setattr(worker, "_SAVING_SECONDS", 0)
    broker.create(name)
    broker.produce(name, payments(0, 1300))
    config = configure(broker, name, watch("embedding", threshold=1), {"replay_limit": "1h"})
    first = serve(config)
    held.wait()
    first.submit(SetThreshold(monitor="embedding", value="8"))
    release.set()
    await_events(first, 1300)
    first.stop()
    second = serve(config)
    broker.produce(name, payments(1300, 1))
    await_events(second, 1301)
    assert offsets(broker.read(f"{name}-alerts")) == [1200]
    assert second.statuses()[0]["threshold"] == "8"


def test_node_records_reach_their_graph_and_no_other_monitor(broker, name, serve):
    for topic in (name, f"{name}-nodes"):
        broker.create(topic)
    broker.produce(f"{name}-nodes", [{"who": f"u{at}", "age": at} for at in range(60)])
    nodes = {"topic": f"{name}-nodes", "id": "who", "fields": "age"}
    service = serve(
        configure(broker, name, ONLY_PLANTED | watch("graph", nodes=nodes), {"start": None})
    )
    broker.produce(name, payments(0, 100))
    await_events(service, 100)
    wait_for(lambda: not any(status["unseen_fields"] for status in service.statuses()))
    assert service.health().counters["undecodable_events"] == 0


def test_stray_events_from_the_future_move_no_clock(broker, name, serve):
    events = list(payments(0, 1000))
    for event in events[100:900:100]:
        event["ts"] = "2099-01-01T00:00:00Z"
    broker.create(name, 3)
    broker.produce(name, events)
    service = serve(configure(broker, name, watch("event", "series")))
    await_events(service, 1000)
    assert counted(service, "future_events") == {"event": 8, "series": 8}
    assert all(status["reached"] < 1_800_000_000 * 10**6 for status in service.statuses())


def test_scores_go_to_their_own_topics(broker, name, serve):
    broker.create(name)
    broker.produce(name, payments(0, 1300))
    sinks = [
        {"kafka": {"topic": f"{name}-all", "scores": "all"}, "monitors": "event"},
        {"kafka": {"topic": f"{name}-high", "scores": 8}},
    ]
    service = serve(
        configure(broker, name, {**ONLY_PLANTED, "twin": ONLY_PLANTED["event"]}, sinks=sinks)
    )
    await_events(service, 1300)
    service.stop()
    assert [it["origin"]["offset"] for it in broker.read(f"{name}-all")] == list(range(256, 1300))
    high = {(it["monitor"], it["origin"]["offset"]) for it in broker.read(f"{name}-high")}
    assert high == {("event", 1200), ("twin", 1200)}


def test_a_sink_gets_each_alert_from_one_worker_and_resumes_where_it_was(broker, name, serve):
    broker.create(name)
    broker.produce(name, payments(0, 1201))
    config = configure(broker, name, ONLY_PLANTED)
    first = serve(config)
    assert offsets(wait_for(lambda: first.alert_log.read("hook", 0.2))) == [1200]
    first.alert_log.commit("hook")
    broker.produce(name, [next(payments(1600, 1)) | {"amount": 50, "size": 900}])
    assert offsets(wait_for(lambda: first.alert_log.read("hook", 0.2))) == [1201]
    first.stop()
    second = serve(config)
    assert offsets(wait_for(lambda: second.alert_log.read("hook", 0.2))) == [1201]


def test_a_field_that_no_event_has_is_named_with_the_nearest(broker, name, serve):
    broker.create(name)
    broker.produce(name, payments(0, 10))
    service = serve(configure(broker, name, watch("event", fields=["amont"])))
    await_events(service, 10)
    assert "no event has 'amont'; did you mean 'amount'?" in service.statuses()[0]["notes"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"topics": ["paymnets"]}, "there is no topic 'paymnets'"),
        ({"client": {"enable.auto.commit": True}}, "exactly-once needs"),
        ({"client": {"fetch_max_byte": 1}}, "did you mean 'fetch_max_bytes'"),
        ({"tls": {"ca": "missing.pem"}}, "there is no file missing.pem"),
    ],
)
def test_a_mistake_is_named(broker, name, source, message):
    with pytest.raises(InputError, match=message):
        KafkaService(configure(broker, name, ONLY_PLANTED, source))


def test_another_applications_group_is_left_alone(broker, name):
    broker.create(name)
    with Consumer(KafkaSource(brokers=broker.address, topics=name), group_id=name) as other:
        other.subscribe([name])
        wait_for(lambda: other.poll(1000) or other.assignment())
        service = KafkaService(configure(broker, name, ONLY_PLANTED))
        with service, pytest.raises(InputError, match="another application uses"):
            service.run(threading.Event())
