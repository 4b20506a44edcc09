import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream.batch import Batch
from stream.monitors.series import aggregates, intervals
from stream.units import SECOND
from tests.replay import assert_same_results, firing, replay
from tests.series.streams import MONDAY, arrivals, counts, place

ORACLES = {
    "count": len,
    "sum": np.sum,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "median": np.median,
    "p99.5": lambda values: np.percentile(values, 99.5),
    "distinct": lambda values: len(set(values)),
}


def summed_up(measure, slots, values, times=None, pieces=3):
    aggregate = aggregates.aggregate_for(measure)
    slots, values = np.array(slots), np.array(values, float)
    times = np.zeros(len(slots), int) if times is None else np.array(times) * SECOND
    for rows in np.array_split(np.arange(len(slots)), min(pieces, len(slots))):
        aggregate.add(slots[rows], values[rows], times[rows])
    return aggregate.close(slots.max() + 1)


@pytest.mark.parametrize("measure", ORACLES)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-9, 9)), min_size=1, max_size=30))
def test_agrees_with_numpy(measure, events):
    slots, values = np.array(events).T
    for slot, result in enumerate(summed_up(measure, slots, values)):
        if slot in slots or measure in ("count", "sum", "distinct"):
            assert result == pytest.approx(ORACLES[measure](values[slots == slot]))
        else:
            assert np.isnan(result)


@pytest.mark.parametrize(("measure", "tolerance"), [("p99.5", 0.004), ("distinct", 0.03)])
def test_a_huge_interval_is_condensed_the_same_in_any_order(monkeypatch, measure, tolerance):
    monkeypatch.setattr(aggregates, "MAX_BUFFERED", 1000)
    values, slots = np.random.default_rng(0).random(60_000), np.zeros(60_000, int)
    (result,) = summed_up(measure, slots, values, pieces=20)
    assert result == summed_up(measure, slots, np.sort(values), pieces=7)[0]
    assert result == pytest.approx(ORACLES[measure](values), rel=tolerance)


def test_a_rate_survives_a_reset_and_any_order():
    assert summed_up("rate", [0] * 4, [30, 100, 10, 150], [30, 0, 20, 10]) == pytest.approx([8 / 3])


def test_a_counter_alerts_on_its_rate_and_not_on_a_reset():
    rises = np.random.default_rng(0).poisson(600, 800).astype(float)
    rises[700:704] *= 5
    counter = rises.cumsum()
    counter[400:] -= counter[399]
    events = Batch.of({"v": counter}, MONDAY + 15 * np.arange(800))
    (alert,) = firing(replay(counts(entity=[], value="v", aggregate="rate"), events))
    assert place(alert) == 176 and alert["evidence"][0]["actual"] == pytest.approx(200, rel=0.05)


def test_an_error_rate_is_a_share_of_events():
    events = arrivals(np.full(200, 100))
    minute = (events.time // SECOND - MONDAY) // 60
    failed = np.random.default_rng(0).random(len(events)) < np.where(minute == 150, 0.4, 0.02)
    events = Batch.of({"status": np.where(failed, 503, 200)}, events.time / SECOND)
    (alert,) = firing(replay(counts(entity=[], condition={"status": {">=": 500}}), events))
    percent = failed[minute == 150].sum()
    assert alert["summary"].startswith(
        f"share of matching events per 1m is {percent}%, expected 0%"
    )


def test_a_port_scan_is_a_distinct_count():
    ports = np.random.default_rng(0).choice(["http", "https", "22", "53"], (100, 50)).astype(object)
    ports[80] = np.arange(50).astype(str)
    events = Batch.of({"port": ports.ravel()}, MONDAY + np.repeat(np.arange(100) * 60, 50))
    output = replay(counts(entity=[], value="port", aggregate="distinct"), events)
    (alert,) = firing(output)
    assert alert["summary"].startswith("distinct port per 1m is 50,") and not output.dead_letters


@pytest.mark.parametrize("measure", ["count", "sum", "mean", "p90", "distinct", "rate"])
@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from([1, 3, 40]), st.sampled_from([30, 1000]))
def test_intervals_taken_together_give_what_each_gives_alone(measure, seed, hosts, room):
    """With entities that come and go, gaps short and long, and a table that may fill up."""
    chance = np.random.default_rng(seed)
    pauses = chance.exponential(20, 3000) * chance.choice(
        [1, 50, 9000], 3000, p=[0.99, 0.009, 1e-3]
    )
    names = (np.arange(3000) * hosts // 3000 + chance.integers(min(hosts, 2), size=3000)).astype(
        str
    )
    events = Batch.of({"host": names, "v": chance.poisson(9, 3000)}, MONDAY + pauses.cumsum())
    keys = {"kind": "series", "value": "v", "aggregate": measure, "every": "1m", "threshold": 2}
    keys |= {"entity": "host", "max_entities": room}
    together = replay(keys, events, batch_size=700, crash_after={1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intervals, "_FEWEST_IN_A_STRETCH", 10**9)
        assert_same_results(together, replay(keys, events), tolerance=1e-9)
