from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.batch import Batch
from stream.lane import Lane
from stream.monitors.graph import tally
from stream.monitors.graph.scoring import Scoring
from stream.monitors.graph.tails import Tails
from stream.monitors.kinds import monitor_settings
from stream.units import MINUTE, SECOND
from tests.replay import assert_repeatable, assert_same_results, firing, replay
from tests.stream.graph.traffic import KEYS, RING, clique, stream

RICH = {**KEYS, "window": "150s", "every": "1m", "fields": ["amount", "country"]}
RICH |= {"relations": [{"from": "payer", "to": "device", "weight": 0.5}]}


def snapshots(keys, events):
    taken = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Scoring, "score", lambda self, graph, judge: taken.append(graph))
        replay(keys, events)
    return taken


@pytest.mark.parametrize(
    "keys",
    [
        RICH,
        {**RICH, "max_nodes": 260, "max_edges": 400},
        {**KEYS, "detector": {"name": "dominant", "epochs": 20}, "threshold": 3},
        {**KEYS, "detector": "midas", "threshold": 3},
    ],
)
def test_batch_cuts_and_crashes_change_nothing(keys):
    assert_repeatable(keys, stream(16, {13: clique() * 2}, each=50), batch_sizes=(7, 100))


@pytest.mark.parametrize("limits", [{}, {"max_edges": 350}])
def test_the_order_within_an_interval_changes_nothing(limits, monkeypatch):
    monkeypatch.setattr(tally, "_FEWEST_HELD", 64)
    keys = {**RICH, "window": "2m", **limits}
    events = stream(14, {11: clique()}, each=60)
    events = replace(events, time=events.time // MINUTE * MINUTE)
    shuffled = events[np.lexsort((np.random.default_rng(1).random(len(events)), events.time))]
    expected = replay(keys, events)
    assert firing(expected)
    assert_same_results(expected, replay(keys, shuffled, 50, crash_after={9}), 1e-5)


edge = st.tuples(st.integers(0, 400), st.sampled_from("abcde"), st.sampled_from("abcde"))


@given(st.lists(edge, min_size=3, max_size=60), st.integers(1, 90), st.integers(5, 60))
def test_an_updated_window_holds_exactly_its_events(edges, window, every):
    edges = sorted(edges)
    time, payer, payee = zip(*edges, strict=True)
    keys = {**KEYS, "window": f"{window}s", "every": f"{every}s"}
    for graph in snapshots(keys, Batch.of({"payer": payer, "payee": payee}, time)):
        names, end = graph.names.strings(), graph.end / SECOND
        held = zip(graph.source, graph.target, graph.count, strict=True)
        expected = Counter((one, other) for at, one, other in edges if end - window <= at < end)
        assert {(names[one], names[other]): count for one, other, count in held} == expected


def test_a_huge_value_leaves_no_trace_when_it_expires():
    amounts = [1.5, 1e25, 1.5, 1.5, 1.5, 1.5]
    events = Batch.of(
        {"payer": ["a"] * 6, "payee": ["b"] * 6, "amount": amounts}, np.arange(6) * 60
    )
    last = snapshots({**KEYS, "window": "3m", "every": "1m", "fields": ["amount"]}, events)[-1]
    assert np.nanmax(last.attributes[0].values) == 1.5


def test_a_gap_of_a_month_costs_no_refits_and_time_moves_on():
    month = 30 * 24 * 60
    events = Batch.concat([stream(10), stream(range(month, month + 4), {month + 2: clique()})])
    output = replay(KEYS, events)
    assert len(output.scored) == 14
    assert firing(output)[0]["time"] == "1970-01-31T00:03:00Z"


def test_late_and_future_events_leave_windows_as_they_were():
    events = stream(12, {9: clique()})
    strays = Batch.of({"payer": ["x", "y"], "payee": ["u1", "u2"]}, [5, 4.07e9])
    mixed = Batch.concat([events[:900], strays, events[900:]])
    assert_same_results(replay(KEYS, events), replay(KEYS, mixed))


def test_text_in_a_numeric_field_is_a_dead_letter_and_missing_values_are_not():
    odd = [("a", "b", {"amount": value}) for value in ("lots", None, "NaN", "12.5")]
    output = replay({**KEYS, "fields": ["amount"]}, stream(8, {0: odd}))
    (letter,) = output.dead_letters
    assert "amount" in letter.reason
    assert letter.event["amount"] == "lots"
    assert np.isfinite(output.scored[-1].surprise).all()


def test_ids_are_kept_exactly_and_apart_by_type():
    columns = {"payer": ["007", "7", "device:7"], "payee": [str(2**53 + 1)] * 3, "device": [7] * 3}
    keys = {**KEYS, "relations": [{"from": "payer", "to": "device"}]}
    (graph,) = snapshots(keys, Batch.of(columns))
    assert set(graph.names.strings()) == {"007", "7", "node:device:7", "device:7", str(2**53 + 1)}


def test_an_alert_from_a_window_cut_short_says_so():
    keys = {**KEYS, "window": "4m", "every": "1m", "max_edges": 250}
    (alert,) = firing(replay(keys, stream(24, {20: clique()}, each=50)))
    assert alert["cut_short"]
    assert "cut short by the edge limit" in alert["summary"]
    assert sorted(alert["nodes"]) == RING


def test_churning_nodes_are_evicted_counted_and_accounted_for():
    lane = Lane("rings", monitor_settings(**KEYS, max_nodes=1000))
    assert lane.monitor.standing("u1") == "warming up"
    events = stream(30, accounts=10**9)
    assert not lane.process(events).alerts
    status = lane.status()
    assert status["gauges"]["entities"] <= 1000
    assert status["counters"]["evicted_nodes"] > 7000
    assert status["counters"]["dropped_edges"] == 0
    assert lane.monitor.standing(events.column("payer").string(0)) == "evicted"


def test_tails_recover_from_a_calm_start_and_are_not_moved_by_one_large_incident():
    chance, tails, none = np.random.default_rng(0), Tails(1), np.full(500, -1)
    tails.update(np.zeros((1, 500)), none, -1, 1)
    for _ in range(60):
        tails.update(chance.exponential(2, (1, 500)), none, -1, 1)
    rare = np.array([[2 * np.log(1e3), 2 * np.log(1e5)]])
    np.testing.assert_allclose(tails.surprises(rare), [[3, 5]], rtol=0.15)
    tails.update(np.full((1, 500), 40.0), np.zeros(500, int), -1, 1)
    np.testing.assert_allclose(tails.surprises(rare), [[3, 5]], rtol=0.15)
    assert (np.diff(tails.surprises(np.linspace(-50, 200, 5000)[None])) > 0).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window": None}, "needs a 'window'"),
        ({"to": "payer"}, "different fields"),
        ({"shards": 2}, "one lane"),
        ({"window": "1d", "every": "1s"}, "at most 10,000"),
        ({"types": {"payor": "account"}}, "payor"),
        ({"nodes": {"fields": ["age"]}}, "'topic' or a 'file'"),
        ({"detector": "dominnt"}, "did you mean 'dominant'"),
        ({"detector": {"name": "dominant", "epoch": 5}}, "epoch"),
        ({"detector": {"name": "dominant", "dropout": 2}}, "dropout"),
        ({"detector": "dominant", "device": "cuda:99"}, "not available"),
        ({"detector": {"name": "midas", "decay": 3}}, "decay"),
    ],
)
def test_bad_settings_are_refused_at_the_start(keys, message):
    with pytest.raises(ValueError, match=message):
        Lane("rings", monitor_settings(**{**KEYS, **keys}))
