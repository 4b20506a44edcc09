from dataclasses import replace

import numpy as np
import pytest

from stream.batch import Batch
from stream.column import Column
from stream.commands import Feedback
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from tests.replay import firing, replay, surprises
from tests.stream.graph.traffic import KEYS, RING, clique, stream

SLIDING = {**KEYS, "window": "4m", "every": "1m"}
AMOUNTS = {**KEYS, "fields": ["amount"]}


def test_a_ring_is_one_incident_across_overlapping_windows_and_says_what_it_is():
    keys = {**SLIDING, "types": {"payer": "account"}, "edge_name": "payment"}
    output = replay(keys, stream(30, {18: clique()}, each=40))
    first, last = output.alerts
    assert sorted(first["nodes"]) == RING
    assert first["summary"].startswith("12 accounts that rarely met exchanged 13")
    assert first["time"] == "1970-01-01T00:19:00Z"
    assert {(edge["from"], edge["to"]) for edge in first["edges"]} >= set(clique())
    assert (last["status"], last["reason"], last["count"]) == ("resolved", "quiet", 48)


@pytest.mark.parametrize(
    ("pattern", "edges", "nodes"),
    [
        ("fan-in", [(f"u{n}", "u150") for n in range(60)], ["u150"]),
        ("fan-out", [("u150", f"u{n}") for n in range(60)], ["u150"]),
        ("volume", [("u150", "u151")] * 80, ["u150", "u151"]),
        ("cycle", list(zip(RING, RING[1:] + RING[:1], strict=True)) * 8, RING),
    ],
)
def test_it_names_the_pattern(pattern, edges, nodes):
    (alert,) = firing(replay(KEYS, stream(12, {9: edges})))
    assert sorted(alert["nodes"]) == nodes
    assert pattern in [piece["field"] for piece in alert["evidence"]]


def test_a_clean_stream_stays_within_its_budget():
    output = replay({**AMOUNTS, "threshold": "6/hour"}, stream(240))
    assert 6 <= len(firing(output)) <= 1.5 * 24


def test_a_busy_hub_in_every_window_is_not_news():
    hub = {minute: [(f"u{n}", "shop") for n in range(100 + minute % 7 * 9)] for minute in range(40)}
    assert not replay(SLIDING, stream(40, hub)).alerts


def test_a_new_hub_is_one_incident_that_closes_as_the_new_normal():
    hub = {minute: [(f"u{n}", "shop") for n in range(100)] for minute in range(10, 40)}
    output = replay({**KEYS, "new_normal": "10m"}, stream(40, hub))
    assert [alert.get("reason") for alert in output.alerts] == [None, "new normal"]


def test_a_rush_on_every_hub_at_once_is_drift_and_no_incident():
    def shops(size):
        return [(f"c{shop}-{n}", f"shop{shop}") for shop in range(5) for n in range(size)]

    output = replay(KEYS, stream(24, {at: shops(20 if at < 16 else 200) for at in range(24)}))
    assert not output.alerts
    assert [notice["fields"] for notice in output.notices] == [["the number of nodes"]]


def test_the_same_ring_again_is_a_second_incident_and_another_ring_is_its_own():
    other = [f"u{number}" for number in range(20, 30)]
    apart = [(f"x{one}", f"x{two}") for one, two in clique(other)]
    output = replay(SLIDING, stream(44, {14: clique(), 15: apart, 34: clique()}, each=20))
    assert [alert["node_count"] for alert in firing(output)] == [12, 10, 12]


def test_a_ring_that_builds_slowly_does_not_hide_in_its_own_past():
    edges = clique()
    planted = {40 + step: edges[step::12] for step in range(12)}
    output = replay({**KEYS, "window": "12m", "every": "1m"}, stream(56, planted, each=15))
    assert len(firing(output)) == 1
    assert sorted(output.alerts[-1]["entities"]) == RING


@pytest.mark.parametrize("detector", ["auto", "scan", "radar", {"name": "dominant", "epochs": 3}])
def test_windows_with_no_edges_one_edge_loops_or_repeats_invent_nothing(detector):
    odd = {12: [("a", "b")], 14: [("a", "a"), ("b", "b")], 15: [("a", "b")] * 3, 19: [("a", None)]}
    events = Batch.concat([stream(10), stream(range(10, 20), odd, each=0), stream(range(20, 23))])
    output = replay({**AMOUNTS, "detector": detector, "threshold": 6}, events)
    assert not output.alerts
    assert np.isfinite(output.scored[-1].surprise).all()


def test_an_odd_amount_is_named_at_any_scale():
    events = stream(12, {9: [("u7", "u8", {"amount": 2e7})]})
    scaled = Column(events.column("amount").numbers * 1e-9)
    output = replay(AMOUNTS, events)
    (alert,) = firing(output)
    assert "amount" in alert["evidence"][0]["field"]
    assert sorted(alert["nodes"]) == ["u7", "u8"]
    tiny = replay(AMOUNTS, replace(events, columns={**events.columns, "amount": scaled}))
    np.testing.assert_allclose(surprises(tiny), surprises(output), atol=0.02)


@pytest.mark.parametrize(("changed", "alerts"), [(5.000005, 0), (50, 1)])
def test_a_constant_field_alerts_only_on_a_real_change(changed, alerts):
    events = stream(12, {9: [("a", "b")]})
    amounts = np.where(np.array(events.column("payer").strings()) == "a", changed, 5.0)
    events = replace(events, columns={**events.columns, "amount": Column(amounts)})
    assert len(firing(replay(AMOUNTS, events))) == alerts


