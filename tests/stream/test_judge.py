"""Thresholds and incidents, with a monitor whose surprises the test chooses."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream.batch import Batch
from stream.commands import AddSilence, Feedback, SetThreshold
from stream.errors import InputError
from stream.incidents import MAX_OPEN
from stream.lane import Lane
from stream.monitors.base import Finding, Monitor, Progress, Scores
from stream.settings import MonitorSettings
from stream.threshold import Threshold
from stream.units import MINUTE, SECOND
from tests.replay import firing, replay


class Echo(Monitor):
    resolve_after_items = 500

    def process(self, events, judge):
        leads = events.column("lead").strings()
        judge.assess(
            Scores(
                events.time,
                events.column("surprise").numbers,
                events.entity(["who"]),
                leads=lambda rows: [leads[row] for row in rows],
                explain=lambda row: Finding(f"row {events.position[row]}", [{"field": "x"}]),
                events=events,
            )
        )

    def progress(self):
        return Progress()


class EchoSettings(MonitorSettings):
    kind: str = "echo"

    def scored_fields(self):
        return ["surprise", "lead", "who"]

    def build(self):
        return Echo()


def stream_of(length, spikes, spacing=0.01):
    """`spikes` maps a row to its entity, its lead and, optionally, its surprise."""
    columns = {"surprise": [0.0] * length, "who": ["usual"] * length, "lead": [None] * length}
    for row, (who, lead, *surprise) in spikes.items():
        columns["surprise"][row] = surprise[0] if surprise else 9.0
        columns["who"][row], columns["lead"][row] = who, lead
    return Batch.of(columns, time=np.arange(length) * spacing)


def story(output):
    return [(alert["status"], alert["count"]) for alert in output.alerts]


SIX = EchoSettings(threshold=6)


def test_a_shared_entity_or_lead_joins_an_incident_and_nothing_else_does():
    spikes = {10: ("a", "x"), 11: ("a", "y"), 12: ("b", "y"), 13: ("c", "z")}
    ended = [alert for alert in replay(SIX, stream_of(1000, spikes)).alerts if "reason" in alert]
    assert [(alert["entities"], alert["count"]) for alert in ended] == [(["a", "b"], 3), (["c"], 1)]


@pytest.mark.parametrize(("gap", "incidents"), [(500, 1), (501, 2)])
def test_500_quiet_events_resolve_an_incident(gap, incidents):
    events = stream_of(2000, {10: ("a", "x"), 10 + gap: ("a", "x")})
    assert len(firing(replay(SIX, events))) == incidents


def test_five_quiet_minutes_resolve_an_incident_first_in_a_slow_stream():
    resolved = replay(SIX, stream_of(100, {10: ("a", "x")}, spacing=60)).alerts[-1]
    assert (resolved["time"], resolved["reason"]) == ("1970-01-01T00:15:00Z", "quiet")


def test_a_tick_resolves_an_incident_with_no_later_event():
    lane = Lane("m", SIX)
    lane.process(stream_of(20, {19: ("a", "x")}))
    assert not lane.tick(4 * MINUTE).alerts
    assert story(lane.tick(6 * MINUTE)) == [("resolved", 1)]


def test_updates_thin_out_while_an_incident_spreads():
    spikes = {row: (f"host{row}", "x") for row in range(10, 910)}
    alerts = replay(SIX, stream_of(1000, spikes, spacing=1)).alerts
    assert [alert["status"] for alert in alerts] == ["firing", *["updated"] * 4, "resolved"]
    assert (alerts[-1]["count"], len(alerts[-1]["entities"])) == (900, 100)


def test_turning_critical_is_announced_at_once_with_the_worse_evidence():
    events = stream_of(100, {10: ("a", "x", 7), 11: ("a", "x", 12)})
    first, second, _ = replay(EchoSettings(threshold=6, critical=10), events).alerts
    assert (first["severity"], second["severity"]) == ("warning", "critical")
    assert (second["status"], second["summary"], second["score"]) == ("updated", "row 11", 12)


def test_a_silenced_incident_fires_if_it_outlasts_the_silence():
    lane = Lane("m", SIX)
    lane.apply(AddSilence(monitor="m", id="s", entity="a", until=50 * SECOND))
    spikes = {10: ("a", "x"), 20: ("b", "y"), 60: ("a", "x")}
    alerts = firing(lane.process(stream_of(100, spikes, spacing=1)))
    assert [(alert["entity"], alert["origin"]["row"]) for alert in alerts] == [("b", 20), ("a", 60)]


def test_a_threshold_command_holds_from_the_next_event():
    lane, events = Lane("m", SIX), stream_of(100, {10: ("a", "x", 5), 60: ("b", "y", 5)})
    assert not lane.process(events[:50]).alerts
    lane.apply(SetThreshold(monitor="m", value="0.01%"))
    assert [alert["threshold"] for alert in lane.process(events[50:]).alerts] == [4]


def test_marking_an_incident_normal_resolves_it():
    lane = Lane("m", SIX)
    (alert,) = lane.process(stream_of(20, {10: ("a", "x")})).alerts
    output = lane.apply(Feedback(monitor="m", incident=alert["incident"], verdict="normal"))
    assert [alert["reason"] for alert in output.alerts] == ["marked normal"]


@pytest.mark.parametrize("per_second", [0.2, 20])
def test_a_budget_holds_at_any_pace(per_second):
    count = 400_000
    surprise = -np.log10(np.random.default_rng(0).random(count))
    events = Batch.of({"surprise": surprise}, time=np.arange(count) / per_second)
    hours = count / per_second / 3600
    budget = 200 / hours
    found = len(firing(replay(EchoSettings(threshold=f"{budget}/hour"), events)))
    assert 160 < found < 240


def test_open_incidents_are_bounded():
    spikes = {row: (f"who{row}", f"lead{row}") for row in range(MAX_OPEN + 50)}
    output = replay(EchoSettings(threshold=6, resolve_after="1h"), stream_of(2000, spikes))
    assert len(firing(output)) == MAX_OPEN


def test_an_event_from_2099_resolves_nothing():
    events = stream_of(100, {10: ("a", "x"), 90: ("a", "x")})
    events.time[50] = 4_070_908_800 * SECOND
    assert story(replay(SIX, events)) == [("firing", 1), ("resolved", 2)]


@given(
    spikes=st.dictionaries(
        st.integers(0, 1499), st.tuples(st.sampled_from("abcdef"), st.sampled_from("xyz"))
    ),
    spacing=st.sampled_from([0.01, 1, 100, 100_000]),
    batch_size=st.integers(5, 700),
    crash_after=st.sets(st.integers(0, 5)),
)
def test_alerts_depend_on_neither_batches_nor_crashes(spikes, spacing, batch_size, crash_after):
    events, settings = stream_of(1500, spikes, spacing), EchoSettings(threshold="1/day")
    assert (
        replay(settings, events, batch_size, crash_after).alerts == replay(settings, events).alerts
    )


def test_a_flood_within_one_instant_is_counted_whole_at_any_batch_size():
    flood = {row: ("a", "x", 7 + row / 400) for row in range(20, 1500)}
    events = stream_of(1600, {5: ("b", "y"), **flood, 900: ("c", "x")}, spacing=0)
    whole = replay(SIX, events)
    assert (whole.alerts[-1]["count"], whole.alerts[-1]["score"]) == (1480, 10)
    assert replay(SIX, events, batch_size=1).alerts == whole.alerts


@pytest.mark.parametrize("text", ["", "fast", "0", "-3", "0.001", "100%", "1/blink", "nan", "1%/h"])
def test_a_meaningless_threshold_is_refused(text):
    with pytest.raises(InputError, match="is not a threshold"):
        Threshold.parse(text)
