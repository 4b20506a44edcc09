"""What single detectors promise, beyond the shared contract."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr
from sklearn.preprocessing import StandardScaler

from detectors.tabular._neural.layers import ACTIVATIONS, forward
from detectors.tabular._neural.lunar_models import ScoreModel, WeightModel
from detectors.tabular._neural.network import Network
from tests.catalogue.subjects import build, correlated, normal, outliers


def test_iqr_flags_what_a_box_plot_would():
    rows = np.exp(normal(500, 3))
    lower, upper = np.percentile(rows, [25, 75], axis=0)
    outside = (rows < lower - 1.5 * (upper - lower)) | (rows > upper + 1.5 * (upper - lower))
    assert_array_equal(build("iqr", fence=1.5).fit_predict(rows), outside.any(axis=1))


def test_a_robust_z_score_is_not_masked_by_outliers():
    rows = np.vstack([normal(300, 1), np.full((40, 1), 500)])
    assert build("zscore", fence=3).fit(rows).predict([[10]]) == 0
    assert build("zscore", fence=3, robust=True).fit(rows).predict([[10]]) == 1


@pytest.mark.parametrize("name", ["zscore", "iqr", "mcd", "hbos", "auto_encoder"])
def test_a_constant_field_may_wobble_but_not_grow_tenfold(name):
    detector = build(name).fit(normal() * [1, 1, 1, 0] + [0, 0, 0, 40])
    same, wobbled, tenfold = detector.decision_function([[0, 0, 0, v] for v in (40, 39.99996, 400)])
    assert wobbled == pytest.approx(same, abs=0.01)
    assert tenfold > detector.threshold_ > same


@pytest.mark.parametrize("name", ["zscore", "iqr", "mcd", "pca", "ecod"])
def test_ignores_the_scale_of_fields(name):
    rows, scales = correlated(), [1e-9, 1, 1e9, 1, 1e3]
    plain, scaled = build(name).fit(rows), build(name).fit(rows * scales)
    assert_allclose(plain.decision_scores_, scaled.decision_scores_, rtol=1e-6)


@pytest.mark.parametrize("params", [{"method": "projection"}, {"method": "reconstruction"}])
def test_pca_sees_a_broken_correlation(params):
    line = normal(300, 2) @ [[1, 1], [0, 0.05]]
    detector = build("pca", n_components=1 + (params["method"] == "projection"), **params).fit(line)
    assert detector.predict([[1, 1], [0.5, -0.5]]).tolist() == [0, 1]


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_svdd_leaves_a_share_nu_outside_and_its_free_vectors_on_the_sphere(kernel):
    rows = correlated()
    sphere = build("svdd", kernel=kernel, nu=0.2).fit(rows)
    assert (sphere.decision_scores_ > 0).mean() == pytest.approx(0.2, abs=0.025)
    free = sphere.support_[sphere.dual_coef_ < 0.999 / (0.2 * len(rows))]
    assert len(free)
    assert_allclose(sphere.decision_scores_[free] / sphere.radius_**2, 0, atol=1e-3)


def test_svdd_ranks_as_the_one_class_machine_with_a_gaussian_kernel():
    sphere, machine = (build(n, nu=0.2, gamma=0.1).fit(correlated()) for n in ("svdd", "ocsvm"))
    assert spearmanr(sphere.decision_scores_, machine.decision_scores_)[0] > 0.999


@pytest.mark.parametrize("name", ["ocsvm", "svdd"])
def test_machines_give_monitors_a_steady_scale_without_a_ceiling(name):
    small, large = (build(name, gamma=0.25).fit(normal(count)) for count in (400, 1600))
    rows = normal(seed=1)
    assert small.score(rows).std() == pytest.approx(large.score(rows).std(), rel=0.4)
    assert spearmanr(small.score(rows), small.decision_function(rows))[0] > 0.9999
    assert (np.diff(small.score(np.outer([1e1, 1e3, 1e6], np.ones(4)))) > 1).all()


@pytest.mark.parametrize("clusters", [2, 4, 6])
def test_kmeans_counts_clusters_and_gives_outliers_none(clusters):
    rows = normal(360, 6) + 12 * np.eye(6)[np.arange(360) % clusters]
    detector = build("kmeans", max_clusters=10).fit(np.vstack([rows, np.full((3, 6), 500)]))
    assert detector.n_clusters_ == clusters
    assert detector.labels_[-3:].all()


def test_hbos_finds_a_value_on_an_edge_in_its_own_bin():
    detector = build("hbos").fit([[0], [10], *[[5]] * 50])
    assert detector.predict([[5], [4.9]]).tolist() == [0, 1]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("normalise", [False, True])
def test_exported_layers_compute_what_torch_trained(activation, normalise):
    network, rows = Network(np.random.default_rng(0), "cpu"), normal(5000).astype(np.float32) + 1
    network.add([4, 8, 3], activation, normalise=normalise)
    with torch.no_grad():
        for _ in range(100 if normalise else 1):  # Until the running statistics settle.
            expected = network(network.tensor(rows))
    assert_allclose(forward(network.export(), rows), expected, atol=0.01 if normalise else 1e-5)


@pytest.mark.parametrize("kind", [ScoreModel, WeightModel])
def test_lunars_frozen_models_compute_what_torch_trained(kind):
    model, rows = kind(4, np.random.default_rng(0), "cpu"), np.abs(normal()).astype(np.float32)
    expected = model.predict(model.tensor(rows)).detach()
    assert_allclose(model.frozen(rows)(rows), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("auto_encoder", {"epoch_num": 20, "batch_norm": False, "optimizer_name": "rmsprop"}),
        (
            "deep_svdd",
            {"epochs": 20, "use_ae": True, "hidden_neurons": [32, 16, 8], "learning_rate": 1e-3},
        ),
        ("deep_svdd", {"epochs": 20, "hidden_neurons": [16], "c": 0.2}),
        ("lunar", {"n_epochs": 40, "model_type": "SCORE", "scaler": StandardScaler()}),
        ("lunar", {"n_epochs": 40, "negative_sampling": "UNIFORM", "scaler": False}),
    ],
    ids=str,
)
def test_training_lowers_the_loss(name, params):
    detector = build(name, **params).fit(normal())
    losses = detector.history_["loss"]
    assert np.mean(losses[-5:]) < np.mean(losses[:5])
    assert detector.predict(outliers()).mean() > 0.7


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("knn", {"n_neighbors": 0}),
        ("knn", {"contamination": 0.9}),
        ("lof", {"n_neighbors": 2.5}),
        ("lunar", {"model_type": "weight"}),
        ("hbos", {"n_bins": 1}),
        ("hbos", {"alpha": 0}),
        ("mcd", {"support_fraction": 2}),
        ("pca", {"n_selected_components": 9}),
        ("gmm", {"covariance_type": "round"}),
        ("ocsvm", {"gamma": "wide"}),
        ("svdd", {"nu": 3}),
        ("deep_svdd", {"c": 0}),
        ("deep_svdd", {"n_features": 9}),
        ("auto_encoder", {"dropout_rate": 1}),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(name, params):
    with pytest.raises(ValueError, match=rf"\b{next(iter(params))}\b"):
        build(name, **params).fit(normal())
