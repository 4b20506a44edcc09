"""The detectors that are chosen by name, and all of them used alone."""

import numpy as np
import pytest
from scipy import stats

from detectors import AutoSeries, MovingZScore, SeasonalHybridESD
from detectors.series._statistics import student_reach, student_surprise
from detectors.series._stl import decompose
from detectors.series.seasonal_hybrid_esd import esd_outliers
from stream.batch import Batch
from tests.replay import assert_repeatable, firing, replay
from tests.series.streams import HOUR, MONDAY, noise, place, points, reasons, series


def hourly(days):
    hours = np.arange(24 * days)
    return noise(len(hours)) + 30 * np.sin(hours * np.pi / 12) + 0.05 * hours


@pytest.mark.parametrize("freedom", [19, 200])
@pytest.mark.parametrize("t", [0.5, 3, 8])
def test_surprises_are_students(t, freedom):
    surprise = student_surprise(float(t), float(freedom))
    assert surprise == pytest.approx(-np.log10(2 * stats.t.sf(t, freedom)), rel=0.01)
    assert student_reach(surprise, float(freedom)) == pytest.approx(t, rel=0.01)


@pytest.mark.parametrize("kind", [AutoSeries, MovingZScore, SeasonalHybridESD])
def test_alone_scoring_changes_nothing_and_skips_missing_values(kind):
    detector = kind().fit(noise(400), times=HOUR * np.arange(400))
    values, times = [100, np.nan, 130, 100], HOUR * np.arange(400, 404)
    scores = detector.decision_function(values, times)
    np.testing.assert_array_equal(scores, detector.decision_function(values, times))
    assert np.isnan(scores[1]) and detector.predict(values, times).tolist() == [0, 0, 1, 0]
    with pytest.raises(ValueError, match="ascending"):
        detector.decision_function(values, times[::-1])


def test_stl_recovers_trend_and_season_past_outliers_and_holes():
    values = hourly(10)
    values[[50, 130]], values[170:176] = 900, np.nan
    trend, season = decompose(values, 24)
    np.testing.assert_allclose(season, 30 * np.sin(np.arange(24) * np.pi / 12), atol=1.3)
    np.testing.assert_allclose(trend[:228], 100 + 0.05 * np.arange(228), atol=1)


def test_esd_finds_the_outliers_and_no_more():
    residuals = noise(300, level=0)
    assert not len(esd_outliers(residuals, 0.05, 30))
    residuals[[5, 6, 200]] = 9, 9, -7
    assert sorted(esd_outliers(residuals, 0.05, 30)) == [5, 6, 200]


def test_stl_finds_a_seasonal_anomaly_and_accepts_a_shift():
    values = hourly(25)
    values[24 * 10 + 6] -= 25
    values[24 * 15 :] += 40
    values[100:103] = np.nan
    settings = series(detector="stl", silence=False)
    output = replay(settings, points(values, HOUR))
    assert [place(alert, HOUR) for alert in firing(output)] == [246, 360]
    assert reasons(output) == ["quiet", "new normal"]
    assert_repeatable(settings, points(values[:260], HOUR), (7,))


def test_the_lstm_finds_a_broken_relation_between_normal_values():
    turn = np.arange(420) / 4
    flow, pressure = np.sin(turn) + 0.03 * noise(420), 50 * np.sin(turn) + noise(420, 1)
    pressure[396:399] = 200 - pressure[396:399]
    events = Batch.of({"flow": flow, "pressure": pressure}, MONDAY + 60 * np.arange(420))
    detector = {"name": "lstm", "window": 6, "steps": 50}
    settings = series(value=["flow", "pressure"], detector=detector)
    (alert,) = firing(replay(settings, events))
    low, high = alert["evidence"][0]["expected"]
    assert place(alert) == 396 and not low <= alert["evidence"][0]["actual"] <= high
    assert_repeatable(settings, events, (7,))
