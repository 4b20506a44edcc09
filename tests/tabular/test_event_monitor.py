"""Input, modes, feedback, drift and recovery of event monitors."""

import json

import numpy as np
import pytest
from pydantic import ValidationError

from stream import snapshot
from stream.batch import Batch
from stream.commands import AddSilence, Feedback
from stream.errors import InputError
from stream.units import SECOND
from tests.replay import assert_repeatable, firing, replay, surprises
from tests.tabular.streams import (
    COUNTRIES,
    alerted_rows,
    choice,
    gaussian,
    lane_for,
    settings_for,
    watch,
)


def eventful(count):
    columns = {**gaussian(count), "country": choice(count, COUNTRIES)}
    columns["user"] = choice(count, [f"u{number}" for number in range(20)], seed=2)
    columns["late"] = [None] * 500 + choice(count - 500, ["x", "y"], seed=3).tolist()
    columns["a"][450], columns["country"][700] = 200, "KP"
    columns["b"][900:] += 60
    columns["c"] = columns["c"].astype(object)
    columns["c"][::17], columns["c"][[30, 600]] = None, "oops"
    return columns


def test_neither_batch_size_nor_crashes_change_the_results():
    columns = eventful(1800)
    settings = settings_for(columns, entity="user", new_normal="5m")
    assert_repeatable(settings, Batch.of(columns), crashes=8)
    whole, crashed = (
        replay(settings, Batch.of(columns), size, stops)
        for size, stops in ((4096, ()), (50, range(36)))
    )
    assert json.dumps(whole.alerts, allow_nan=False) == json.dumps(crashed.alerts)
    assert whole.notices == crashed.notices
    assert "new normal" in [alert.get("reason") for alert in whole.alerts]


def test_missing_values_alert_nobody_and_do_no_harm():
    columns = {**gaussian(3000), "country": choice(3000, COUNTRIES)}
    columns["a"] = columns["a"].astype(object)
    columns["a"][1000:1006] = [None, np.nan, np.inf, "NaN", "", "-Infinity"]
    columns["country"][1500:1503], columns["a"][2500] = [None, "null", "NaN"], "120.5"
    output = watch(columns)
    assert alerted_rows(output) == [2500]
    assert firing(output)[0]["evidence"][0]["actual"] == 120.5
    assert not output.dead_letters


@pytest.mark.parametrize(("count", "bad"), [(1000, [10, 700]), (100, [10])])
def test_text_in_a_numeric_field_is_a_dead_letter(count, bad):
    columns = gaussian(count)
    columns["b"] = columns["b"].astype(object)
    columns["b"][bad] = "lots"
    output = watch(columns)
    assert [letter.origin["row"] for letter in output.dead_letters] == bad
    assert "b is 'lots', which is not a number" in output.dead_letters[0].reason
    assert not firing(output)


@pytest.mark.parametrize(
    ("known", "new", "types"),
    [
        (["007", "010", "12"], "7", {}),
        ([str(2**53 + 1), str(2**53 + 5)], str(2**53 + 3), {}),
        (["1.0", "2.0", "NA", "beta"], "1.5", {}),
        ([200, 404], 301, {"code": "category"}),
    ],
)
def test_codes_are_kept_exactly(known, new, types):
    code = choice(1500, known)
    code[1200] = new
    output = watch({**gaussian(1500), "code": code}, types=types)
    assert alerted_rows(output) == [1200]
    assert firing(output)[0]["evidence"][0]["actual"] == str(new)


@pytest.mark.parametrize(("values", "odd"), [(np.linspace(1, 2, 99), 30), (["x", "y"], "z")])
def test_a_field_that_appears_late_is_picked_up(values, odd):
    late = choice(14_000, values)
    late[:9000], late[13_500] = None, odd
    assert alerted_rows(watch({**gaussian(14_000), "late": late}, threshold=5.5)) == [13_500]


def test_no_field_at_all_is_no_crash():
    output = replay({"kind": "event", "fields": ["absent"]}, Batch.of(gaussian(1000)))
    assert len(surprises(output)) == 1000
    assert not output.alerts


def test_state_is_bounded_under_endless_entities_and_values():
    names = [f"id-{number}" for number in range(60_000)]
    columns = {**gaussian(60_000), "order": names, "user": names}
    lane = lane_for(columns, entity="user", max_entities=1000)
    lane.process(Batch.of(columns))
    progress = lane.monitor.progress()
    assert progress.gauges["entities"] == 1000
    assert progress.counters["evicted_entities"] > 50_000
    assert len(snapshot.encode(lane.monitor.state())) < 2_000_000


@pytest.mark.parametrize("frozen", [False, True])
def test_training_replaces_the_warm_up(frozen):
    columns = {**gaussian(20_000), "country": choice(20_000, COUNTRIES)}
    columns["country"][6000] = "KP"
    columns["a"][7000:] += 60
    events, lane = Batch.of(columns), lane_for(columns, frozen=frozen)
    lane.monitor.train([events[:100], events[100:6000]])
    output = lane.process(events[6000:])
    assert alerted_rows(output) == [6000, 7000]
    assert (np.median(surprises(output)[-1000:]) > 5) == frozen


