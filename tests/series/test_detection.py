"""What the default detector finds, and what it leaves alone."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.series_alerts import autoregressive
from detectors import AutoSeries
from stream.batch import Batch
from tests.replay import assert_repeatable, firing, replay, surprises
from tests.series.streams import (
    DAY,
    HOUR,
    MONDAY,
    arrivals,
    counts,
    fleet,
    noise,
    place,
    points,
    reasons,
    series,
)

STEP = 300
PER_DAY = DAY // STEP


def watch(values, step=60, **keys):
    return replay(series(**keys), points(values, step))


def places(output, step=60, after=0):
    found = (place(alert, step) for alert in firing(output))
    return [at for at in found if at >= after]


def daily(days, amplitude=30, seed=0):
    return noise(days * PER_DAY, seed) + amplitude * np.sin(
        np.arange(days * PER_DAY) * 2 * np.pi / PER_DAY
    )


def office_hours(hours, weekdays=None):
    working = (hours >= 9) & (hours < 17) & (True if weekdays is None else weekdays < 5)
    return noise(len(hours)) + 60 * working


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_a_stream_with_nothing_wrong_stays_within_its_budget(memory):
    output = watch(autoregressive(20 * 1440, memory, np.random.default_rng(0)), threshold="1/day")
    assert 2 <= len(firing(output)) <= 30


def test_planted_spikes_are_found_in_a_hundred_streams():
    table = noise(1100 * 100).reshape(-1, 100)
    table[1000 + np.arange(100), np.arange(100)] += 8 * (-1) ** np.arange(100)
    output = replay(series(entity="host", threshold="1/day"), fleet(table))
    found = {a["entity"] for a in firing(output) if a["entity"] == f"h{place(a) - 1000:.0f}"}
    assert len(found) >= 99 and len(firing(output)) <= 103


def test_a_constant_ignores_a_millionth_and_alerts_on_tenfold():
    values = np.full(1500, 42.0)
    values[1000:] *= 1 + 1e-6
    values[[1200, 1300]] = 420
    output = watch(values, threshold="1/day")
    assert places(output) == [1200, 1300] and np.isfinite(surprises(output)[20:]).all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (-1, 0)])
def test_units_do_not_matter(scale, offset):
    values = noise(800) + 12 * (np.arange(800) == 600)
    assert places(watch(values * scale + offset)) == places(watch(values)) == [600]


@pytest.mark.parametrize("size", [15, 1e8, 1e300])
@pytest.mark.parametrize("first", [0, 10, 500])
def test_an_anomaly_does_not_hide_the_next(size, first):
    values = noise(1500)
    values[first] += size
    values[[900, 920]] += 15
    assert places(watch(values)) == [first] * (first > 20) + [900, 920]


def test_two_hundred_anomalies_in_a_row_are_one_incident_each_scored_as_alone():
    values = noise(2000)
    values[1000:1200] += 30
    values[1500:1700] += 30
    output = watch(values, step=1)
    assert [place(alert, 1) for alert in output.alerts] == [1000, 1202, 1500, 1702]
    assert surprises(output)[1000:1200].min() > 0.8 * surprises(output)[1000]


@pytest.mark.parametrize("shift", [2.5, -4, 8, 1000])
def test_a_level_shift_is_one_incident_that_closes_as_the_new_normal(shift):
    values = noise(3500) + shift * (np.arange(3500) >= 1500)
    values[3000] += 12
    output = watch(values)
    first, second = places(output)
    assert 1500 <= first <= 1530 and second == 3000
    assert reasons(output) == ["new normal", "quiet"]


def test_a_noisier_new_normal_is_one_incident():
    values = np.concatenate([noise(1000), 10 * noise(2000, 1)])
    assert reasons(watch(values)) == ["new normal"]


@pytest.mark.parametrize("per_day", [3, 10, -100])
def test_a_slow_leak_is_one_incident_and_is_not_learned_as_growth(per_day):
    days = np.arange(12 * PER_DAY) / PER_DAY
    output = watch(noise(len(days)) + per_day * np.maximum(days - 6, 0), STEP)
    (began,) = places(output, STEP)
    assert 6 < began / PER_DAY < 8 and reasons(output) == ["end of input"]


def test_a_leak_under_a_daily_cycle_is_found():
    days = np.arange(14 * PER_DAY) / PER_DAY
    output = watch(daily(14) + 5 * np.maximum(days - 8, 0), STEP)
    (began,) = places(output, STEP, after=2 * PER_DAY)
    assert 8 < began / PER_DAY < 10 and reasons(output)[-1] == "end of input"


@pytest.mark.parametrize("amplitude", [0, 30])
def test_steady_growth_is_normal_and_hides_nothing(amplitude):
    values = daily(12, amplitude) + 0.05 * np.arange(12 * PER_DAY)
    values[3000] += 15
    assert places(watch(values, STEP), STEP, after=2 * PER_DAY if amplitude else 0) == [3000]


@pytest.mark.parametrize("size", [30, -30])
def test_an_anomaly_on_steady_growth_ends_when_the_series_is_back_on_its_line(size):
    values = noise(2000) + 0.1 * np.arange(2000)
    values[1200:1400] += size
    output = watch(values, step=1)
    assert [place(alert, 1) for alert in output.alerts] == [1200, 1402]


def test_growth_that_levels_off_is_no_trend():
    values = noise(12_000) + 20 * (1 - np.exp(-np.arange(12_000) / 3000))
    assert not places(watch(values))


def test_a_series_that_wakes_up_is_neither_stuck_in_an_incident_nor_blind():
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 2, 3000) * (rng.random(3000) < 0.1) * (np.arange(3000) > 500)
    values[2500] = 20
    assert places(watch(values, STEP), STEP, after=1000) == [2500]


def test_noise_that_wanders_on_every_time_scale_stays_near_its_budget():
    rng, raised = np.random.default_rng(0), 0
    for _ in range(10):
        steps = rng.standard_t(2, 10_000) * (rng.random(10_000) < 0.02)
        raised += len(places(watch(noise(10_000) + steps.cumsum(), threshold="1/day")))
    assert raised <= 3 * 10 * 10_000 / 1440


@pytest.mark.parametrize("offset", [0, -0.5])
def test_the_expected_range_is_negative_only_if_the_series_has_been(offset):
    values = np.exp(noise(1000, level=0)) + offset
    values[-1] = 1e5
    low, _ = firing(watch(values))[-1]["evidence"][0]["expected"]
    assert low < 0 if offset else low == 0


def test_a_stuck_sensor_alerts_until_it_moves():
    values = noise(2000)
    values[1000:1400] = values[1000]
    alert, resolved = watch(values).alerts
    assert 1000 < place(alert) < 1012 and "is stuck at" in alert["summary"]
    assert (place(resolved), resolved["reason"]) == (1402, "quiet")


@pytest.mark.parametrize("factor", [0.05, 2.5])
def test_a_changed_shape_is_found(factor):
    values = noise(2200, level=0)
    values[2000:] *= factor
    found = places(watch(values + 100, threshold=4), after=2000)
    assert 2000 <= found[0] < 2100


def test_a_value_that_is_normal_by_day_alerts_at_night():
    values = daily(6)
    night = 5 * PER_DAY + 3 * PER_DAY // 4
    values[night] = 100
    output = watch(values, STEP)
    assert places(output, STEP, after=PER_DAY + 30) == [night]
    low, high = firing(output)[-1]["evidence"][0]["expected"]
    assert 58 < low < 70 < high < 82


@pytest.mark.parametrize("step", [STEP, HOUR])
def test_weekends_are_learned_and_a_missing_workday_alerts(step):
    seconds = np.arange(0, 5 * 7 * DAY, step)
    values = office_hours(seconds // HOUR % 24, seconds // DAY % 7)
    holiday = seconds // DAY == 30
    values[holiday] = noise(holiday.sum(), 1)
    found = places(watch(values, step), step, after=9 * DAY // step)
    assert found[0] * step == 30 * DAY + 9 * HOUR and found[-1] * step < 31 * DAY


@pytest.mark.parametrize("start", ["2024-03-21", "2024-10-17"])
def test_daylight_saving_does_not_alert_once_the_zone_is_configured(start):
    zone = ZoneInfo("Europe/Berlin")
    times = int(datetime.fromisoformat(start + "T00:00Z").timestamp()) + np.arange(
        0, 14 * DAY, STEP
    )
    hours = np.array([datetime.fromtimestamp(time, zone).hour for time in times])
    events = Batch.of({"v": office_hours(hours)}, times)

    def alerts(**keys):
        found = firing(replay(series(**keys), events))
        return [alert for alert in found if place(alert, 1) + MONDAY > times[3 * PER_DAY]]

    assert alerts() and not alerts(timezone="Europe/Berlin")


def test_a_new_daily_job_alerts_for_some_days_and_is_then_learned():
    values = daily(20).reshape(20, -1)
    values[8:, 24:30] += 40
    days = [at // PER_DAY for at in places(watch(values.ravel(), STEP), STEP, 2 * PER_DAY)]
    assert days[:2] == [8, 9] and days[-1] < 14


def test_a_nightly_spike_that_starts_at_any_minute_of_its_hour_is_learned():
    values = noise(14 * PER_DAY).reshape(14, -1)
    values[np.arange(14), 36 + np.random.default_rng(0).integers(12, size=14)] += 60
    values[13, 150] += 60
    assert places(watch(values.ravel(), STEP), STEP, 6 * PER_DAY) == [13 * PER_DAY + 150]


def test_one_entity_going_quiet_alerts_and_rare_events_do_not():
    rng = np.random.default_rng(0)
    table = rng.poisson([30, 30, 0.05, 0.5], (900, 4))
    table[700:730, 1] = 0
    output = replay(counts(threshold=4.5), arrivals(table))
    (alert,) = firing(output)
    assert alert["entity"] == "h1" and 701 <= place(alert) <= 705


@pytest.mark.parametrize("rate", [5, 50])
def test_a_partial_first_interval_does_not_hide_a_steady_count_stopping(rate):
    table = np.full(320, rate)
    table[0], table[300:310] = 2, 0
    (alert,) = firing(replay(counts(threshold=6), arrivals(table)))
    assert place(alert) == 301


def test_a_patient_attacker_is_not_learned_under_never():
    values = noise(9000) + np.maximum(np.arange(9000) - 2000, 0) // 500 * 0.5
    assert reasons(watch(values, new_normal="never"))[-1] == "end of input"


def test_cycles_survive_restarts():
    values = daily(3)[::3]
    values[250] += 30
    assert_repeatable(series(), points(values, 3 * STEP), (7,))


@given(
    st.lists(st.sampled_from([0, 0, 1, -1, 1e-300, 5.5, 1e18, -1e308]), min_size=8, max_size=60),
    st.integers(1, 9),
    st.sampled_from([0, 1, HOUR, 40 * DAY]),
)
@settings(max_examples=100)
def test_scores_are_finite_whatever_the_values(values, repeats, step):
    values = np.tile(np.repeat(values, repeats), 5)
    scores = AutoSeries().fit(values, times=step * np.arange(len(values))).decision_scores_
    assert np.isfinite(scores[20:]).all() and (scores[20:] >= 0).all()
