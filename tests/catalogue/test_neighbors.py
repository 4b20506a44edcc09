"""Every search gives exactly the distances of plain subtraction."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from detectors.tabular._neighbors.index import Neighbors
from detectors.tabular._neighbors.products import DeviceSearch, ProductSearch
from detectors.tabular._neighbors.tree import TreeSearch
from tests.catalogue.subjects import build, normal

SEARCHES = {
    "tree": TreeSearch,
    "blas": ProductSearch,
    "torch": lambda rows: DeviceSearch(rows, "cpu"),
}
DISTORTIONS = {
    "none": lambda rows: rows,
    "ties": np.round,
    "duplicates": lambda rows: rows * (rows[:, :1] > 1),
    "far from zero": lambda rows: rows + 1e9,
    "tiny": lambda rows: rows * 1e-30,
    "distant clusters": lambda rows: rows + 1e6 * np.sign(rows[:, :1]),
    "wild scales": lambda rows: rows * np.logspace(-8, 8, rows.shape[1]),
    "beyond single precision": lambda rows: np.where(rows > 2.5, rows * 1e60, rows),
}


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("distortion", DISTORTIONS)
@given(st.integers(1, 400), st.integers(1, 40), st.integers(1, 25), st.integers(0, 999))
def test_is_exact(search, distortion, size, width, count, seed):
    everything = DISTORTIONS[distortion](normal(size + 20, width, seed))
    rows, queries, count = everything[:size], everything[-30:], min(count, size)
    squares, indices = SEARCHES[search](rows).nearest(queries, count)
    truth = cdist(queries, rows, "sqeuclidean")
    assert_allclose(squares, np.sort(truth)[:, :count], rtol=1e-12)
    assert_allclose(squares, np.take_along_axis(truth, indices, axis=1), rtol=1e-12)
    assert all(len(set(found)) == count for found in indices.tolist())


def test_cosine_on_embeddings_across_several_blocks():
    rows, queries = normal(300, 384).astype(np.float32), normal(1100, 384, seed=1)
    distances, _ = Neighbors(rows, "cosine").nearest(queries, 3)
    assert_allclose(distances, np.sort(cdist(queries, rows, "cosine"))[:, :3])


def test_a_zero_vector_is_at_a_right_angle_to_all_others():
    assert_allclose(Neighbors(normal(), "cosine").nearest(np.zeros((1, 4)), 3)[0], 1)


def test_a_device_that_is_absent_is_named():
    with pytest.raises(ValueError, match="cuda:99"):
        build("knn", device="cuda:99").fit(normal())
