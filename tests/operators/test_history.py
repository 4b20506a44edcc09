import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream import snapshot
from stream.column import Column
from stream.commands import AddSilence
from stream.history import TRACE_POINTS
from stream.peaks import MAX_PEAKS
from stream.recent_scores import DEPTH, RecentScores
from tests.operators.rig import MONDAY, Rig, ToldSettings


def traffic(count=30_000, seed=0):
    """Calibrated noise, with a few attacks that last."""
    random = np.random.default_rng(seed)
    surprise = -np.log10(random.random(count))
    who = np.char.add("u", random.integers(300, size=count).astype(str))
    lead = random.choice(["amount", "country", "device"], count)
    for start in range(5_000, count, 9_000):
        surprise[start : start + 300 : 2], lead[start : start + 300] = 9, "amount"
    return {"surprise": surprise, "who": who, "lead": lead}


def watched(threshold, events, batch=4096):
    rig = Rig(pay=ToldSettings(threshold=threshold))
    opened = [
        alert
        for start in range(0, len(events["who"]), batch)
        for alert in rig.feed(
            **{name: cells[start : start + batch] for name, cells in events.items()}
        )
    ]
    return rig, opened


def preview(rig, value, **keys):
    change = {"monitor": "pay", "value": value, **keys}
    return rig.ask("pay", {"ask": "preview", "change": change})[0]


@pytest.mark.parametrize("current, proposed", [(5, 5), (5, 3), (3, 4), (5, 10), (5, "1/hour")])
def test_a_preview_lists_the_incidents_that_the_threshold_really_raises(current, proposed):
    rig, now = watched(current, traffic())
    _, really = watched(proposed, traffic())
    found = preview(rig, proposed)
    assert found["complete"]
    assert (found["count"], found["current_count"]) == (len(really), len(now))
    assert [each["time"] for each in found["incidents"]] == [each["opened"] for each in really]


def test_a_preview_is_close_where_incidents_run_into_one_another():
    rig, _ = watched(5, traffic())
    assert preview(rig, 2.2)["count"] == pytest.approx(len(watched(2.2, traffic())[1]), rel=0.1)


def test_batch_size_does_not_change_a_preview():
    small, large = (watched(4, traffic(6_000), batch)[0] for batch in (7, 4096))
    assert preview(small, 3) == preview(large, 3)


def test_a_preview_admits_what_it_has_forgotten():
    rig, _ = watched(5, traffic())
    assert not preview(rig, 1.1)["complete"]


def test_a_preview_heeds_overrides_silences_and_severity(rig):
    rig.tell(a=7, b=7, c=12, d=4)
    assert [each["entity"] for each in preview(rig, 8, entity="a")["dropped"]] == ["a"]
    assert [each["change"] for each in preview(rig, 3)["incidents"]] == ["kept"] * 3 + ["new"]
    assert preview(rig, 10, severity="critical")["count"] == 1
    rig.submit(AddSilence(monitor="pay", id="s", entity="d"))
    assert preview(rig, 3)["count"] == 4  # So that it can be tuned while it is silenced.
    rig.submit(AddSilence(monitor="pay", id="planned", entity="d", learn=False))
    assert preview(rig, 3)["count"] == 3


def test_a_long_attack_neither_fills_the_memory_nor_wipes_it(rig):
    rig.tell(quiet=4)
    rig.calm(600)
    rig.feed(who=["attacker"] * 20_000, surprise=[30] * 20_000)
    assert len(rig.engine.lanes["pay"].judge.history.peaks.all()) < 100
    listed = preview(rig, 3)["incidents"]
    assert [(each["entity"], each["count"]) for each in listed] == [
        ("quiet", 1),
        ("attacker", 20_000),
    ]


def test_memory_is_bounded_and_survives_a_restart():
    events = traffic(400_000)
    rig, _ = watched(3, events)
    lane = rig.engine.lanes["pay"]
    assert len(lane.judge.history.peaks.all()) <= 4 * MAX_PEAKS
    assert len(lane.status()["trace"]) == TRACE_POINTS
    assert preview(rig, 4)["since"] > (MONDAY + 86_400) * 10**6

    restarted = Rig(pay=ToldSettings(threshold=3))
    restarted.engine.restore(snapshot.decode(snapshot.encode(rig.engine.state())))
    for question in ({"ask": "peaks"}, {"ask": "why", "entity": "u7"}):
        assert restarted.ask("pay", question) == rig.ask("pay", question)
    assert preview(restarted, 4) == preview(rig, 4)
    assert restarted.engine.lanes["pay"].status() == lane.status()


def test_one_event_from_the_future_leaves_the_past_in_place(rig):
    rig.tell(a=4)
    rig.feed(times=[MONDAY + 10**9], who=["b"], surprise=[2])
    rig.calm(5)
    assert preview(rig, 3)["until"] < (MONDAY + 60) * 10**6


@given(
    st.lists(st.sampled_from(["a", "b", "c", None]), min_size=1, max_size=40), st.integers(1, 40)
)
def test_each_entity_keeps_its_last_scores_in_order(names, batch):
    recent, keys, numbers = RecentScores(64), Column.of(names).keys, np.arange(len(names))
    for start in range(0, len(names), batch):
        rows = slice(start, start + batch)
        recent.record(keys[rows], numbers[rows], numbers[rows] / 2, 6, -1)
    expected = [(at, at / 2, 6, -1) for at, name in enumerate(names) if name == "a"]
    assert recent.of("a") == expected[-DEPTH:]


def test_a_busy_entity_outlasts_a_flood_of_new_ones():
    names = [name for number in range(5_000) for name in ("busy", f"once{number}")]
    recent, zeros = RecentScores(64), np.zeros(len(names))
    recent.record(Column.of(names).keys, np.arange(len(names)), zeros, zeros, -1)
    assert len(recent.of("busy")) == DEPTH
    assert (recent.of("once0"), recent.evicted) == ([], 5_001 - 64)
