import inspect

import numpy as np
import pytest
from pyod.models.iforest import IForest as PyodIForest

from detectors import IForest

ROWS = np.random.default_rng(0).standard_t(4, (800, 5))


def test_it_has_pyods_parameters():
    ours, theirs = (inspect.signature(each).parameters for each in (IForest, PyodIForest))
    assert [(each.name, each.default) for each in ours.values()] == [
        (each.name, each.default) for each in theirs.values()
    ]


@pytest.mark.parametrize(
    "keys", [{}, {"max_samples": 0.7, "max_features": 0.6}, {"max_samples": 50, "bootstrap": True}]
)
def test_it_scores_as_pyod_does(keys):
    ours = IForest(n_estimators=2000, random_state=0, **keys).fit(ROWS)
    theirs = PyodIForest(n_estimators=150, random_state=0, **keys).fit(ROWS)
    assert np.abs(ours.decision_scores_ - theirs.decision_scores_).mean() < 0.012
    assert np.corrcoef(ours.decision_scores_, theirs.decision_scores_)[0, 1] > 0.96
    assert ours.threshold_ == pytest.approx(0, abs=1e-9)


def test_a_seed_repeats_and_a_row_scores_as_it_would_alone():
    first, second = (IForest(random_state=3).fit(ROWS) for _ in range(2))
    alone = [second.decision_function(row[None])[0] for row in ROWS[:20]]
    np.testing.assert_array_equal(first.decision_scores_[:20], alone)


def test_constant_features_and_large_offsets_do_no_harm():
    rows = np.column_stack([np.ones(800), 1e12 + ROWS[:, 0]])
    detector = IForest(random_state=0).fit(rows)
    assert detector.predict([[1, 1e12], [1, 1e12 + 9]]).tolist() == [0, 1]
    assert detector.feature_importances_.tolist() == [0, 1]
    assert np.ptp(IForest().fit(np.ones((50, 2))).decision_scores_) == 0


@pytest.mark.parametrize("keys", [{"max_samples": 0}, {"max_features": 1.5}, {"n_estimators": 0}])
def test_bad_parameters_are_named(keys):
    with pytest.raises(ValueError, match=next(iter(keys))):
        IForest(**keys).fit(ROWS)
