import numpy as np
import pytest
import torch
from pyod.models import pyg_anomalydae, pyg_cola, pyg_conad, pyg_dominant, pyg_guide
from scipy.stats import spearmanr
from torch.utils._python_dispatch import TorchDispatchMode

from detectors import CONAD, DOMINANT, GUIDE, AnomalyDAE, CoLA
from detectors.graph._neural import backends, structure, training
from detectors.graph._neural.chance import Chance
from tests.detectors.graph.graphs import random_graph

CPU = torch.device("cpu")
NETWORKS = [DOMINANT, AnomalyDAE, CoLA, CONAD, GUIDE]
FEATURES, EDGES = random_graph(both_ways=False)
X, INDEX = torch.tensor(FEATURES), torch.tensor(EDGES)


def fitted(kind, features=FEATURES, edges=EDGES, **parameters):
    parameters = {"epochs": 5, "random_state": 0, "device": "cpu", **parameters}
    return kind(**parameters).fit(features, edge_index=edges)


def dense(edges, size=120):
    matrix = torch.zeros(size, size)
    matrix[edges[0], edges[1]] = 1
    return matrix


def with_weights(model, weights, **renamed):
    """PyOD's model with our weights. `renamed` maps its names of layers to ours."""
    for name, parameter in model.named_parameters():
        layer, _, rest = name.partition(".")
        ours = renamed.get(name) or f"{renamed[layer]}.{rest.replace('lin.', '')}"
        value = weights[ours] if isinstance(ours, str) else ours[0]
        parameter.data = torch.tensor(value).reshape(parameter.shape)
    return model.eval().requires_grad_(False)


def error(edges, edges_again, features_again):
    return ((dense(edges) - edges_again) ** 2).sum(1) + ((X - features_again) ** 2).sum(1)


def test_dominant_and_conad_equal_pyod_on_shared_weights():
    names = {"convs": "encoder.layers", "attr_decoder": "decoder"}
    ours = fitted(DOMINANT)
    model = with_weights(pyg_dominant._DOMINANTModel(5, 64, 2, 0.3), ours.weights_, **names)
    np.testing.assert_allclose(ours.decision_scores_, error(INDEX, *model(X, INDEX)) / 2, 1e-4)
    ours = fitted(CONAD)
    model = with_weights(pyg_conad._CONADModel(5, 64, 2, 0.3), ours.weights_, **names)
    _, _, features, edges = model(X, INDEX, X, INDEX)
    distances = ours.decision_scores_ - error(INDEX, edges, features).numpy() / 2
    assert -1e-3 < distances.min() < 0.01 < distances.max() <= 2


def test_guide_equals_pyod_on_shared_weights():
    ours = fitted(GUIDE)
    names = {"enc_orig": "whole.encoder.layers", "dec_attr_orig": "whole.decoder"}
    names |= {"enc_motif": "motifs.encoder.layers", "dec_attr_motif": "motifs.decoder"}
    model = with_weights(pyg_guide._GUIDEModel(5, 64, 2, 0.3), ours.weights_, **names)
    motifs = (dense(INDEX) @ dense(INDEX) * dense(INDEX)).nonzero().T
    features, motif_features, edges, motif_edges = model(X, INDEX, motifs)
    expected = error(INDEX, edges, features) + error(motifs, motif_edges, motif_features)
    np.testing.assert_allclose(ours.decision_scores_, expected / 2, 1e-4)


@pytest.mark.parametrize("width", [64, 3])
def test_anomaly_dae_equals_pyod_on_shared_weights(width):
    ours = fitted(AnomalyDAE, embed_dim=width)
    sent, received = ours.weights_["attention.ends"]
    names = {"gat": "attention", "gat.att_src": [sent], "gat.att_dst": [received]}
    names |= {f"attr_encoder.0.{part}": f"attributes.{part}" for part in ("weight", "bias")}
    model = pyg_anomalydae._AnomalyDAEModel(5, width, 4, 0.3)
    with_weights(model, ours.weights_, attr_decoder="decoder", **names)
    np.testing.assert_allclose(ours.decision_scores_, error(INDEX, *model(X, INDEX)) / 2, 1e-4)


def test_cola_equals_pyod_on_shared_weights():
    edges = np.unique(EDGES, axis=1)
    ours = fitted(CoLA, edges=edges)
    names = {"convs": "encoder.layers", "disc.weight": "weight", "disc.bias": "bias"}
    model = with_weights(pyg_cola._CoLAModel(5, 64, 2), ours.weights_, **names)
    z, linked = model.encode(X, torch.tensor(edges)), dense(edges)
    expected = -model.discriminate(z, linked @ z / linked.sum(1, keepdim=True).clamp(min=1))
    np.testing.assert_allclose(ours.decision_scores_, expected, atol=1e-4)


