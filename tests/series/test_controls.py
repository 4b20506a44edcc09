"""What operators set, say and are told."""

import numpy as np
import pytest

from stream.batch import Batch
from stream.commands import AddSilence, Feedback, SetThreshold
from stream.units import SECOND
from tests.replay import firing, replay
from tests.series.streams import DAY, MONDAY, fleet, lane_of, noise, place, points, reasons, series


def spiked(length=900, **spikes):
    values = noise(length)
    for at, size in spikes.items():
        values[int(at[2:])] += size
    return points(values)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, [500, 600, 700]),
        ({"direction": "up"}, [500, 700]),
        ({"direction": "down"}, [600]),
        ({"min_change": 30}, [600, 700]),
        ({"min_change": "50%"}, [700]),
    ],
)
def test_direction_and_min_change(keys, expected):
    output = replay(series(**keys), spiked(at500=15, at600=-40, at700=80))
    assert [place(alert) for alert in firing(output)] == expected


def test_fixed_limits_alert_during_warm_up_and_never_become_normal():
    values = noise(600)
    values[3], values[300:] = 20, 200
    keys = {"above": 150, "below": 50, "threshold": 1000, "min_change": 999, "new_normal": "5m"}
    output = replay(series(**keys), points(values))
    low, high = firing(output)
    assert low["summary"] == "v is 20, below the limit of 50"
    assert high["summary"].startswith("v is 200, above the limit of 150, expected")
    assert reasons(output) == ["quiet", "end of input"]


def test_what_is_marked_normal_stops_alerting_and_worse_still_does():
    events, lane = spiked(at500=20, at600=21, at700=60), lane_of(series())
    (alert,) = firing(lane.process(events[:550]))
    lane.apply(Feedback(monitor="watched", incident=alert["incident"], verdict="normal"))
    assert [place(alert) for alert in firing(lane.process(events[550:]))] == [700]


@pytest.mark.parametrize(
    ("verdict", "reason"), [("normal", "marked normal"), ("confirmed", "end of input")]
)
def test_feedback_on_an_open_shift(verdict, reason):
    events, lane = points(noise(1500) + 20 * (np.arange(1500) >= 500)), lane_of(series())
    output = lane.process(events[:520])
    command = Feedback(monitor="watched", incident=output.alerts[0]["incident"], verdict=verdict)
    output.extend(lane.apply(command)).extend(lane.process(events[520:])).extend(lane.finish())
    assert reasons(output) == [reason]


def test_maintenance_is_not_learned():
    values = noise(1200)
    values[500:900] += 40
    values[1000] += 40
    lane = lane_of(series())
    start, until = ((MONDAY + 60 * minute) * SECOND for minute in (500, 900))
    lane.apply(AddSilence(monitor="watched", id="work", start=start, until=until, learn=False))
    assert [place(alert) for alert in firing(lane.process(points(values)))] == [1000]


def test_a_threshold_changes_live():
    events, lane = spiked(at500=15, at700=15), lane_of(series())
    assert firing(lane.process(events[:600]))
    lane.apply(SetThreshold(monitor="watched", value=500))
    assert not firing(lane.process(events[600:]))


@pytest.mark.parametrize("keys", [{}, {"every": "1m"}])
def test_a_scheduled_reporter_that_stops_alerts(keys):
    table = noise(800).reshape(-1, 2)
    table[200:260, 1] = np.nan
    alert, resolved = replay(series(entity="host", **keys), fleet(table)).alerts
    assert (alert["entity"], alert["pattern"]) == ("h1", "silence") and 202 < place(alert) < 207
    assert alert["summary"].endswith("usually one every 1m") and 255 < place(resolved) < 280
    assert not replay(series(entity="host", silence=False, **keys), fleet(table)).alerts


def test_silence_is_found_by_ticks_and_only_on_a_schedule():
    scheduled, sporadic = lane_of(series()), lane_of(series())
    scheduled.process(points(noise(200)))
    times = MONDAY + np.random.default_rng(0).exponential(60, 200).cumsum()
    sporadic.process(Batch.of({"v": noise(200)}, times))
    assert firing(scheduled.tick(900 * SECOND)) and not sporadic.tick(DAY * SECOND).alerts


def test_progress_tells_of_warm_up_and_cycles():
    events, lane = points(noise(9 * 24), 3600), lane_of(series())
    lane.process(events[:11])
    assert lane.status()["learning"] == (10, 20) and len(lane.status()["notes"]) == 2
    lane.process(events[11:60])
    assert lane.status()["learning"] is None
    assert lane.status()["notes"] == ["has not yet learned the weekly cycle"]
    lane.process(events[60:])
    assert not lane.status()["notes"]


def test_drift_is_a_notice_and_a_gauge_that_recovers():
    events = points(noise(1500) + 10 * (np.arange(1500) >= 500))
    lane = lane_of(series(direction="down", new_normal="3h"))
    assert not lane.process(events[:500]).notices
    output = lane.process(events[500:600])
    (notice,) = output.notices
    assert (notice["notice"], notice["fields"], output.alerts) == ("drift", ["v"], [])
    assert lane.status()["gauges"]["drift"] == 1
    lane.process(events[600:])
    assert lane.status()["gauges"]["drift"] == 0
