import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone

from detectors import AutoTabular


def stands_out(detector, normal, odd):
    return detector.decision_function(odd).min() > detector.decision_function(normal).max()


def test_broken_correlations():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 1)) + rng.normal(0, 0.1, (4000, 4))
    detector = AutoTabular().fit(rows[:2000])
    assert stands_out(detector, rows[2000:], [[1, 1, -1, 1]])
    assert np.abs(detector.explain([[1, 1, -1, 1]])).argmax() == 2


def test_a_missing_value_breaks_no_correlation():
    rng = np.random.default_rng(0)
    detector = AutoTabular().fit(rng.normal(size=(2000, 1)) + rng.normal(0, 0.1, (2000, 4)))
    gaps = [[1.2, np.nan, 1.2, 1.2], [1.2, np.inf, None, 1.2], [np.nan] * 4]
    assert detector.decision_function(gaps).max() < 3


def test_heavy_tails_and_rare_counts_do_not_hide_a_light_tailed_outlier():
    rng = np.random.default_rng(0)
    rows = np.column_stack(
        [rng.normal(size=6000), rng.lognormal(0, 2, 6000), rng.poisson(0.05, 6000)]
    )
    detector = AutoTabular().fit(rows[:4000])
    assert stands_out(detector, rows[4000:], [[9, 1, 0], [0, 1e10, 0], [0, 1, 60]])


def test_rare_categories_and_combinations_in_a_data_frame():
    rng = np.random.default_rng(0)
    country = rng.choice(["DE", "US", "GB"], 3000)
    currency = pd.Series(country).map({"DE": "EUR", "US": "USD", "GB": "GBP"})
    frame = pd.DataFrame({"country": country, "currency": currency})
    frame["status"] = rng.choice([200, 404], 3000)
    odd = [["KP", "EUR", 200], ["DE", "USD", 200], ["DE", "EUR", 300]]
    detector = AutoTabular(categorical=["status"]).fit(frame[:2000])
    assert stands_out(detector, frame[2000:], pd.DataFrame(odd, columns=frame.columns))


def test_a_number_that_is_odd_for_its_category():
    rng = np.random.default_rng(0)
    prices = {"coffee": 4, "shoes": 80, "books": 25}
    rows = [[item, prices[item] + rng.normal()] for item in rng.choice(list(prices), 3000)]
    assert stands_out(AutoTabular().fit(rows[:2000]), rows[2000:], [["coffee", 80]])


def test_a_polluted_sample_does_not_hide_its_anomalies():
    rows = np.random.default_rng(0).normal(size=(2000, 5))
    rows[:200] += 5
    scores = AutoTabular().fit(rows).decision_scores_
    assert np.median(scores[:200]) > np.quantile(scores[200:], 0.9)


def test_a_row_gets_the_same_bits_in_any_batch():
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((900, 7)) < 0.05, np.nan, rng.lognormal(size=(900, 7)))
    rows[:, 0] = rng.integers(4, size=900)
    detector = AutoTabular(categorical=[0]).fit(rows)
    for size in (1, 7, 300):
        pieces = [detector.score(rows[at : at + size]) for at in range(0, 900, size)]
        np.testing.assert_array_equal(np.concatenate(pieces), detector.decision_scores_)
    np.testing.assert_array_equal(
        clone(detector).fit(rows).decision_scores_, detector.decision_scores_
    )


@pytest.mark.filterwarnings("error")
@given(arrays(float, st.tuples(st.integers(4, 120), st.integers(1, 5))), st.booleans())
def test_any_table_gets_finite_scores(rows, flag):
    detector = AutoTabular(categorical=[0] if flag else None, ordered=flag)
    detector.learn(rows[: len(rows) // 2])
    assert np.isfinite(detector.score(rows)).all()


def test_bad_input_is_named():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    with pytest.raises(ValueError, match="'port', which is not a column"):
        AutoTabular(categorical=["port"]).fit(rows)
    with pytest.raises(ValueError, match="row 0 has text in column 1"):
        AutoTabular().fit(rows).decision_function([[1, "many"]])
