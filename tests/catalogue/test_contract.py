"""What holds for every tabular detector."""

import copy
import pickle
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import detectors
from tests.catalogue.subjects import NAMES, build, normal, outliers

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TRAINING = normal()
FRESH = np.vstack([normal(100, seed=1), outliers()])
TRUTH = np.arange(len(FRESH)) >= 100


@pytest.fixture(scope="module", params=NAMES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(name):
    return build(name).fit(TRAINING)


def test_is_exported_and_documented(fitted):
    assert getattr(detectors, type(fitted).__name__) is type(fitted)
    assert ">>>" in type(fitted).__doc__


def test_finds_clear_outliers_among_new_rows(fitted):
    assert roc_auc_score(TRUTH, fitted.decision_function(FRESH)) > 0.97
    flagged = fitted.predict(FRESH)
    assert flagged[TRUTH].mean() > 0.9
    assert flagged[~TRUTH].mean() < 0.3


def test_finds_clear_outliers_among_training_rows(name):
    detector = build(name, contamination=0.05)
    labels = detector.fit_predict(np.vstack([outliers(8), TRAINING]))
    assert labels[:8].all()
    assert labels.mean() == pytest.approx(0.05, abs=0.01)
    assert_array_equal(labels, detector.decision_scores_ > detector.threshold_)


def test_a_score_does_not_depend_on_its_batch(fitted):
    together = fitted.decision_function(FRESH)
    alone = [fitted.decision_function(row[None])[0] for row in FRESH[::6]]
    assert_allclose(alone, together[::6], rtol=1e-4, atol=1e-5)
    burst = fitted.decision_function(np.tile(FRESH[-1], (600, 1)))
    assert_allclose(burst, together[-1], rtol=1e-4, atol=1e-5)


def test_scoring_changes_nothing(fitted):
    rows, training_scores = FRESH.copy(), fitted.decision_scores_.copy()
    first = fitted.decision_function(rows)
    fitted.decision_function(rows * 100)
    assert_array_equal(fitted.decision_function(rows), first)
    assert_array_equal(fitted.decision_scores_, training_scores)
    assert_array_equal(rows, FRESH)


def test_learning_again_restores_the_model(name):
    original, restored, rows = build(name), build(name), TRAINING.copy()
    original.learn(TRAINING)
    restored.learn(normal(60, seed=5))
    restored.learn(rows)
    assert_array_equal(rows, TRAINING)
    rows[:] = 0  # A monitor goes on to overwrite its buffer.
    assert_array_equal(restored.score(FRESH), original.score(FRESH))


def test_global_generators_are_left_alone(name):
    def states():
        return pickle.dumps(
            (random.getstate(), np.random.get_state(), torch.get_rng_state().numpy())
        )

    detector, before = build(name), states()
    if "random_state" in detector.get_params():
        detector.set_params(random_state=None)
    detector.fit(TRAINING[:60]).decision_function(FRESH)
    assert states() == before


@pytest.mark.parametrize("method", ["linear", "unify"])
def test_probabilities_follow_scores(fitted, method):
    chances, confidence = fitted.predict_proba(FRESH, method, return_confidence=True)
    assert_allclose(chances.sum(axis=1), 1)
    assert ((chances >= 0) & (chances <= 1)).all()
    assert (np.diff(chances[np.argsort(fitted.decision_function(FRESH)), 1]) >= 0).all()
    assert_array_equal(confidence, fitted.predict_confidence(FRESH))
    assert_array_equal(confidence, fitted.predict(FRESH, return_confidence=True)[1])
    assert np.median(confidence[TRUTH]) > 0.99


def test_clones_copies_and_works_in_a_pipeline(fitted):
    twin = clone(fitted)
    assert twin.get_params() == fitted.get_params()
    with pytest.raises(NotFittedError, match="call fit first"):
        twin.predict(FRESH)
    pipeline = make_pipeline(StandardScaler(), twin).fit(TRAINING * 50 + 7)
    assert pipeline.predict(FRESH * 50 + 7)[TRUTH].mean() > 0.9
    assert pipeline.predict_proba(FRESH).shape == (len(FRESH), 2)
    assert_array_equal(copy.deepcopy(fitted).score(FRESH), fitted.score(FRESH))


def test_takes_tables_in_any_form(fitted):
    rows = FRESH.round()
    expected, frozen = fitted.decision_function(rows), rows.copy()
    frozen.flags.writeable = False
    forms = [rows.tolist(), rows.astype(int), np.asfortranarray(rows, np.float32), frozen]
    for form in [*forms, pd.DataFrame(rows), sparse.csr_array(rows)]:
        assert_allclose(fitted.decision_function(form), expected)
    assert fitted.decision_function(rows[:0]).shape == (0,)


def test_refuses_the_wrong_shape(name, fitted):
    with pytest.raises(ValueError, match="fitted on 4 features, got 3"):
        fitted.decision_function(FRESH[:, :3])
    with pytest.raises(ValueError, match="table"):
        fitted.decision_function(FRESH[0])
    with pytest.raises(ValueError, match="at least 2 rows"):
        build(name).fit(TRAINING[:0])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_scores_or_refuses_a_missing_value(fitted, value):
    rows = FRESH.copy()
    rows[3, 2] = value
    if fitted.accepts_missing:
        assert np.isfinite(fitted.decision_function(rows)).all()
    else:
        with pytest.raises(ValueError, match=f"row 3, column 2 is {value}"):
            fitted.decision_function(rows)


AWKWARD = {
    "identical": np.full((80, 4), 2.0),
    "mostly duplicates": np.vstack([np.ones((70, 4)), normal(10)]),
    "constant field": normal(80) * [1, 1, 1, 0],
    "repeated field": normal(80)[:, [0, 0, 1, 2]],
    "one field": normal(80, 1),
    "wider than long": normal(12, 40),
    "five rows": normal(5),
    "wild scales": normal(80) * [1e-9, 1, 1e9, 1] + [0, 0, 0, 1e12],
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_training_rows_give_finite_scores(name, case):
    rows = AWKWARD[case]
    detector = build(name).fit(rows)
    assert np.isfinite(detector.decision_scores_).all()
    assert np.isfinite(detector.predict_proba(np.vstack([rows, rows * 9 + 5]), "unify")).all()


def test_an_absurd_value_gets_a_finite_score_above_the_usual(fitted):
    scores = fitted.decision_function([[1e6, 0, 0, 0], [0, -1e40, 0, 0]])
    assert np.isfinite(scores).all()
    assert (scores > fitted.decision_function([[0, 0, 0, 0]])).all()


def test_a_data_frame_is_held_to_its_columns():
    frame = pd.DataFrame(TRAINING, columns=list("abcd"))
    detector = build("knn").fit(frame)
    for changed, cause in [
        (frame[list("bacd")], "order"),
        (frame[list("abc")], "'d' was there"),
        (frame.assign(e=1), "'e' was not there"),
        (frame.assign(b="text"), "'b' is not numeric"),
        (frame.assign(c=np.nan), "row 0, column 'c' is nan"),
    ]:
        with pytest.raises(ValueError, match=cause):
            detector.predict(changed)
    assert not hasattr(detector.fit(TRAINING), "feature_names_in_")


def test_a_failed_fit_leaves_the_detector_unfitted():
    detector = build("knn").fit(TRAINING).set_params(method="mode")
    with pytest.raises(ValueError, match="method must be one of"):
        detector.fit(TRAINING)
    with pytest.raises(NotFittedError):
        detector.predict(FRESH)


def test_grid_search_tunes_a_detector():
    search = GridSearchCV(
        build("knn"),
        {"n_neighbors": [1, 30]},
        scoring=lambda detector, X, y: roc_auc_score(y, detector.decision_function(X)),
        cv=[(np.arange(len(FRESH)),) * 2],
    )
    assert search.fit(FRESH, TRUTH).best_params_ == {"n_neighbors": 30}


def test_plain_detectors_import_nothing_heavy():
    script = (
        "import sys; from detectors import ECOD, HBOS, IQR, KNN, LOF, Ensemble, ZScore;"
        "print(sorted({'sklearn', 'scipy.stats', 'pandas', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
