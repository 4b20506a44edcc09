"""Any encoder, followed by any tabular detector."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from detectors import checks
from detectors.arrays import Floats
from detectors.embedding._encoders.base import checked_vectors
from detectors.embedding._encoders.multi_modal import MultiModalEncoder
from detectors.embedding._encoders.placement import accelerator
from detectors.embedding._encoders.resolve import AUDIO_FEATURES, resolve_encoder
from detectors.embedding._items import ItemDetector
from detectors.embedding._standard import Standardiser
from detectors.tabular._ensemble.members import build_detector

_PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "text": {
        "fast": {"encoder": "all-MiniLM-L6-v2", "detector": "KNN"},
        "balanced": {"encoder": "all-mpnet-base-v2", "detector": "LUNAR"},
        "best": {"encoder": "text-embedding-3-large", "cache_embeddings": True},
    },
    "image": {
        "fast": {"encoder": "dinov2-small", "detector": "KNN"},
        "balanced": {"encoder": "dinov2-base", "detector": "LOF"},
        "best": {"encoder": "dinov2-large", "detector": "KNN"},
    },
    "audio": {
        "fast": {"encoder": AUDIO_FEATURES, "detector": "IForest"},
        "balanced": {"encoder": AUDIO_FEATURES, "detector": "KNN"},
        "best": {"encoder": AUDIO_FEATURES, "detector": "LUNAR"},
    },
}


@dataclass(eq=False, repr=False)
class EmbeddingOD(ItemDetector):
    """Encodes each item as a vector, and scores the vectors (Li et al., NLP-ADBench, 2025).

    `encoder` is a shortcut, a Hugging Face id, a local folder, a `SentenceTransformer`, an encoder
    instance or a function. `detector` is a name or a detector, which is copied. The vectors are
    standardised, then reduced by PCA if `reduce_dim` is set. `cache_embeddings` keeps them as
    `train_embeddings_`, and no training text is then encoded twice.

    Cost: nearly all in the encoder.
    Blind spots: what the encoder was trained to ignore, such as spelling and numbers (see
    `AutoText`), and text past its limit of tokens.

    >>> detector = EmbeddingOD(lambda texts: [len(text) for text in texts], "KNN")
    >>> detector.fit(["ok", "fine", "good", "well", "yes"]).predict(["nice", "a" * 99]).tolist()
    [0, 1]
    """

    encoder: Any
    detector: Any = "LUNAR"
    contamination: float = 0.1
    batch_size: int = 32
    cache_embeddings: bool = False
    reduce_dim: int | None = None
    standardize: bool = True
    random_state: Any = None
    device: Any = "auto"

    @classmethod
    def for_text(cls, quality: str = "balanced", **kwargs: Any) -> Self:
        """MiniLM and KNN; MPNet and LUNAR; or, sending the texts to OpenAI, its large model."""
        return cls._preset("text", quality, kwargs)

    @classmethod
    def for_image(cls, quality: str = "balanced", **kwargs: Any) -> Self:
        """DINOv2: small and KNN; base and LOF; large and KNN."""
        return cls._preset("image", quality, kwargs)

    @classmethod
    def for_audio(cls, quality: str = "balanced", **kwargs: Any) -> Self:
        """74 acoustic features, and IForest; KNN; LUNAR."""
        return cls._preset("audio", quality, kwargs)

    @classmethod
    def _preset(cls, medium: str, quality: str, overrides: dict[str, Any]) -> Self:
        checks.one_of("quality", quality, _PRESETS[medium])
        return cls(**{**_PRESETS[medium][quality], **overrides})

    def learn(self, rows: Any) -> None:
        checks.whole_number("batch_size", self.batch_size)
        seed = checks.seed_of(self.random_state)
        self.detector_ = self._new_detector(seed)
        self.encoder_ = resolve_encoder(self.encoder, self.device)
        if isinstance(self.encoder_, MultiModalEncoder):
            self.encoder_ = copy.copy(self.encoder_)  # It learns means, and may be shared.
            self.encoder_.device = self.device
        encode = getattr(self.encoder_, "fit_encode", self.encoder_.encode)
        vectors = checked_vectors(encode(rows.data, **self._encoding()), len(rows))
        remember = self.cache_embeddings and _all_text(rows.data)
        self._known = dict(zip(rows.data, vectors, strict=True)) if remember else {}
        self._width = vectors.shape[1]
        self.scaler_ = Standardiser(vectors) if self.standardize else None
        self.pca_ = None
        if self.reduce_dim is not None:
            from sklearn.decomposition import PCA

            self.pca_ = PCA(self.reduce_dim, random_state=seed).fit(self._prepared(vectors))
        vectors = self._prepared(vectors)
        if self.cache_embeddings:
            self.train_embeddings_ = vectors
        self.detector_.fit(vectors)

    def score(self, rows: Any) -> Floats:
        if self._known and _all_text(rows.data):
            new = [text for text in dict.fromkeys(rows.data) if text not in self._known]
            fresh = dict(zip(new, self._encode(new, len(new)), strict=True)) if new else {}
            vectors = np.array([fresh.get(text, self._known.get(text)) for text in rows.data])
        else:
            vectors = self._encode(rows.data, len(rows))
        return self.detector_.decision_function(self._prepared(vectors))

    def _training_scores(self, rows: Any) -> Floats:
        return self.detector_.decision_scores_

    def _new_detector(self, seed: int) -> Any:
        detector = build_detector(self.detector, self.contamination, seed)
        device = accelerator(self.device)
        if device is not None and isinstance(self.detector, str) and hasattr(detector, "device"):
            detector.device = str(device)
        return detector

    def _encoding(self) -> dict[str, Any]:
        return {"batch_size": self.batch_size, "show_progress": False}

    def _encode(self, items: Any, count: int) -> Floats:
        vectors = checked_vectors(self.encoder_.encode(items, **self._encoding()), count)
        if vectors.shape[1] != self._width:
            raise ValueError(
                f"the encoder gave {self._width} dimensions in the fit, and now {vectors.shape[1]}"
            )
        return vectors

    def _prepared(self, vectors: Floats) -> Floats:
        for step in (self.scaler_, self.pca_):
            vectors = vectors if step is None else step.transform(vectors)
        return vectors


def _all_text(items: Any) -> bool:
    is_listed = isinstance(items, list | tuple) or getattr(items, "ndim", 0) == 1
    return is_listed and all(isinstance(item, str) for item in items)
