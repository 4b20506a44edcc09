import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from stream import ordering
from stream.batch import Batch
from stream.ordering import Ordering
from stream.units import MINUTE, SECOND

YEAR_2099 = 4_070_908_800
NOW = 1_700_000_000


def released(times, batch_size=4096, lateness=10, every=None):
    order = Ordering(lateness * SECOND, every)
    events, parts = Batch.of({}, time=times), []
    for start in range(0, len(events), batch_size):
        order.add(events[start : start + batch_size], own_horizon=True)
        parts.append(order.release(order.front.reached))
    parts = [part for part in (*parts, order.release_all()) if part is not None]
    return [time // SECOND for part in parts for time in part.time.tolist()], order


@given(st.lists(st.integers(0, 9), min_size=1, max_size=200), st.integers(1, 50))
def test_disorder_within_the_allowance_is_undone(delays, batch_size):
    times = [NOW + second - delay for second, delay in enumerate(delays)]
    assert released(times, batch_size)[0] == sorted(times)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=100), st.integers(1, 20))
def test_every_event_is_released_in_order_counted_late_or_set_aside(times, batch_size):
    out, order = released(times, batch_size)
    assert out == sorted(out) == released(times)[0]
    held = order.state()["held"]
    assert len(out) + order.late + (len(held) if held else 0) == len(times)


def test_one_event_from_2099_is_set_aside_wherever_it_comes():
    usual = list(range(NOW, NOW + 50))
    for place in (0, 1, 25, 50):
        out, order = released([*usual[:place], YEAR_2099, *usual[place:]], batch_size=7)
        assert (out, order.front.refuted, order.late) == (usual, 1, 0)


def test_time_moves_on_after_a_real_gap_of_a_month():
    times = [*range(NOW, NOW + 50), *range(NOW + 2_600_000, NOW + 2_600_050)]
    out, order = released(times, batch_size=1)
    assert (out, order.front.refuted) == (times, 0)


def test_daily_readings_are_not_from_the_future():
    times = list(range(NOW, NOW + 40 * 86_400, 86_400))
    assert released(times, batch_size=1)[0] == times


def test_a_late_event_counts_only_while_its_interval_is_open():
    start = NOW // 60 * 60
    times = [*range(start, start + 55), start + 1, start - 7 * 86_400]
    out, order = released(times, batch_size=1, every=MINUTE)
    assert (len(out), order.late) == (56, 1)


def test_held_events_are_bounded(monkeypatch):
    monkeypatch.setattr(ordering, "MAX_HELD_EVENTS", 100)
    order = Ordering(10**12, None)
    for start in range(0, 1000, 10):
        order.add(Batch.of({}, time=np.arange(start, start + 10)), own_horizon=True)
        order.release(order.front.reached)
    assert len(order.state()["held"]) <= 110
    assert order.forced
