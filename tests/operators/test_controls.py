from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream import snapshot
from stream.column import Column
from stream.commands import AddSilence, RemoveSilence, SetThreshold, UndoThreshold
from stream.controls import MAX_AUDITED, MAX_SILENCES, Controls
from stream.schedule import Schedule
from stream.units import DAY, HOUR, SECOND
from tests.operators.rig import MONDAY, ToldSettings

NAMES = Column.of(["a", "b", "007", None])
changes = st.builds(
    SetThreshold,
    monitor=st.just("m"),
    value=st.sampled_from(["3", "0.001%", "1/hour", None]),
    entity=st.sampled_from([None, "a", "007"]),
    severity=st.sampled_from(["warning", "critical"]),
)


def controls_after(*commands, **settings):
    controls = Controls(ToldSettings(**{"threshold": 6, **settings}))
    for command in commands:
        controls.apply(command)
    return controls


def limits(controls):
    return [
        controls.limits(each, np.full(4, 10.0), NAMES).tolist() for each in ("warning", "critical")
    ]


def test_an_override_outranks_the_monitors_threshold_whichever_came_first():
    controls = controls_after(
        SetThreshold(monitor="m", value=9, entity="007"),
        SetThreshold(monitor="m", value="1/1000s"),
        SetThreshold(monitor="m", value=12, entity="a", severity="critical"),
    )
    assert limits(controls) == [[4, 4, 9, 4], [12, np.inf, np.inf, np.inf]]


def test_shards_share_a_budget():
    assert limits(controls_after(threshold="1/1000s", shards=10))[0] == [5] * 4


@given(st.lists(changes, max_size=6), st.lists(changes, max_size=6))
def test_undo_takes_back_changes_across_a_restart_and_is_itself_recorded(kept, undone):
    controls = controls_after()
    controls.restore(snapshot.decode(snapshot.encode(controls_after(*kept, *undone).state())))
    for _ in undone:
        controls.apply(UndoThreshold(monitor="m"))
    assert limits(controls) == limits(controls_after(*kept))
    assert len(controls.audit) == len(kept) + 2 * len(undone)


def test_an_old_override_outlives_the_audit_trail():
    later = [SetThreshold(monitor="m", value=5)] * MAX_AUDITED
    controls = controls_after(SetThreshold(monitor="m", value=9, entity="a"), *later)
    assert limits(controls)[0] == [9, 5, 5, 5]
    assert len(controls.audit) == len(controls.changes) == MAX_AUDITED


def test_silences_are_bounded_and_those_long_over_make_room():
    silences = (AddSilence(monitor="m", id=str(n), until=HOUR) for n in range(MAX_SILENCES))
    controls = controls_after(*silences)
    assert "at most" in controls.refusal(AddSilence(monitor="m", id="new", reached=0))
    controls.apply(AddSilence(monitor="m", id="new", reached=2 * DAY))
    assert list(controls.silences) == ["new"]
    controls.apply(RemoveSilence(monitor="m", id="new"))
    assert not controls.silenced(np.zeros(4, int), NAMES).any()


def test_a_silence_covers_its_entity_from_its_start_up_to_its_end():
    controls = controls_after(AddSilence(monitor="m", id="s", entity="a", start=0, until=10))
    who = Column.of(["a", "a", "a", "a", "b"])
    times = np.array([-1, 0, 9, 10, 5])
    assert controls.silenced(times, who).tolist() == [False, True, True, False, False]
    assert not controls.silenced(times, who, unlearned_only=True).any()
    assert not controls.silenced(times, None).any()


@given(
    st.sampled_from(["UTC", "Europe/Paris", "America/Los_Angeles", "Pacific/Kiritimati"]),
    st.lists(st.integers(MONDAY, MONDAY + 366 * 86400), min_size=1, max_size=60),
)
def test_a_schedule_follows_the_local_clock_all_year(zone, seconds):
    nights = Schedule(days=["sat", "tue"], start="18:00", end="06:00", timezone=zone)
    holidays = Schedule(dates=["12-25", "2027-03-28"], timezone=zone)
    controls = controls_after(
        AddSilence(monitor="m", id="n", schedule=nights, learn=False),
        AddSilence(monitor="m", id="h", schedule=holidays, learn=False),
    )

    def is_covered(second):
        at = datetime.fromtimestamp(second, ZoneInfo(zone))
        at_night = (at.weekday() in (5, 1) and at.hour >= 18) or (
            at.weekday() in (6, 2) and at.hour < 6
        )
        return at_night or f"{at:%m-%d}" in ("12-25", "03-28")

    holiday = [int(datetime(2027, 12, 25, hour, tzinfo=UTC).timestamp()) for hour in (0, 9, 23)]
    times = np.array(seconds + holiday) * SECOND
    expected = list(map(is_covered, seconds + holiday))
    assert controls.silenced(times, None, unlearned_only=True).tolist() == expected
    assert [controls.silenced(time[None], None)[0] for time in times] == expected


@pytest.mark.parametrize(
    "keys, cause",
    [
        ({}, "needs days"),
        ({"dates": ["02-30"]}, "not a date"),
        ({"days": ["sat"], "timezone": "Mars/Olympus"}, "not a time zone"),
        ({"start": "25:00"}, "start"),
    ],
)
def test_a_bad_schedule_names_its_fault(keys, cause):
    with pytest.raises(ValueError, match=cause):
        Schedule(**keys)
