import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyod.models import embedding as pyod
from pyod.models.knn import KNN as PyodKNN
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from detectors import KNN, AutoText, EmbeddingOD, MultiModalOD
from detectors.embedding import MultiModalEncoder
from tests.embedding.samples import MEMOS, SCAM, embeddings_service, tone, word_vector

NEW = ["thanks for the pizza", SCAM]


def words(texts):
    return np.array([word_vector(text) for text in texts])


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"reduce_dim": 4}])
@pytest.mark.parametrize("detector", ["KNN", "LOF", PyodKNN(n_neighbors=2)])
def test_scores_are_those_of_pyod(detector, options):
    ours, theirs = (kind(words, detector, **options) for kind in (EmbeddingOD, pyod.EmbeddingOD))
    ours.fit(MEMOS), theirs.fit(MEMOS)
    np.testing.assert_allclose(ours.decision_scores_, theirs.decision_scores_, rtol=1e-4)
    np.testing.assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=1e-4)
    assert not hasattr(detector, "decision_scores_")


@pytest.mark.parametrize(
    "detector",
    [EmbeddingOD("all-MiniLM-L6-v2", random_state=0), EmbeddingOD.for_text("fast"), AutoText()],
)
def test_a_real_model_finds_the_odd_text(detector):
    fitted = clone(detector).fit(np.array(MEMOS))
    usual, odd = fitted.decision_function(["thanks for the coffee", SCAM])
    assert usual < odd and odd > fitted.threshold_


def test_presets():
    presets = (EmbeddingOD.for_text, EmbeddingOD.for_image, EmbeddingOD.for_audio)
    chosen = [preset(quality) for preset in presets for quality in ("fast", "balanced", "best")]
    assert [f"{each.encoder} {each.detector}" for each in chosen] == [
        *("all-MiniLM-L6-v2 KNN", "all-mpnet-base-v2 LUNAR", "text-embedding-3-large LUNAR"),
        *("dinov2-small KNN", "dinov2-base LOF", "dinov2-large KNN"),
        *("audio-mfcc IForest", "audio-mfcc KNN", "audio-mfcc LUNAR"),
    ]
    assert EmbeddingOD.for_image(detector="IForest").detector == "IForest"
    with pytest.raises(ValueError, match="quality"):
        EmbeddingOD.for_text("quick")


@pytest.mark.parametrize("quality", ["fast", "balanced"])
def test_audio_presets_hear_another_pitch(quality):
    detector = EmbeddingOD.for_audio(quality, random_state=0)
    detector.fit(np.array([tone(440, seed) for seed in range(30)]))
    usual, odd = detector.decision_function([tone(440, 99), (tone(2_000), 8_000)])
    assert usual < odd and odd > detector.threshold_


def test_cached_training_texts_are_not_sent_again(monkeypatch):
    with embeddings_service() as service:
        monkeypatch.setenv("OPENAI_BASE_URL", service.url)
        detector = EmbeddingOD.for_text("best", detector="KNN").fit(MEMOS)
        service.requests.clear()
        assert detector.predict([MEMOS[0], SCAM]).tolist() == [0, 1]
    assert [request["input"] for request in service.requests] == [[SCAM]]
    assert detector.train_embeddings_.shape == (len(MEMOS), 16)


def test_misuse_is_explained():
    with pytest.raises(NotFittedError):
        EmbeddingOD(words).predict(NEW)
    with pytest.raises(ValueError, match="list of items"):
        EmbeddingOD(words).fit("one text")
    with pytest.raises(ValueError, match="no tabular detector named 'nearest'"):
        EmbeddingOD(words, "nearest").fit(MEMOS)
    with pytest.raises(ValueError, match="shape"):
        EmbeddingOD(lambda texts: words(texts[1:])).fit(MEMOS)
    with pytest.raises(TypeError, match="encoder must be"):
        EmbeddingOD(7).fit(MEMOS)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("combination", ["average", "maximization", "median"])
def test_late_fusion_is_that_of_pyod(combination, standardize):
    sizes = np.random.default_rng(0).normal(size=(len(MEMOS), 2))
    options = {"combination": combination, "standardize_scores": standardize}
    ours = MultiModalOD({"memo": EmbeddingOD(words, "KNN"), "size": KNN()}, **options)
    parts = {"memo": pyod.EmbeddingOD(words, "KNN"), "size": PyodKNN()}
    theirs = pyod.MultiModalOD(parts, **options)
    for detector in (ours, theirs):
        detector.fit({"memo": MEMOS, "size": sizes})
    np.testing.assert_allclose(ours.decision_scores_, theirs.decision_scores_, atol=1e-4)
    for data in ({"memo": NEW, "size": sizes[:2]}, {"memo": NEW, "size": None}):
        expected = theirs.decision_function(data)
        np.testing.assert_allclose(ours.decision_function(data), expected, atol=1e-4)
    one_missing = ours.decision_function({"memo": NEW, "size": [sizes[0], None]})
    assert one_missing[1] == pytest.approx(expected[1], abs=1e-4)


def test_detectors_that_share_an_early_fusion_keep_their_own_means():
    encoder = MultiModalEncoder({"memo": words, "size": "passthrough"})
    sizes = np.arange(len(MEMOS))
    first = EmbeddingOD(encoder, "KNN").fit({"memo": MEMOS, "size": sizes})
    EmbeddingOD(encoder, "KNN").fit({"memo": MEMOS, "size": sizes + 1_000})
    assert first.predict({"memo": MEMOS[:2], "size": [None, 1_000]}).tolist() == [0, 1]


def test_auto_text_sees_spelling_that_the_encoder_ignores():
    detector = AutoText(lambda texts: words([f"{text.lower()} {len(text)}" for text in texts]))
    plain, shouted = detector.fit(MEMOS).decision_function(["for the bus", "FOR THE BUS"])
    assert shouted > 1.5 * plain


def test_a_group_of_anomalies_in_training_does_not_vouch_for_its_like():
    rng = np.random.default_rng(0)
    usual = ["".join(rng.choice(list("abcdefghij"), 4)) for _ in range(300)]
    spam = ["".join(rng.choice(list("XYZ$!£%"), 4)) for _ in range(20)]
    texts = [" ".join(rng.choice(usual, 8)) for _ in range(700)]
    junk = [" ".join(rng.choice(spam, 5)) for _ in range(40)]
    detector = AutoText(words).fit(texts[:600] + junk[:25])
    assert detector.predict(junk[25:]).all() and detector.predict(texts[600:]).mean() < 0.2


@given(st.lists(st.text(), min_size=2, max_size=12), st.lists(st.text(), min_size=1, max_size=4))
def test_auto_text_scores_any_text_as_it_would_alone(train, test):
    detector = AutoText(words).fit(train)
    together = detector.decision_function(test)
    assert np.isfinite(together).all() and np.isfinite(detector.decision_scores_).all()
    np.testing.assert_allclose(together, [detector.decision_function([text])[0] for text in test])
