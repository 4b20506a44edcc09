"""Intervals, order, gaps and bounds: what holds whichever detector is chosen."""

import numpy as np
import pytest
from pydantic import ValidationError

from stream.batch import Batch
from stream.errors import InputError
from stream.monitors.series.attendance import GAP_INTERVALS
from stream.units import SECOND
from tests.replay import assert_repeatable, assert_same_results, firing, replay, surprises
from tests.series.streams import (
    DAY,
    MONDAY,
    arrivals,
    counts,
    fleet,
    lane_of,
    noise,
    place,
    points,
    reasons,
    series,
)

DETECTORS = pytest.mark.parametrize("detector", ["auto", "zscore"])


def traffic(length=120, hosts=3, rate=40):
    return np.random.default_rng(2).poisson(rate, (length, hosts))


@DETECTORS
def test_a_burst_is_dated_by_its_intervals_end_and_explained(detector):
    table = traffic()
    table[100, 1] = 200
    output = replay(counts(detector=detector), arrivals(table))
    alert, resolved = output.alerts
    assert (alert["entity"], place(alert), place(resolved)) == ("h1", 101, 104)
    assert alert["summary"].startswith("count of events per 1m is 200, expected ")
    (evidence,) = alert["evidence"]
    assert evidence["actual"] == 200 and 0 <= evidence["expected"][0] < 40 < evidence["expected"][1]
    assert alert["series"]["actual"] == table[37:101, 1].tolist()
    assert alert["series"]["time"][-1] == alert["time"]
    assert len({len(line) for line in alert["series"].values()}) == 1


@pytest.mark.parametrize(("aggregate", "scored"), [("count", 49), ("sum", 49), ("mean", 50)])
def test_a_partial_count_or_sum_is_not_scored(aggregate, scored):
    output = replay(counts(aggregate=aggregate, value="v"), arrivals(traffic(50, 1)))
    assert len(surprises(output)) == scored
    assert np.isnan(surprises(output)).sum() == 20


@DETECTORS
def test_a_quiet_topic_alerts_on_ticks_alone(detector):
    lane = lane_of(counts(detector=detector))
    assert not lane.process(arrivals(traffic(rate=100))).alerts
    (alert,) = lane.tick(100 * SECOND).alerts
    assert sorted(alert["entities"]) == ["h0", "h1", "h2"]
    assert alert["evidence"][0]["actual"] == 0
    for days in (1, 2, 30):
        assert not lane.tick(days * DAY * SECOND).alerts


def test_a_month_long_gap_is_one_incident_and_bounded_work():
    before = arrivals(traffic(60, 2, 100))
    after = Batch(before.time + 30 * DAY * SECOND, *list(vars(before).values())[1:])
    events = Batch.concat([before, after])
    output = replay(counts(), events)
    assert [place(alert) for alert in output.alerts] == [61, 30 * 1440 + 3]
    assert len(surprises(output)) <= 2 * (120 + GAP_INTERVALS)
    assert_same_results(output, replay(counts(), events, 333, {30, 36, 37}))


@DETECTORS
@pytest.mark.parametrize("aggregate", ["sum", "p90"])
def test_intervals_are_repeatable(detector, aggregate):
    table = traffic(70, 2, 8)
    table[45:52, 0] = 0
    events = arrivals(table)
    events.columns["v"].values = events.columns["v"].values + 900 * (events.time > events.time[-60])
    settings = counts(detector=detector, aggregate=aggregate, value="v", new_normal="2m")
    assert_repeatable(settings, events)


@DETECTORS
def test_points_are_repeatable(detector):
    table = noise(900).reshape(-1, 6)
    table[60:, :5] += 30
    table[40:55, 5] = np.nan
    settings = series(detector=detector, entity="host", new_normal="20m")
    assert_repeatable(settings, fleet(table))
    assert_repeatable(settings | {"max_entities": 5, "above": 125}, fleet(table), (7,))


@pytest.mark.parametrize("keys", [{}, {"every": "1m", "max_entities": 5}, {"every": "1m"}])
def test_the_order_of_simultaneous_events_does_not_matter(keys):
    rng = np.random.default_rng(0)
    times, hosts = MONDAY + np.repeat(np.arange(80) * 60, 16), np.tile(np.arange(16) % 8, 80)
    values = noise(len(times)) + 50 * (times == times[-100])

    def run(order):
        events = Batch.of({"v": values[order], "host": hosts[order]}, times[order])
        return replay(series(entity="host", **keys), events, 5)

    first, second = (run(np.lexsort((rng.random(len(times)), times))) for _ in range(2))
    np.testing.assert_allclose(surprises(first), surprises(second))
    told = [[(a["time"], a["entities"]) for a in each.alerts] for each in (first, second)]
    assert told[0] == told[1] != []


