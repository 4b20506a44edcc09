"""Situations in which event monitors commonly fail."""

import numpy as np
import pytest

from tests.replay import firing, surprises
from tests.tabular.streams import COUNTRIES, alerted_rows, choice, gaussian, resolved, watch


def test_a_clean_stream_alerts_within_its_budget():
    output = watch(gaussian(60_000), threshold="1/hour")
    assert 0.4 < len(firing(output)) / (60_000 / 3600) < 1.6
    assert not output.notices


def test_the_first_score_is_for_event_257():
    assert np.isnan(surprises(watch(gaussian(300)))).tolist() == [True] * 256 + [False] * 44


@pytest.mark.parametrize("varied", [0, 0.1])
def test_duplicates_are_quiet_and_a_departure_alerts(varied):
    columns = gaussian(2500)
    duplicate = np.random.default_rng(5).random(2500) >= varied
    for column in columns.values():
        column[duplicate] = 50
    columns["b"][2000] = 150
    output = watch(columns)
    assert np.isfinite(surprises(output)[256:]).all()
    assert alerted_rows(output) == [2000]


@pytest.mark.parametrize("others", [0, 2])
def test_a_constant_field_may_change_by_a_millionth_but_not_tenfold(others):
    level = np.full(4000, 1234.5)
    level[700] *= 1 + 1e-6
    level[1500:2500] *= 1 - 1e-6
    level[3500] *= 10
    output = watch({**gaussian(4000, others), "level": level})
    assert alerted_rows(output) == [3500]
    assert firing(output)[0]["summary"] == "level is 12,345, usually 1,234"


def test_rescaling_fields_changes_nothing():
    columns = gaussian(3000)
    columns["a"][[900, 2000]] = 100, 0
    scaled = {name: columns[name] * by for name, by in zip("abc", (1e-9, 1, 1e12), strict=True)}
    first, second = watch(columns), watch(scaled)
    assert alerted_rows(first) == alerted_rows(second) == [900, 2000]
    np.testing.assert_allclose(surprises(first), surprises(second), atol=0.05)


@pytest.mark.parametrize("spread", [0.1, 3])
def test_a_value_far_beyond_the_range_names_its_field(spread):
    size = np.random.default_rng(1).lognormal(5, spread, 1500)
    size[1200] = size.max() * 1e6
    (alert,) = firing(watch({**gaussian(1500, 8), "size": size}))
    evidence = alert["evidence"][0]
    assert (evidence["field"], evidence["actual"]) == ("size", size[1200])
    assert evidence["expected"][0] < np.median(size) < evidence["expected"][1]


def test_each_event_of_a_burst_scores_as_it_would_alone():
    columns = gaussian(3000)
    for name, value in zip("abc", (110, 50, 50), strict=True):
        columns[name][2000:2200] = value
    output = watch(columns)
    burst = surprises(output)[2000:2200]
    assert [alert["count"] for alert in resolved(output)] == [200]
    assert burst.min() > 0.8 * burst[0]


@pytest.mark.parametrize("length", [1, 100])
def test_the_same_anomaly_again_is_a_new_incident(length):
    columns, starts = gaussian(9000), list(range(700, 9000, 1000))
    for start in starts:
        columns["a"][start : start + length] = 100
    assert alerted_rows(watch(columns)) == starts


def test_a_wild_value_in_the_warm_up_hides_nothing():
    columns = gaussian(1500)
    columns["a"][[100, 1200]], columns["b"][400] = 1e6, 100
    assert alerted_rows(watch(columns)) == [400, 1200]


def test_an_unrelated_attack_during_an_incident_is_its_own():
    columns = gaussian(3000)
    columns["a"][2000:2400:2] += 60
    columns["b"][2101:2300:10] += 60
    assert [alert["evidence"][0]["field"] for alert in firing(watch(columns))] == ["a", "b"]


@pytest.mark.parametrize(("shifted", "by"), [("a", 60), ("a", 25), ("abcde", 25)])
def test_a_lasting_shift_is_one_incident_that_becomes_normal(shifted, by):
    columns = gaussian(16_000, 6)
    for name in shifted:
        columns[name][5000:] += by
    columns["a"][12_000] += 50
    output = watch(columns, threshold=5.5)
    assert [alert["reason"] for alert in resolved(output)] == ["new normal", "quiet"]
    assert alerted_rows(output)[1] == 12_000
    assert 0.005 < np.mean(surprises(output)[12_000:] > 2) < 0.02


