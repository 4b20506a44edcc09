"""Text through a sentence-transformers model."""

import os
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.embedding._encoders import hub
from detectors.embedding._encoders.base import ModelEncoder, checked_texts, checked_vectors
from detectors.embedding._encoders.placement import accelerator, placed


class SentenceTransformerEncoder(ModelEncoder):
    """`model_name` is a Hugging Face id, a local folder or a loaded `SentenceTransformer`.

    On the CPU, BERT and MPNet models run on ONNX Runtime, in 8-bit integers unless `quantize` is
    off. Other models run on torch, and on a GPU every model does: in half precision, in batches
    sorted by length. A loaded model is used as it is.
    """

    def __init__(
        self,
        model_name: Any = "all-MiniLM-L6-v2",
        device: Any = "auto",
        normalize: bool = False,
        truncate_dim: int | None = None,
        quantize: bool = True,
    ) -> None:
        self.model_name = model_name
        self.device = device
        self.normalize = normalize
        self.truncate_dim = truncate_dim
        self.quantize = quantize

    def encode(self, X: Any, batch_size: int = 32, show_progress: bool = False) -> Floats:
        texts = checked_texts(X)
        self.load()
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        vectors = checked_vectors(self._loaded.encode(list(places), batch_size), len(places))
        vectors = vectors[[places[text] for text in texts], : self.truncate_dim]
        if self.normalize:
            vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def identity(self) -> str:
        self.load()
        weights = hub.digest(self._folder) if self._is_named() else id(self.model_name)
        return f"{weights} {self._loaded.precision} {self.normalize} {self.truncate_dim}"

    def _is_named(self) -> bool:
        return isinstance(self.model_name, str | os.PathLike)

    def _load(self) -> Any:
        from detectors.embedding._encoders import onnx_text

        if not self._is_named():
            return _TorchTextModel(self.model_name)
        device = accelerator(self.device)
        self._folder = hub.model_folder(str(self.model_name))
        with hub.loading(str(self.model_name)):
            if device is None and onnx_text.is_supported(self._folder):
                return onnx_text.OnnxTextModel(self._folder, self.quantize)
            from sentence_transformers import SentenceTransformer

            model = SentenceTransformer(str(self._folder), device="cpu", local_files_only=True)
            return _TorchTextModel(placed(model, device))


class _TorchTextModel:
    def __init__(self, model: Any) -> None:
        self._model = model
        self.precision = str(getattr(model, "dtype", "")).removeprefix("torch.")

    def encode(self, texts: list[str], batch_size: int) -> Any:
        """sentence-transformers itself sorts the texts by length."""
        return self._model.encode(texts, batch_size=batch_size, show_progress_bar=False)
