import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from pyod.utils.encoders.audio import AudioFeatureEncoder as PyodAudioEncoder
from pyod.utils.encoders.huggingface import HuggingFaceEncoder as PyodImageEncoder
from sentence_transformers import SentenceTransformer
from transformers import MPNetConfig, MPNetModel

from detectors.embedding import (
    AudioFeatureEncoder,
    HuggingFaceEncoder,
    MultiModalEncoder,
    OpenAIEncoder,
    SentenceTransformerEncoder,
)
from detectors.embedding._encoders import hub, hugging_face, sentence
from detectors.embedding._encoders.resolve import resolve_encoder
from tests.embedding.samples import SCAM, blot, embeddings_service, stripes, tone, wav, word_vector

TEXTS = ["thanks for dinner", SCAM, "", "Ça va? 你好 🙂", "many words " * 200]


@pytest.fixture(scope="module")
def folder():
    return hub.model_folder("sentence-transformers/all-MiniLM-L6-v2")


@pytest.fixture(scope="module")
def original(folder):
    return SentenceTransformer(str(folder), device="cpu")


@pytest.fixture
def service():
    with embeddings_service() as server:
        yield server


def test_vectors_are_those_of_sentence_transformers(original):
    expected = original.encode(TEXTS)
    exact = SentenceTransformerEncoder(device="cpu", quantize=False).encode(TEXTS)
    np.testing.assert_allclose(exact, expected, atol=1e-5)
    assert (SentenceTransformerEncoder().encode(TEXTS) * expected).sum(axis=1).min() > 0.98
    np.testing.assert_allclose(resolve_encoder(original).encode(TEXTS), expected, atol=1e-6)


def test_mpnet_is_built_as_transformers_builds_it(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["model.safetensors"])
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = MPNetConfig(vocab_size=30_522, num_hidden_layers=2, initializer_range=0.3, **sizes)
    MPNetModel(config).save_pretrained(tmp_path)
    encoder = SentenceTransformerEncoder(tmp_path, device="cpu", quantize=False)
    expected = SentenceTransformer(str(tmp_path), device="cpu").encode(TEXTS)
    np.testing.assert_allclose(encoder.encode(TEXTS), expected, atol=1e-4)
    assert type(encoder._loaded).__name__ == "OnnxTextModel"


def test_a_vector_depends_on_neither_its_neighbours_nor_the_threads(monkeypatch):
    encoder = SentenceTransformerEncoder(device="cpu")
    alone = np.vstack([encoder.encode([text]) for text in TEXTS])
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert np.array_equal(encoder.encode(TEXTS * 2), np.vstack([alone, alone]))
    assert np.array_equal(pickle.loads(pickle.dumps(encoder)).encode(TEXTS[:1]), alone[:1])