def test_a_shift_is_never_learned_if_so_configured():
    columns = gaussian(14_000)
    columns["a"][3000:] += 60
    output = watch(columns, new_normal="never")
    assert [alert["reason"] for alert in resolved(output)] == ["end of input"]
    assert surprises(output)[-1000:].min() > 5


def test_a_lasting_minority_becomes_normal_beside_the_rest():
    country = choice(14_000, COUNTRIES)
    country[4000::25] = "PT"
    output = watch({**gaussian(14_000), "country": country})
    assert [alert["reason"] for alert in resolved(output)] == ["new normal"]


def test_new_identifiers_are_normal_but_a_sixth_country_is_not():
    country = choice(3000, COUNTRIES)
    country[[1000, 2500]] = "KP"
    orders = [f"order-{number}" for number in range(3000)]
    output = watch({**gaussian(3000), "order": orders, "country": country})
    assert alerted_rows(output) == [1000, 2500]
    assert firing(output)[1]["summary"] == "country KP not seen before"
    assert sorted(firing(output)[1]["evidence"][0]["expected"]) == sorted(COUNTRIES)


def test_a_value_that_the_warm_up_missed_stops_alerting():
    country = choice(20_000, COUNTRIES)
    country[400::600] = "LU"
    rows = alerted_rows(watch({**gaussian(20_000), "country": country}))
    assert 0 < len(rows) <= 7
    assert max(rows) < 6000


def test_a_rare_value_is_remembered_after_the_reference_has_lost_it():
    country = choice(9000, COUNTRIES)
    country[[100, 8500]] = "LU"
    columns = {**gaussian(9000), "country": country}
    assert not firing(watch(columns, reference_size=256, refit_every=500))


def test_a_broken_correlation_names_both_fields():
    columns = gaussian(2000)
    columns["b"] = 2 * columns["a"] + columns["b"] / 10
    columns["a"][1500], columns["b"][1500] = 44, 116
    (alert,) = firing(watch(columns))
    assert {alert["evidence"][0]["field"], alert["evidence"][0]["given"]} == {"a", "b"}
    low, high = alert["evidence"][0]["expected"]
    assert not low <= alert["evidence"][0]["actual"] <= high


def test_a_rare_pair_of_common_values():
    country = choice(3000, ["DE", "US", "GB"])
    currency = [{"DE": "EUR", "US": "USD", "GB": "GBP"}[each] for each in country]
    country[2500], currency[2500] = "DE", "USD"
    (alert,) = firing(watch({**gaussian(3000), "country": country, "currency": currency}))
    assert alert["summary"] == "country DE is rare when currency is USD"
    assert alert["evidence"][0]["expected"] == ["US"]


def test_what_is_common_overall_but_unusual_for_its_entity():
    rng = np.random.default_rng(0)
    user = rng.integers(30, size=6000)
    user[[4000, 5000]] = 0
    amount, device = np.exp(user / 8 + rng.normal(0, 0.15, 6000)), np.array(["a", "b"])[user % 2]
    amount[4000], device[5000] = 20, "b"
    columns = {"amount": amount, "device": device, "user": [f"u{each}" for each in user]}
    alerts = firing(watch(columns, entity="user"))
    assert [(alert["origin"]["row"], alert["entity"]) for alert in alerts] == [
        (4000, "u0"),
        (5000, "u0"),
    ]
    assert alerts[0]["evidence"][0]["expected"][1] < 3
    assert alerts[1]["summary"] == "device b not seen before for this entity"
    assert not firing(watch(columns, entity="user", max_entities=0))


def test_a_counter_among_the_fields_is_no_anomaly():
    columns = {**gaussian(30_000), "sequence": np.arange(30_000)}
    columns["a"][25_000] = 100
    assert alerted_rows(watch(columns, threshold=5.5)) == [25_000]


def test_eight_standard_deviations_are_found():
    for seed in range(15):
        columns = gaussian(700, 1 + seed, seed)
        columns["a"][699] = 50 + (-1) ** seed * 40
        assert 699 in alerted_rows(watch(columns, threshold=4))


def test_three_hundred_fields():
    columns = dict(enumerate(np.random.default_rng(0).normal(size=(300, 1200))))
    columns[217][1100] = 10
    (alert,) = firing(watch({f"f{at}": column for at, column in columns.items()}))
    assert alert["evidence"][0]["field"] == "f217"