def test_a_new_value_of_a_categorical_field_alerts():
    events = stream(12, {9: [("a", "b", {"country": "KP"})]})
    output = replay({**KEYS, "fields": ["country"]}, events)
    assert "rarity of country" in firing(output)[0]["summary"]
    assert not output.dead_letters


def test_a_ring_shows_through_the_device_that_it_shares():
    keys = {**KEYS, "types": {"payer": "account"}, "relations": [{"from": "payer", "to": "device"}]}
    shared = [(member, f"u{n}", {"device": "u5"}) for n, member in enumerate(RING)]
    (alert,) = firing(replay({**keys, "threshold": 4}, stream(12, {9: shared})))
    assert sorted(alert["nodes"]) == ["device:u5", *RING]
    assert alert["summary"].startswith("12 accounts and 1 device that rarely met shared 1")


def test_a_weight_makes_one_large_payment_a_large_volume():
    events = stream(12, {9: [("u7", "u8", {"amount": 9000})]})
    assert not replay(KEYS, events).alerts
    assert firing(replay({**KEYS, "weight": "amount"}, events))[0]["pattern"] == "volume"


def ages(odd):
    return {"account": [*(f"u{n}" for n in range(200)), "new"], "age": [*range(100, 300), odd]}


def test_node_records_come_from_a_second_topic():
    keys = {**KEYS, "nodes": {"id": "account", "fields": ["age"], "topic": "accounts"}}
    records = Batch.of(ages(9e6), np.zeros(201))
    records = replace(records, sources=[{"topic": "accounts", "partition": 0}])
    (alert,) = firing(replay(keys, Batch.concat([records, stream(12, {9: [("new", "u1")]})])))
    assert "new has age 9,000,000" in alert["summary"]


def test_a_node_unlike_its_neighbours_is_found_from_loaded_records():
    nodes = {"id": "account", "fields": ["age"], "file": "accounts.csv"}
    lane = Lane("rings", monitor_settings(**KEYS, nodes=nodes))
    names = [f"{side}{n}" for side in "ab" for n in range(40)]
    lane.monitor.load_nodes(Batch.of({"account": names, "age": [10] * 40 + [1000] * 40}))
    usual = [(f"{s}{n}", f"{s}{(n + k) % 39}") for s in "ab" for n in range(39) for k in (1, 5)]
    planted = dict.fromkeys(range(12), usual) | {9: usual + [("b39", f"a{n}") for n in (1, 9, 20)]}
    (alert,) = firing(lane.process(stream(12, planted, each=0)))
    assert (alert["entity"], alert["pattern"]) == ("b39", "unlike its neighbours")


@pytest.mark.parametrize("detector", ["auto", "midas"])
@pytest.mark.parametrize(("verdicts", "again"), [(["normal"], 0), (["normal", "confirmed"], 1)])
def test_feedback_decides_whether_its_like_alerts_again(detector, verdicts, again):
    flood = [("u1", "u2")] * 300
    lane = Lane("rings", monitor_settings(**KEYS, detector=detector))
    (alert,) = firing(lane.process(stream(20, {16: flood})))
    for verdict in verdicts:
        lane.apply(Feedback(monitor="rings", incident=alert["incident"], verdict=verdict))
    assert len(firing(lane.process(stream(range(20, 40), {36: flood})))) == again


def test_dominant_finds_a_ring_and_goes_on_from_the_last_window():
    lane = Lane("rings", monitor_settings(**{**KEYS, "threshold": 4}, detector="dominant"))
    (alert,) = firing(lane.process(stream(14, {11: clique()})))
    assert set(alert["nodes"]) >= set(RING)
    assert lane.status()["counters"]["refits"] == 13


@pytest.mark.parametrize("name", ["Radar", "DOMINANT"])
def test_a_pygod_detector_can_be_named(name):
    pytest.importorskip("pygod")
    output = replay({**KEYS, "detector": {"name": f"pygod.detector.{name}", "epoch": 3}}, stream(5))
    assert not output.notices
    assert np.ptp(output.scored[-1].surprise) > 0


def test_a_failing_detector_is_reported_and_the_lane_goes_on():
    lane = Lane("rings", monitor_settings(**KEYS, detector="sklearn.svm.SVC"))
    (notice,) = lane.process(stream(5)).notices
    assert "SVC failed" in notice["summary"]
    assert lane.status()["counters"]["failed_refits"] == 4


def test_midas_scores_each_edge_and_makes_one_incident_of_a_flood():
    events = stream(20, {15: [(f"bot{n % 90}", "u1") for n in range(900)]})
    output = replay({"kind": "graph", "from": "payer", "to": "payee", "detector": "midas"}, events)
    assert sum(len(scored.events) for scored in output.scored) == len(events)
    (alert,) = [alert for alert in firing(output) if alert["time"] > "1970-01-01T00:15"]
    assert alert["summary"].startswith("a burst to u1")
    assert "row" in alert["origin"]


def test_a_flood_below_the_threshold_does_not_dull_midas():
    floods = {15: [("a", "b")] * 9000, 30: [("c", "d")] * 500}
    output = replay({**KEYS, "detector": "midas", "threshold": 1000}, stream(32, floods))
    assert not output.alerts
    assert surprises(output)[-500:].max() > 5