def test_a_cached_or_local_model_needs_neither_the_network_nor_torch(folder):
    script = f"""
import sys
network = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in network and sys.exit(event))
from stream.monitors.kinds import monitor_settings
for encoder in ("all-MiniLM-L6-v2", {str(folder)!r}):
    monitor_settings(kind="embedding", text="memo", encoder=encoder, device="cpu").build()
assert not {{"torch", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_gpu_path_on_cpu_tensors_is_in_half_precision(original, monkeypatch):
    monkeypatch.setattr(sentence, "accelerator", lambda device: torch.device("cpu"))
    encoder = SentenceTransformerEncoder()
    assert (encoder.encode(TEXTS[:3]) * original.encode(TEXTS[:3])).sum(axis=1).min() > 0.999
    assert "float16" in encoder.identity()


def test_any_transformers_model_encodes_text_in_the_order_given(folder, original, monkeypatch):
    monkeypatch.setattr(hugging_face, "accelerator", lambda device: torch.device("cpu"))
    vectors = HuggingFaceEncoder(folder, pooling="mean").encode(TEXTS[:4], batch_size=3)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (vectors * original.encode(TEXTS[:4])).sum(axis=1).min() > 0.999


def test_an_image_is_a_picture_an_array_or_a_path_but_never_a_url(tmp_path):
    blot().save(tmp_path / "blot.png")
    encoder = resolve_encoder("facebook/dinov2-small")
    vectors = encoder.encode([blot(), np.asarray(blot()), str(tmp_path / "blot.png"), stripes(0)])
    np.testing.assert_allclose(vectors[1:3], vectors[[0, 0]], atol=1e-2)
    assert vectors.shape == (4, 384) and np.abs(vectors[3] - vectors[0]).max() > 1
    theirs = PyodImageEncoder(str(hub.model_folder("facebook/dinov2-small")), modality="image")
    np.testing.assert_allclose(vectors[:1], theirs.encode([blot()]), atol=5e-2)
    with embeddings_service() as server, pytest.raises(ValueError, match="cannot read the image"):
        encoder.encode([f"{server.url}/blot.png"])


def test_models_that_cannot_be_loaded_say_what_to_do(folder, tmp_path):
    with pytest.raises(ValueError, match="no such folder"):
        resolve_encoder(str(tmp_path / "absent"))
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["model.safetensors"])
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="download it again"):
        resolve_encoder(tmp_path, "cpu").load()


@pytest.mark.parametrize("given", ["one string", ["text", None], [3]])
def test_what_is_not_a_list_of_texts_is_refused(given):
    with pytest.raises(ValueError, match="texts"):
        SentenceTransformerEncoder().encode(given)


def test_audio_features_are_those_of_pyod(tmp_path):
    (tmp_path / "clip.wav").write_bytes(wav(np.column_stack([tone(300), tone(900)])))
    stereo = np.vstack([tone(200), tone(500)])
    clips = [
        str(tmp_path / "clip.wav"),
        (tone(440), 8_000),
        tone(99)[:500],
        stereo,
        np.zeros(3_000),
    ]
    expected = PyodAudioEncoder().encode(clips)
    np.testing.assert_allclose(AudioFeatureEncoder().encode(clips), expected, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("clip", ["absent.wav", __file__, [0.0, np.nan], (np.ones(9), 0)])
def test_a_bad_clip_is_named(clip):
    with pytest.raises(ValueError, match="clip 1"):
        AudioFeatureEncoder().encode([tone(440), clip])


def test_openai_requests_keep_the_limits_and_the_order(service):
    texts = [f"text {n}" for n in range(2_100)] + [f"{n} " + "é" * 9_000 for n in range(40)] + [""]
    vectors = OpenAIEncoder(base_url=service.url, dimensions=8).encode(texts, batch_size=10_000)
    assert [len(request["input"]) for request in service.requests] == [2_048, 88, 5]
    np.testing.assert_allclose(vectors[:50], [word_vector(text)[:8] for text in texts[:50]])


def test_openai_retries_what_may_pass_and_never_repeats_the_key(service):
    encoder = OpenAIEncoder(base_url=service.url, api_key="sk-secret")
    service.failures += [429, 503, 500]
    assert encoder.encode(["a"]).shape == (1, 16) and len(service.requests) == 4
    service.failures.append(401)
    with pytest.raises(ValueError, match="refused the key") as caught:
        encoder.encode(["a"])
    assert "sk-secret" not in str(caught.value) + encoder.identity()
    assert len(service.requests) == 5


def test_openai_needs_a_key(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(ValueError, match="OPENAI_API_KEY"):
        resolve_encoder("text-embedding-3-large").load()


def test_early_fusion_weighs_modalities_and_fills_in_the_mean():
    lengths = {"word": lambda words: list(map(len, words)), "size": "passthrough"}
    encoder = MultiModalEncoder(lengths, weights={"size": 10})
    fitted = encoder.fit_encode({"word": ["a", None, "abc"], "size": np.array([1, 2, 6])})
    assert fitted.tolist() == [[1, 10], [2, 20], [3, 60]]
    assert encoder.encode({"word": ["abcd"], "size": None}).tolist() == [[4, 30]]
    with pytest.raises(ValueError, match="differ in length"):
        encoder.encode({"word": ["a"], "size": [1, 2]})
