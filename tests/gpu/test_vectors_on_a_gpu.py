import pickle

import numpy as np
import pytest

from detectors.embedding import SentenceTransformerEncoder
from stream.batch import Batch
from tests.catalogue.subjects import build, normal, outliers
from tests.embedding.samples import PANIC, SCAM, log_lines
from tests.replay import assert_repeatable, firing, replay

TEXTS = ["", SCAM, "Ça va? 你好 🙂", *("many words " * count for count in range(1, 200, 3))]


def test_text_vectors_are_the_cpus_whatever_their_neighbours():
    encoder = SentenceTransformerEncoder()
    vectors = encoder.encode(TEXTS)
    exact = SentenceTransformerEncoder(device="cpu", quantize=False).encode(TEXTS)
    assert "float16" in encoder.identity() and (vectors * exact).sum(axis=1).min() > 0.999
    alone = np.vstack([encoder.encode([text]) for text in TEXTS])
    np.testing.assert_allclose(alone, vectors, atol=2e-3)


def test_a_text_monitor_finds_the_odd_line_through_crashes():
    keys = {"kind": "embedding", "text": "line", "threshold": "0.1%", "device": "cuda"}
    events = Batch.of({"line": log_lines(700, {600: PANIC})})
    assert [alert["origin"]["row"] for alert in firing(replay(keys, events))] == [600]
    assert_repeatable(keys, events, batch_sizes=(7,), crashes=2)


@pytest.mark.parametrize("name", ["knn", "lof"])
def test_neighbours_are_exactly_the_cpus(name):
    rows, queries = normal(5000, 384), normal(300, 384, seed=1)
    cpu, gpu = (build(name, device=device).fit(rows) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.decision_function(queries), cpu.decision_function(queries))


@pytest.mark.parametrize("name", ["auto_encoder", "deep_svdd", "lunar"])
def test_a_network_trained_there_finds_outliers_and_pickles(name):
    detector = pickle.loads(pickle.dumps(build(name, device="cuda").fit(normal())))
    assert np.median(detector.decision_function(outliers())) > detector.threshold_
