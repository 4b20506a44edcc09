import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyod.models.copod import COPOD
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.tree import DecisionTreeRegressor

from detectors import HBOS, KNN, LOF, SUOD, Ensemble
from detectors.tabular._ensemble.members import Member
from detectors.tabular._ensemble.projection import random_projection
from detectors.tabular._ensemble.schedule import forecast
from tests.catalogue.subjects import build, correlated, normal

TRAINING, FRESH = correlated(), correlated(200, seed=1) * 1.3
MEMBERS = ["knn", "hbos", "zscore"]


@pytest.fixture(scope="module")
def alone():
    return [build(name).fit(TRAINING) for name in MEMBERS]


@pytest.mark.parametrize(
    ("combination", "combine"), [("average", np.mean), ("maximum", np.max), ("median", np.median)]
)
def test_combines_standardised_scores(alone, combination, combine):
    standard = [
        (one.decision_function(FRESH) - one.decision_scores_.mean()) / one.decision_scores_.std()
        for one in alone
    ]
    ensemble = Ensemble(MEMBERS, combination).fit(TRAINING)
    assert_allclose(ensemble.decision_function(FRESH), combine(standard, axis=0))


@pytest.mark.parametrize(("votes", "needed"), [(1, 1), (None, 2), (3, 3)])
def test_a_consensus_flags_what_enough_members_flag(alone, votes, needed):
    ensemble = Ensemble(MEMBERS, "consensus", votes).fit(TRAINING)
    assert_array_equal(ensemble.predict(FRESH), sum(one.predict(FRESH) for one in alone) >= needed)
    assert_array_equal(ensemble.labels_, sum(one.labels_ for one in alone) >= needed)


def test_members_come_in_any_form_and_are_not_touched():
    given = KNN(n_neighbors=3)
    members = [
        given,
        COPOD(),
        "pyod.models.copod.COPOD",
        {"name": "ensemble", "detectors": MEMBERS},
    ]
    ensemble = Ensemble(members).fit(TRAINING)
    assert [type(one) for one in ensemble.detectors_] == [KNN, COPOD, COPOD, Ensemble]
    assert not hasattr(given, "threshold_")
    assert ensemble.predict(FRESH[:3] * 50).all()


def test_the_default_detector_can_be_a_member():
    assert Ensemble(["auto", "ecod"], "maximum").fit(TRAINING).predict(FRESH[:3] * 50).all()


def test_threads_do_not_change_the_result():
    members = ["hbos", "svdd", {"name": "gmm", "n_components": 2}, "lof", "kmeans"]
    serial, parallel = (Ensemble(members, n_jobs=n, random_state=1).fit(TRAINING) for n in (1, 3))
    assert_allclose(serial.score(FRESH), parallel.score(FRESH))


def test_the_forecast_knows_that_neighbours_outgrow_a_network():
    search, network = Member(LOF()), Member(build("auto_encoder"))
    assert forecast(search, 1000) < forecast(network, 1000)
    assert forecast(search, 10**6) > forecast(network, 10**6)


@pytest.mark.parametrize("method", ["basic", "discrete", "circulant", "toeplitz"])
def test_a_projection_roughly_keeps_distances(method):
    rows = normal(30, 400)
    projected = rows @ random_projection(400, 200, method, np.random.default_rng(0))
    assert_allclose(pdist(projected), pdist(rows), rtol=0.25)


def test_only_neighbour_members_are_projected_and_only_on_wide_rows():
    def widths(ensemble, width):
        return [one.n_features_in_ for one in ensemble.fit(normal(50, width)).detectors_]

    assert widths(Ensemble(["knn", "hbos"], projection=8), 100) == [8, 100]
    assert widths(SUOD(["knn", "hbos"]), 100) == [50, 100]
    assert widths(SUOD(["knn", "hbos"]), 10) == [10, 10]
    assert widths(SUOD(["knn", "lof"], rp_ng_clf_list=[KNN]), 100) == [100, 50]
    assert widths(SUOD(["knn", "hbos"], rp_clf_list=[HBOS()]), 10) == [10, 5]


@pytest.mark.parametrize("regressor", [None, DecisionTreeRegressor(min_samples_leaf=3)])
def test_a_stand_in_answers_for_ordinary_rows_only(regressor):
    exact = Ensemble(["knn"]).fit(TRAINING)
    quick = SUOD(["knn"], approx_clf_list=["knn"], approx_clf=regressor, random_state=0)
    rows = correlated(300, seed=2)
    approximate, true = quick.fit(TRAINING).score(rows), exact.score(rows)
    assert spearmanr(approximate, true)[0] > 0.6
    assert np.isclose(approximate, true).mean() < 0.4
    assert_allclose(quick.score(rows + 1000), exact.score(rows + 1000))


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"detectors": ["knnn"]}, "no tabular detector named 'knnn'"),
        ({"detectors": [{"name": "knn", "k": 3}]}, "member KNN.*'k'"),
        ({"detectors": ["no.such.Class"]}, "cannot load"),
        ({"detectors": [KNN]}, "must be a detector"),
        ({"detectors": "knn"}, "a list of detectors"),
        ({"detectors": []}, "a list of detectors"),
        ({"combination": "sum"}, "combination must be one of"),
        ({"combination": "consensus", "votes": 4}, "votes must be one of 1, 2, 3"),
    ],
)
def test_bad_settings_are_named(params, cause):
    with pytest.raises(ValueError, match=cause):
        Ensemble(**params).fit(TRAINING)
