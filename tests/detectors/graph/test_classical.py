import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyod.models import pyg_anomalous, pyg_radar, pyg_scan
from scipy.sparse import coo_array, csgraph
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from detectors import ANOMALOUS, MIDAS, SCAN, AutoGraph, DistanceDegree, Radar
from detectors.graph._adjacency import Links, components
from detectors.graph._shapes import cohesion
from tests.detectors.graph.graphs import random_graph

pairs = st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=70)


def as_edges(pairs):
    return np.array(pairs, np.int32).reshape(-1, 2).T.copy()


def scores(detector, features, edges):
    return detector.fit(features, edge_index=edges).decision_scores_


@given(pairs, st.sampled_from([0.3, 0.5, 0.7]), st.integers(1, 3))
def test_scan_equals_pyod(pairs, epsilon, mu):
    graph = np.zeros((12, 1)), as_edges(pairs)
    expected = scores(pyg_scan.SCAN(epsilon, mu), *graph)
    np.testing.assert_allclose(scores(SCAN(epsilon, mu), *graph), expected)


def test_scan_equals_pyod_beside_a_large_hub():
    features, edges = random_graph(600)
    spokes = np.array([np.zeros(599, int), np.arange(1, 600)])
    graph = features, np.c_[edges, spokes, spokes[::-1]]
    np.testing.assert_allclose(scores(SCAN(), *graph), scores(pyg_scan.SCAN(), *graph))


def test_scan_tells_clusters_hubs_and_outliers():
    links = [(i + k, j + k) for k in (0, 6) for i in range(6) for j in range(i)]
    edges = as_edges([*links, (12, 0), (12, 6), (13, 1)])
    fitted = SCAN(0.7).fit(np.zeros((14, 1)), edge_index=np.c_[edges, edges[::-1]])
    assert fitted.clusters_.tolist() == [0] * 6 + [1] * 6 + [-1, -1]
    assert (fitted.hubs_.tolist(), fitted.outliers_.tolist()) == ([12], [13])


@pytest.mark.parametrize(("size", "width"), [(60, 5), (30, 45)])
@pytest.mark.parametrize("both_ways", [True, False])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(Radar, pyg_radar.Radar), (ANOMALOUS, pyg_anomalous.ANOMALOUS)]
)
def test_residual_detectors_equal_pyod_before_shrinking(ours, theirs, both_ways, size, width):
    graph = random_graph(size, width=width, both_ways=both_ways)
    expected = scores(theirs(), *graph)
    assert expected.any()
    np.testing.assert_allclose(np.maximum(scores(ours(), *graph) - 0.005, 0), expected, atol=1e-5)


@pytest.mark.parametrize("detector", [Radar, ANOMALOUS])
def test_residual_detectors_still_rank_where_shrinking_leaves_nothing(detector):
    found = scores(detector(), *random_graph(20_000, degree=10, width=2))
    assert np.median(found) < 0.005
    assert len(np.unique(found)) > 19_000


@given(pairs)
def test_cohesion_and_components_equal_their_definitions(pairs):
    source, target = as_edges(pairs)
    linked = np.zeros((12, 12), int)
    linked[source, target] = linked[target, source] = 1
    np.fill_diagonal(linked, 0)
    triangles = -np.sort(-(linked @ linked * linked))
    expected = (triangles > np.arange(12)).sum(axis=1)
    assert cohesion(Links.of(12, source, target)).astype(int).tolist() == expected.tolist()
    labels, found = (
        csgraph.connected_components(coo_array(linked))[1],
        components(12, source, target),
    )
    assert ((labels[:, None] == labels) == (found[:, None] == found)).all()


def test_distance_degree_equals_the_distance_matrix():
    points, _ = make_blobs(350, centers=1, cluster_std=0.4, random_state=42)
    near = (cdist(points, points) < 0.5) - np.eye(350)
    degrees = near.sum(axis=1)
    low = DistanceDegree(0.5, 0.01).fit(points)
    assert low.labels_.tolist() == (degrees <= np.percentile(degrees, 1)).tolist()
    high = DistanceDegree(0.5, 0.01, "high_degree").fit(points)
    assert high.labels_.tolist() == (degrees >= np.percentile(degrees, 99)).tolist()
    expected = np.diag(near @ near @ near) / np.maximum(degrees * (degrees - 1), 1)
    np.testing.assert_allclose(
        DistanceDegree(method="clustering").fit(points).clustering_, expected
    )


def test_points_exactly_a_radius_apart_are_not_joined():
    assert DistanceDegree(1.0).fit([[0.0], [1.0], [1.5]]).degrees_.tolist() == [0, 1, 1]


def test_auto_graph_finds_each_kind_and_names_it():
    features, edges = random_graph(2000, degree=10, width=12)
    group = range(100, 1300, 100)
    planted = [(i, j) for i in group for j in group if i != j]
    planted += [(i, 7) for i in range(0, 2000, 9)] + [(27, i) for i in range(1, 2000, 9)]
    features[47], features[67, 0] = -features[48], 1e6
    fitted = AutoGraph(0.02).fit(features, edge_index=np.c_[edges, as_edges(planted)])
    kinds = dict.fromkeys(group, "dense group") | {7: "fan-in", 27: "fan-out"}
    kinds |= {47: "unlike its neighbours", 67: "odd attributes"}
    assert fitted.labels_[list(kinds)].all()
    assert fitted.kinds_[list(kinds)].tolist() == list(kinds.values())


def test_auto_graph_ignores_the_scales_of_features():
    features, edges = random_graph(400)
    scaled = features * np.float32(2.0) ** np.array([40, -40, 0, 9, 1], np.float32)
    expected = scores(AutoGraph(), features, edges)
    np.testing.assert_allclose(scores(AutoGraph(), scaled, edges), expected, atol=1e-3)


def test_midas_learns_a_busy_newcomer_and_still_sees_its_burst():
    ticks = np.concatenate([np.arange(50), np.repeat(np.arange(50, 400), 40), np.full(900, 400)])
    source = np.where(ticks < 50, "old", "new")
    found = MIDAS().fit(source, np.full(len(ticks), "shop"), ticks).decision_scores_
    assert found[ticks == 50].max() > 1000 > 10 > found[ticks == 399].max()
    assert found[-1] > 1000


@pytest.mark.parametrize("decay", [0.0, 0.5, 0.9, 0.999])
def test_midas_fades_a_count_by_decay_over_a_long_gap(decay):
    source = np.array([0] * 50 + [1] * 99 + [0], np.uint64)
    tick = np.array([0] * 50 + [*range(1, 101)])
    bursts = MIDAS(decay=decay).reset().step(source, source + np.uint64(2), tick)
    np.testing.assert_allclose(bursts.counts[-1], 1 + 50 * decay**100)
