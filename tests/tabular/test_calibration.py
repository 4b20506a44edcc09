import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detectors.calibration import Calibrator
from stream import snapshot


def calibrated(scores, **keys):
    calibrator = Calibrator(**keys)
    calibrator.reset(np.asarray(scores, float))
    return calibrator


def follow(calibrator, runs):
    surprises = []
    for run in runs:
        surprises.append(calibrator.surprise(run))
        calibrator.update(run)
    return np.concatenate(surprises)


def test_no_surprise_without_scores_or_for_nan():
    assert np.isnan(Calibrator().surprise(np.ones(2))).all()
    assert np.isnan(calibrated([1, 2, np.nan, np.inf]).surprise(np.array([np.nan]))).all()


@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal"])
def test_false_alerts_match_the_request(draw):
    scores = getattr(np.random.default_rng(0), draw)(size=(150, 4096))
    surprise = follow(calibrated(scores[0, :256]), scores[1:])
    for level in (2, 3, 4):
        assert 0.6 < np.mean(surprise >= level) * 10**level < 1.4


def test_a_small_pool_does_not_over_alert():
    rng = np.random.default_rng(0)
    fresh = rng.exponential(size=20_000)
    rates = [np.mean(calibrated(rng.exponential(size=200)).surprise(fresh) > 4) for _ in range(60)]
    assert np.mean(rates) < 1e-4


@given(st.lists(st.integers(-20, 20) | st.floats(-1e6, 1e6, width=32), min_size=1, max_size=300))
def test_surprise_is_finite_positive_and_strictly_increasing(pool):
    surprise = calibrated(pool).surprise(np.array([-1e9, -50, -3, 0, 0.5, 7, 50, 1e7, 1e12, 1e100]))
    assert np.isfinite(surprise).all()
    assert surprise[0] > 0
    assert (np.diff(surprise) > 0).all()


def test_a_constant_score_is_unsurprising_even_after_rounding():
    same, rounded, departure = calibrated([3] * 1000).surprise(np.array([3, 3 + 1e-6, 30]))
    assert max(same, rounded) < 0.01
    assert departure > 8


def test_one_stray_above_a_tie_does_not_hide_a_milder_one():
    assert calibrated([0] * 600 + [100]).surprise(np.array([27.0]))[0] > 2.5


def test_attacks_do_not_hide_later_ones():
    scores = np.random.default_rng(0).exponential(size=(40, 2000))
    scores[1:, ::500] = 40
    surprise = follow(calibrated(scores[0]), scores[1:])
    assert surprise[::500].min() > 6


def test_a_burst_of_moderate_scores_is_left_out():
    scores = np.random.default_rng(0).exponential(size=22_000)
    calibrator = calibrated(scores[:20_000])
    scores[21_000:21_200] = 9.5
    follow(calibrator, [scores[20_000:]] * 4)
    assert calibrator.surprise(np.array([9.5]))[0] > 3.5


@pytest.mark.parametrize("shift", [-30, 30])
def test_it_recovers_from_a_lasting_change(shift):
    scores = np.random.default_rng(0).normal(size=(65, 1000))
    surprise = follow(calibrated(scores[:20].ravel()), scores[20:] + shift)
    assert 0.005 < np.mean(surprise[-15_000:] >= 2) < 0.02


def test_its_state_is_bounded_and_restores_exactly():
    scores = np.random.default_rng(0).normal(size=(40, 500))
    first, second = calibrated(scores[0], capacity=2000), Calibrator(capacity=2000)
    follow(first, scores[1:30])
    second.restore(snapshot.decode(snapshot.encode(first.state())))
    assert len(second) == 2000
    np.testing.assert_array_equal(follow(first, scores[30:]), follow(second, scores[30:]))


def test_the_far_tail_is_learned_from_more_scores_than_the_pool_holds():
    rng = np.random.default_rng(0)
    # A second, wider population that a pool of 4,000 all but never shows.
    scores = rng.exponential(size=(500, 2000)) * np.where(rng.random((500, 2000)) < 5e-4, 3, 1)
    surprise = follow(calibrated(scores[0], capacity=4000), scores[1:])
    assert 0.5 < np.mean(surprise[500_000:] >= 4.3) * 10**4.3 < 1.6
