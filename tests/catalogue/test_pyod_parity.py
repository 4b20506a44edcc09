"""PyOD as an oracle: the same parameters, attributes and scores."""

import importlib
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr

from detectors import catalogue
from tests.catalogue.subjects import correlated, normal

TRAINING, FRESH = correlated(), correlated(150, seed=1) * 1.5

ATTRIBUTES = {
    "gmm": ["weights_", "means_", "covariances_", "precisions_", "n_iter_", "lower_bound_"],
    "hbos": ["hist_", "bin_edges_"],
    "lof": ["n_neighbors_"],
    "mcd": ["location_", "covariance_", "precision_", "support_", "raw_covariance_"],
    "ocsvm": ["support_", "support_vectors_", "dual_coef_", "intercept_"],
    "pca": ["components_", "explained_variance_ratio_", "selected_w_components_"],
}


def classes(name):
    ours = catalogue.find("tabular", name)
    return ours, getattr(importlib.import_module(f"pyod.models.{name}"), ours.__name__)


def fit_both(name, rows=TRAINING, **params):
    return [kind(**params).fit(rows) for kind in classes(name)]


@pytest.mark.parametrize(
    "name",
    [
        "auto_encoder",
        "deep_svdd",
        "ecod",
        "gmm",
        "hbos",
        "hdbscan",
        "iforest",
        "knn",
        "lof",
        "lunar",
        "mcd",
        "ocsvm",
        "pca",
    ],
)
def test_takes_pyods_parameters_in_their_order(name):
    ours, theirs = (list(inspect.signature(kind).parameters) for kind in classes(name))
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("knn", {}),
        ("knn", {"method": "mean", "metric": "cosine"}),
        ("knn", {"method": "median", "n_neighbors": 4, "p": 1}),
        ("lof", {}),
        ("lof", {"n_neighbors": 7, "metric": "chebyshev"}),
        ("mcd", {"random_state": 0}),
        ("mcd", {"random_state": 1, "support_fraction": 0.9, "assume_centered": True}),
        ("pca", {}),
        ("pca", {"n_components": 4, "n_selected_components": 2, "standardization": False}),
        ("pca", {"weighted": False}),
        *[
            ("gmm", {"n_components": 3, "covariance_type": shape, "random_state": 0})
            for shape in ("full", "tied", "diag", "spherical")
        ],
        ("ocsvm", {}),
        ("ocsvm", {"gamma": "scale", "nu": 0.1}),
        *[("ocsvm", {"kernel": kernel, "coef0": 0.5}) for kernel in ("linear", "poly", "sigmoid")],
        ("ocsvm", {"kernel": "rbf", "gamma": 0.05, "contamination": 0.03}),
        ("hbos", {}),
        ("hbos", {"n_bins": 25, "alpha": 0.01, "tol": 0.1}),
        ("hbos", {"n_bins": "auto"}),
    ],
    ids=str,
)
def test_gives_pyods_scores_and_attributes(name, params):
    ours, theirs = fit_both(name, **params)
    expected = theirs.decision_function(FRESH)
    close = {"rtol": 1e-6, "atol": 1e-9 * np.abs(expected).max()}
    assert_allclose(ours.decision_function(FRESH), expected, **close)
    assert_allclose(ours.decision_scores_, theirs.decision_scores_, **close)
    assert_allclose(ours.threshold_, theirs.threshold_, **close)
    assert_array_equal(ours.predict(FRESH), theirs.predict(FRESH))
    for attribute in ATTRIBUTES.get(name, ()):
        mine, oracle = getattr(ours, attribute), getattr(theirs, attribute)
        if isinstance(oracle, list):
            mine, oracle = np.concatenate(mine), np.concatenate(oracle)
        assert_allclose(mine, oracle, rtol=1e-6, atol=1e-9, err_msg=attribute)


def test_ocsvm_takes_sample_weights():
    weights = np.linspace(0.1, 2, len(TRAINING))
    ours, theirs = (kind().fit(TRAINING, sample_weight=weights) for kind in classes("ocsvm"))
    assert_allclose(ours.decision_scores_, theirs.decision_scores_, atol=1e-8)


def test_probabilities_and_confidence_are_pyods():
    ours, theirs = fit_both("knn")
    for method in ("linear", "unify"):
        expected = theirs.predict_proba(FRESH, method)
        assert_allclose(ours.predict_proba(FRESH, method), expected, atol=1e-9)
    assert_allclose(ours.predict_confidence(FRESH), theirs.predict_confidence(FRESH), atol=1e-9)


def test_ecod_gives_what_pyod_gives_a_row_alone():
    ours, theirs = fit_both("ecod", TRAINING.round(1))
    assert_allclose(ours.decision_scores_, theirs.decision_scores_)
    rows = FRESH[:25].round(1)
    assert_allclose(ours.decision_function(rows), [theirs.decision_function([r])[0] for r in rows])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_hdbscan_gives_pyods_scores_within_clusters():
    ours, theirs = fit_both("hdbscan", normal(300, 2) + [[-5], [5]] * 150)
    assert_array_equal(ours.cluster_labels_, theirs.cluster_labels_)
    clustered = ours.cluster_labels_ >= 0
    assert_allclose(ours.decision_scores_[clustered], theirs.decision_scores_[clustered])
    assert (ours.decision_scores_ >= theirs.decision_scores_).all()


@pytest.mark.parametrize(
    ("name", "params", "agreement"),
    [
        ("iforest", {}, 0.95),
        ("lunar", {"n_epochs": 10}, 0.85),
        ("lunar", {"n_epochs": 10, "model_type": "SCORE", "negative_sampling": "UNIFORM"}, 0.85),
        ("auto_encoder", {"epoch_num": 3, "verbose": 0}, 0.8),
        ("deep_svdd", {"n_features": 5, "epochs": 3, "verbose": 0}, 0.6),
    ],
    ids=str,
)
def test_detectors_that_use_chance_rank_much_as_pyods(name, params, agreement):
    ours, theirs = fit_both(name, random_state=0, **params)
    rows = np.vstack([FRESH, FRESH * 2])
    assert spearmanr(ours.decision_function(rows), theirs.decision_function(rows))[0] > agreement
