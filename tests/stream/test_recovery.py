"""Stop at any batch, restore, and get the alerts of an uninterrupted run."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from connectors.config_file import parse_config
from connectors.decoding.json_events import JsonDecoder
from connectors.demo.show import monitors_yaml
from connectors.demo.simulator import payments
from stream import snapshot
from stream.commands import AddSilence, SetThreshold
from stream.engine import Engine
from stream.monitors.kinds import monitor_settings
from stream.output import Output
from tests.replay import assert_same_results, firing, replay

CONFIG = parse_config(monitors_yaml())


@pytest.fixture(scope="module")
def events():
    seconds = itertools.takewhile(lambda made: made[0] < 20, payments(1_700_000_000))
    records = [record for second, made in seconds if second >= -150 for record in made]
    decoder = JsonDecoder(CONFIG.fields(), "ts")
    return decoder.from_records(records, {"file": "demo"}, np.arange(len(records)))[0]


@pytest.fixture(scope="module", params=list(CONFIG.monitors))
def uninterrupted(request, events):
    monitor = CONFIG.monitors[request.param]
    return monitor, replay(monitor, events)


@settings(max_examples=3)
@given(batch_size=st.integers(200, 3000), stops=st.lists(st.floats(0, 1), min_size=1, max_size=3))
def test_a_crash_at_any_batch_changes_nothing(events, uninterrupted, batch_size, stops):
    monitor, whole = uninterrupted
    assert firing(whole)
    crash_after = {int(stop * (len(events) // batch_size)) for stop in stops}
    assert_same_results(whole, replay(monitor, events, batch_size, crash_after))


def _stored(engine):
    return snapshot.decode(snapshot.encode(engine.state()))


def test_changing_one_monitor_keeps_the_others_and_its_own_controls(events):
    amounts = monitor_settings(kind="event", fields=["amount"], threshold=4)
    before = Engine({"kept": amounts, "changed": amounts, "removed": amounts})
    before.apply(SetThreshold(monitor="changed", value="3"))
    before.apply(AddSilence(monitor="changed", id="night", entity="nobody"))
    planted = int(np.argmax(events.column("amount").numbers > 5000))
    opened = firing(before.process(events[: planted + 1]))

    wider = monitor_settings(kind="event", fields=["amount", "country"])
    after = Engine({"kept": amounts.model_copy(update={"threshold": "5"}), "changed": wider})
    closing = after.restore(_stored(before)).alerts

    assert {(alert["monitor"], alert["reason"]) for alert in closing} == {
        ("changed", "monitor changed"),
        ("removed", "monitor removed"),
    }
    assert {alert["incident"] for alert in closing} <= {alert["incident"] for alert in opened}
    kept, changed = (after.lanes[name].status() for name in ("kept", "changed"))
    assert (kept["learning"], kept["threshold"], kept["open_incidents"]) == (None, "5", 1)
    assert changed["learning"] and changed["threshold"] == "3"
    assert "night" in after.lanes["changed"].judge.controls.silences


def test_every_incident_that_opens_resolves(uninterrupted):
    _, whole = uninterrupted
    resolved = Output(alerts=[alert for alert in whole.alerts if alert["status"] == "resolved"])
    assert sorted(alert["incident"] for alert in firing(whole)) == sorted(
        alert["incident"] for alert in resolved.alerts
    )
    assert len({alert["id"] for alert in whole.alerts}) == len(whole.alerts)
    assert all(alert["summary"] and alert["evidence"] for alert in whole.alerts)