def test_a_sampled_fit_learns_as_much_as_pyods_and_ranks_as_an_exact_one(monkeypatch):
    features, edges = random_graph(700)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        theirs = pyg_dominant.DOMINANT(epochs=60).fit(features, edge_index=edges).decision_scores_
    sampled = fitted(DOMINANT, features, edges, epochs=60).decision_scores_
    assert sampled.mean() == pytest.approx(theirs.mean(), rel=0.15)
    monkeypatch.setattr(structure, "_TRAINED_EXACTLY", 700)
    assert (
        spearmanr(sampled, fitted(DOMINANT, features, edges, epochs=60).decision_scores_)[0] > 0.8
    )


@pytest.mark.parametrize(("size", "tolerance"), [(120, 1e-4), (2500, 0.2)])
def test_the_structure_error_and_its_gradient_match_the_dense_ones(size, tolerance):
    features, edges = random_graph(size, width=16, both_ways=False)
    z = torch.tensor(features * 0.2)
    z[:3] *= 30
    z.requires_grad_()
    exact = ((dense(edges, size) - torch.sigmoid(z @ z.T)) ** 2).sum(1)
    (expected,) = torch.autograd.grad(exact.mean(), z)
    sparse = structure.Structure(size, torch.tensor(edges))
    chance = Chance(np.random.default_rng(0), CPU)
    gradient = sum(torch.autograd.grad(sparse.loss(z, chance), z)[0] for _ in range(100)) / 100
    assert (gradient - expected).norm() < tolerance * expected.norm()
    errors = sparse.errors(z.detach(), chance)
    assert (errors - exact).abs().mean() < tolerance / 10 * exact.mean()
    assert spearmanr(errors, exact.detach())[0] > 0.99


def test_a_warm_refit_keeps_the_ranking_of_a_cold_one():
    features, edges = random_graph(1000)
    features = np.random.default_rng(0).normal(size=(1000, 32))
    changed = edges.copy()
    changed[1, ::10] = np.random.default_rng(0).integers(1000, size=changed[1, ::10].shape)
    warm = fitted(DOMINANT, features, edges, epochs=100, warm_start=True)
    warm.fit(features, edge_index=changed)
    cold = fitted(DOMINANT, features, changed, epochs=100)
    assert warm.fits_ == 2
    assert spearmanr(warm.decision_scores_, cold.decision_scores_)[0] > 0.9


@pytest.fixture
def device_code(monkeypatch):
    """The code that CUDA would run, on CPU tensors."""
    return lambda: monkeypatch.setattr(backends, "backend_for", lambda device: backends.Portable())


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_device_code_agrees_with_the_compiled_code(kind, device_code):
    compiled = fitted(kind, *random_graph(600)).decision_scores_
    device_code()
    np.testing.assert_allclose(
        fitted(kind, *random_graph(600)).decision_scores_, compiled, 1e-3, 1e-3
    )


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_device_code_takes_more_edges_than_pairs(kind, device_code, monkeypatch):
    crowded = FEATURES[:2], [[0, 1, 1] * 9, [1, 0, 1] * 9]
    compiled, build = fitted(kind, *crowded).decision_scores_, backends._matrix

    def as_cusparse(*arguments):
        matrix = build(*arguments)
        assert len(matrix.values()) <= matrix.numel()
        return matrix

    device_code()
    monkeypatch.setattr(backends, "_matrix", as_cusparse)
    np.testing.assert_allclose(fitted(kind, *crowded).decision_scores_, compiled, 1e-3, 1e-3)


class Crossings(TorchDispatchMode):
    """Counts the operations that would copy to or from a device, or wait for it."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        names = ("_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "unique")
        masked = "index." in str(operation) and any(
            i is not None and i.dtype == torch.bool for i in args[1]
        )
        self.count += masked or any(name in str(operation) for name in names)
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_device_code_transfers_nothing_per_epoch(kind, device_code):
    device_code()
    counts = []
    for epochs in (1, 3):
        with Crossings() as crossings:
            fitted(kind, *random_graph(600), epochs=epochs)
        counts.append(crossings.count)
    assert counts[0] == counts[1] > 0


def test_running_out_of_device_memory_falls_back_to_the_cpu(monkeypatch, caplog):
    fit_on = DOMINANT._fit_on

    def too_small(self, graph, device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return fit_on(self, graph, device)

    monkeypatch.setattr(training, "resolve_device", lambda name: torch.device("cuda"))
    monkeypatch.setattr(DOMINANT, "_fit_on", too_small)
    detector = fitted(DOMINANT)
    assert (detector.device_, detector.fallbacks_) == ("cpu", 1)
    assert "ran out of memory" in caplog.text
