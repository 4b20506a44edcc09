import inspect

import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch_geometric.data import Data

import detectors
from tests.detectors.graph.graphs import random_graph

PYODS = ["SCAN", "Radar", "ANOMALOUS", "DOMINANT", "AnomalyDAE", "CoLA", "CONAD", "GUIDE"]


@pytest.fixture(params=[*PYODS, "AutoGraph", "DistanceDegree"])
def detector(request):
    made = getattr(detectors, request.param)(random_state=3)
    return made.set_params(epochs=3) if hasattr(made, "epochs") else made


@pytest.mark.parametrize("name", PYODS)
def test_parameters_and_defaults_are_pyods(name):
    module = pytest.importorskip(f"pyod.models.pyg_{name.lower()}")
    theirs, ours = (
        [
            (each.name, each.default)
            for each in inspect.signature(getattr(home, name)).parameters.values()
        ]
        for home in (module, detectors)
    )
    assert ours[: len(theirs)] == theirs


def test_data_and_arrays_give_the_same_and_nothing_else_is_touched(detector):
    features, edges = random_graph()
    data = Data(x=torch.tensor(features), edge_index=torch.tensor(edges))
    generator = torch.get_rng_state()
    first = clone(detector).fit(features, edge_index=edges)
    detector.fit(data)
    np.testing.assert_allclose(detector.decision_scores_, first.decision_scores_, rtol=1e-4)
    assert detector.labels_.shape == (120,)
    assert detector.decision_scores_[detector.labels_ == 1].min() >= detector.threshold_
    assert torch.equal(generator, torch.get_rng_state())
    assert (features == random_graph()[0]).all()


@pytest.mark.parametrize(
    ("size", "edges"),
    [(1, []), (5, []), (5, [[0], [1]]), (5, [[0, 1], [0, 1]]), (3, [[0, 0, 0], [1, 1, 1]])],
)
@pytest.mark.parametrize("scale", [0, 1])
def test_degenerate_graphs_get_finite_scores(detector, size, edges, scale):
    detector.fit(scale * np.arange(2.0 * size).reshape(size, 2), edge_index=edges)
    assert np.isfinite(detector.decision_scores_).sum() == size


@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba"])
def test_new_data_is_refused(detector, method):
    with pytest.raises(NotImplementedError, match="transductive"):
        getattr(detector, method)(np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("features", "edges", "message"),
    [
        (np.zeros((3, 1)), None, "edge_index="),
        (np.zeros((3, 1)), [[0], [3]], "node 3"),
        (np.zeros((3, 1)), [[-1], [0]], "node -1"),
        (np.zeros((3, 1)), [[0, 1], [1, 2], [2, 0]], "shape"),
        (np.zeros((3, 1)), [[0.5], [1]], "whole numbers"),
        (np.full((3, 1), np.nan), [[0], [1]], "NaN"),
        (Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2), None, "requires node features"),
    ],
)
def test_bad_graphs_are_refused(features, edges, message):
    with pytest.raises(ValueError, match=message):
        detectors.Radar().fit(features, edge_index=edges)