def test_too_little_training_is_refused():
    with pytest.raises(InputError, match="at least 32 events, and has 5"):
        lane_for(gaussian(5)).monitor.train([Batch.of(gaussian(5))])


@pytest.mark.parametrize("delay", [1, 900])
@pytest.mark.parametrize(("field", "value"), [("a", 120), ("country", "KP")])
def test_an_accepted_incident_stops_its_like_and_nothing_else(field, value, delay):
    columns = {**gaussian(7000), "country": choice(7000, COUNTRIES)}
    columns[field][[2000, 3000, 4000]] = value
    columns["b"][4000], columns["a"][5000], columns["country"][6000] = 120, 900, "XX"
    events, lane = Batch.of(columns), lane_for(columns)
    (alert,) = firing(lane.process(events[: 2000 + delay]))
    lane.apply(Feedback(monitor="watched", incident=alert["incident"], verdict="normal"))
    assert alerted_rows(lane.process(events[2000 + delay :])) == [4000, 5000, 6000]


def test_a_confirmed_incident_never_becomes_normal():
    columns = gaussian(9000)
    columns["a"][2000:] += 60
    events, lane = Batch.of(columns), lane_for(columns)
    (alert,) = firing(lane.process(events[:2100]))
    lane.apply(Feedback(monitor="watched", incident=alert["incident"], verdict="confirmed"))
    assert surprises(lane.process(events[2100:])).min() > 5


def test_maintenance_is_not_learned():
    columns = gaussian(12_000)
    columns["a"][2000:9000] += 60
    columns["a"][11_000] += 60
    lane = lane_for(columns)
    lane.apply(
        AddSilence(
            monitor="watched", id="works", start=2000 * SECOND, until=9000 * SECOND, learn=False
        )
    )
    output = lane.process(Batch.of(columns))
    assert alerted_rows(output) == [11_000]


@pytest.mark.parametrize("method", ["auto", "adwin", "page_hinkley", "off"])
def test_drift_is_a_notice_that_names_its_fields(method):
    country = np.append(choice(6000, COUNTRIES), choice(3000, COUNTRIES[:2]))
    columns = {**gaussian(9000), "country": country}
    columns["b"][6000:] += 6
    lane = lane_for(columns, drift=method, threshold=6)
    output = lane.process(Batch.of(columns))
    named = sorted(name for notice in output.notices for name in notice["fields"])
    assert named == ([] if method == "off" else ["b", "country"])
    assert not output.alerts
    assert 0 < lane.monitor.progress().gauges["drift"] < 1


@pytest.mark.parametrize(
    "detector",
    [
        "iforest",
        {"name": "pyod.models.knn.KNN", "n_neighbors": 3},
        "sklearn.svm.OneClassSVM",
        {"name": "river.anomaly.HalfSpaceTrees", "n_trees": 15, "window_size": 100},
    ],
)
def test_other_detectors_can_be_named(detector):
    columns = {**gaussian(700), "country": choice(700, COUNTRIES)}
    columns["c"][::9] = np.nan
    for name in "abc":
        columns[name][650] = 120
    settings, events = settings_for(columns, detector=detector, threshold=2), Batch.of(columns)
    scores = surprises(replay(settings, events))
    assert scores[650] >= np.nanquantile(scores, 0.97)
    np.testing.assert_allclose(scores, surprises(replay(settings, events, 300, {1})), atol=1e-6)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"detector": "iforrest"}, "did you mean 'iforest'"),
        ({"detector": {"name": "iforest", "n_estimator": 5}}, "did you mean 'n_estimators'"),
        ({"detector": {"name": "iforest", "n_estimators": 0}}, "n_estimators must be"),
        ({"detector": "pathlib.Path"}, "is not a detector"),
        ({"types": {"aa": "number"}}, "did you mean 'a'"),
        ({"fields": ["a", "a"]}, "twice"),
    ],
)
def test_bad_settings_are_named(keys, message):
    with pytest.raises((InputError, ValidationError), match=message):
        watch(gaussian(300), **keys)


def test_the_model_grows_again_after_a_new_normal():
    columns = gaussian(16_000)
    columns["a"][9000:] += 60
    lane = lane_for(columns, new_normal="3m")
    lane.process(Batch.of(columns))
    assert len(lane.monitor.state()["_fitted_on"]) > 3000


def test_a_stream_that_never_settles_is_not_refitted_without_end():
    steps = np.random.default_rng(0).normal(size=(2, 100_000))
    columns = dict(zip("ab", steps.cumsum(axis=1), strict=True))
    lane = lane_for(columns)
    lane.process(Batch.of(columns, time=np.arange(100_000) / 1000))
    assert 8 < lane.monitor.progress().counters["refits"] < 60