@pytest.mark.parametrize("keys", [{}, {"every": "1m"}])
def test_a_widespread_anomaly_is_one_incident_and_unrelated_ones_are_not(keys):
    table = noise(300 * 40).reshape(-1, 40)
    table[200:210, :25] += 30
    table[206, 30] += 30
    table[250, 3:5] += 30
    output = replay(series(entity="host", **keys), fleet(table))
    ended = [alert["entities"] for alert in output.alerts if alert["status"] == "resolved"]
    assert sorted(map(len, ended)) == [1, 1, 1, 25]


@pytest.mark.parametrize("keys", [{}, {"every": "1m", "aggregate": "max"}])
def test_text_is_a_dead_letter_and_missing_values_do_no_harm(keys):
    cells = [str(value) for value in noise(100)]
    cells[30:34] = ["lots", "NaN", "100.5", None]
    cells[90] = "150"
    output = replay(series(**keys), Batch.of({"v": cells}, MONDAY + 60 * np.arange(100)))
    (letter,) = output.dead_letters
    assert (letter.reason, letter.origin["row"]) == ("v is not a number: 'lots'", 30)
    assert [alert["evidence"][0]["actual"] for alert in firing(output)] == [150]


def test_a_future_event_and_a_late_one_change_nothing():
    events = arrivals(traffic())
    strays = Batch.of({"host": ["h0", "h0"], "v": [1, 1]}, [4_070_908_800, MONDAY - 7 * DAY])
    mixed = Batch.concat([events[:5000], strays, events[5000:]])
    assert_same_results(replay(counts(), events), replay(counts(), mixed))


@pytest.mark.parametrize("keys", [{}, {"every": "1m"}])
def test_a_flood_of_names_is_evicted_and_spares_the_established(keys):
    rows = np.arange(6000)
    names = ["steady" if row % 60 == 0 else f"passer{row}" for row in rows]
    values = noise(6000) + 50 * (rows == 5400)
    lane = lane_of(series(entity="host", max_entities=400, **keys))
    output = lane.process(Batch.of({"v": values, "host": names}, MONDAY + rows))
    status = lane.status()
    assert status["gauges"]["entities"] <= 400 and status["counters"]["evicted_entities"] > 2000
    assert [alert["entity"] for alert in firing(output)] == ["steady"]
    assert lane.monitor.standing("passer1") == "evicted"
    assert lane.monitor.standing("steady") is None


def test_passing_entities_are_not_scored_for_ever():
    events = Batch.of({"host": np.arange(2000)}, MONDAY + 60 * np.arange(2000))
    assert len(surprises(replay(counts(), events))) < 15 * 2000


@DETECTORS
def test_a_lasting_shift_closes_as_the_new_normal_unless_that_is_never(detector):
    events = points(noise(900) + 20 * (np.arange(900) >= 500))
    output = replay(series(detector=detector, new_normal="2h"), events)
    assert [place(alert) for alert in output.alerts] == [500, 620]
    assert reasons(output) == ["new normal"]
    never = replay(series(detector=detector, new_normal="never"), events)
    assert reasons(never) == ["end of input"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({}, "needs a value to follow"),
        ({"aggregate": "count"}, "needs an interval"),
        ({"every": "1m", "aggregate": "sum"}, "needs a value"),
        ({"every": "1m", "aggregate": "maen"}, "did you mean 'mean'"),
        ({"every": "1m", "aggregate": "share"}, "needs a condition"),
        ({"value": "v", "timezone": "Mars/Base"}, "not a time zone"),
        ({"value": "v", "min_change": "lots"}, "not a change"),
        ({"value": "v", "above": 1, "below": 2}, "less than above"),
        ({"value": "v", "detector": {"name": "zscore", "windwo": 5}}, "did you mean 'window'"),
        ({"value": "v", "detector": {"name": "zscore", "window": -1}}, "window must be"),
        ({"value": ["a", "b"], "detector": "zscore"}, "follows one value"),
        ({"value": "v", "detector": "collections.Counter"}, "not a series detector"),
    ],
)
def test_bad_settings_name_their_cause(keys, problem):
    with pytest.raises((ValidationError, InputError), match=problem):
        lane_of({"kind": "series", **keys})
