from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from detectors import CONAD, DOMINANT, GUIDE, AnomalyDAE, CoLA
from stream.lane import Lane
from stream.monitors.kinds import monitor_settings
from tests.detectors.graph.graphs import random_graph
from tests.replay import firing
from tests.stream.graph.traffic import KEYS, RING, clique, stream

NETWORKS = [DOMINANT, AnomalyDAE, CoLA, CONAD, GUIDE]
FEATURES, EDGES = random_graph(3000)


def fitted(kind, features=FEATURES, edges=EDGES, **parameters):
    return kind(**{"epochs": 20, "random_state": 0, **parameters}).fit(features, edge_index=edges)


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_cpu_scores_alike_with_the_same_weights(kind):
    detector = fitted(kind, warm_start=True)
    on_gpu = detector.decision_scores_
    assert detector.device_.startswith("cuda")
    detector.set_params(device="cpu", epochs=0).fit(FEATURES, edge_index=EDGES)
    assert spearmanr(on_gpu, detector.decision_scores_)[0] > 0.95


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize(
    ("size", "edges"),
    [(1, [[], []]), (5, [[], []]), (2, [[0, 1, 1] * 9, [1, 0, 1] * 9]), (640, [[0], [1]])],
)
def test_graphs_with_hardly_an_edge_or_more_edges_than_pairs(kind, size, edges):
    detector = fitted(kind, FEATURES[:size], edges)
    assert detector.device_.startswith("cuda") and np.isfinite(detector.decision_scores_).all()


def test_fits_in_several_threads_do_not_disturb_one_another():
    alone = [fitted(kind).decision_scores_ for kind in NETWORKS]
    with ThreadPoolExecutor(4) as pool:
        together = [each.decision_scores_ for each in pool.map(fitted, NETWORKS * 4)]
    np.testing.assert_allclose(together, alone * 4, 1e-2, 1e-2)


def test_fit_after_fit_takes_no_more_memory():
    reserved = []
    for _ in range(12):
        fitted(DOMINANT)
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] <= max(reserved[:3])


@pytest.mark.parametrize("spare_mib", [0, 80, 240])
def test_a_device_that_fills_up_at_any_point_costs_only_time(spare_mib):
    fitted(DOMINANT)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + spare_mib * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        detector = fitted(DOMINANT, *random_graph(60_000), epochs=10)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert detector.fallbacks_ == (detector.device_ == "cpu") >= (spare_mib == 0)
    assert np.isfinite(detector.decision_scores_).all()
    assert fitted(DOMINANT).device_.startswith("cuda")


def test_a_monitor_finds_a_ring_and_says_where_it_ran():
    lane = Lane("rings", monitor_settings(**{**KEYS, "threshold": 4}, detector="dominant"))
    (alert,) = firing(lane.process(stream(14, {11: clique()})))
    assert set(alert["nodes"]) >= set(RING)
    status = lane.status()
    assert status["gauges"]["on_gpu"] == 1 and status["counters"]["refits_on_cpu"] == 0
