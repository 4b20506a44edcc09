"""Images, or text, through any Transformers model."""

import os
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.embedding._encoders import hub
from detectors.embedding._encoders.base import ModelEncoder, checked_texts, checked_vectors, listed
from detectors.embedding._encoders.placement import accelerator, placed

_MAX_TOKENS = 512


class HuggingFaceEncoder(ModelEncoder):
    """The first token's vector (``cls``) or the ``mean`` of all, on torch.

    `model_name` is a Hugging Face id or a local folder. With ``modality="image"`` an item is a
    PIL image, an array or a path. On a GPU it computes in half precision.
    """

    def __init__(
        self, model_name: Any, device: Any = "auto", pooling: str = "cls", modality: str = "text"
    ) -> None:
        self.model_name = model_name
        self.device = device
        self.pooling = pooling
        self.modality = modality

    def encode(self, X: Any, batch_size: int = 32, show_progress: bool = False) -> Floats:
        is_text = self.modality == "text"
        items = checked_texts(X) if is_text else listed(X, "images")
        self.load()
        if not items:
            return np.empty((0, 0))
        order = np.argsort([len(item) if is_text else 0 for item in items], kind="stable")
        batches = np.split(order, range(batch_size, len(items), batch_size))
        parts = [self._encode_batch([items[at] for at in batch]) for batch in batches]
        return np.concatenate(parts)[np.argsort(order)]

    def identity(self) -> str:
        self.load()
        return f"{hub.digest(self._folder)} {self._loaded[0].dtype} {self.pooling}"

    def _load(self) -> tuple[Any, Any]:
        if self.pooling not in ("cls", "mean"):
            raise ValueError(f"pooling must be 'cls' or 'mean', got {self.pooling!r}")
        if self.modality not in ("text", "image"):
            raise ValueError(f"modality must be 'text' or 'image', got {self.modality!r}")
        device = accelerator(self.device)
        self._folder = hub.model_folder(str(self.model_name))
        with hub.loading(str(self.model_name)):
            from transformers import AutoModel, AutoTokenizer

            # The top-level name demands torchvision, which this class can do without.
            from transformers.models.auto.image_processing_auto import AutoImageProcessor

            preparer: Any = AutoTokenizer if self.modality == "text" else AutoImageProcessor
            model = AutoModel.from_pretrained(self._folder, local_files_only=True)
            tower = "text_model" if self.modality == "text" else "vision_model"
            prepare = preparer.from_pretrained(self._folder, local_files_only=True)
            return placed(getattr(model, tower, model), device), prepare

    def _encode_batch(self, items: list[Any]) -> Floats:
        import torch

        model, prepare = self._loaded
        weight = next(model.parameters())
        if self.modality == "text":
            limit = min(prepare.model_max_length, _MAX_TOKENS)
            inputs = prepare(
                items, return_tensors="pt", padding=True, truncation=True, max_length=limit
            )
        else:
            inputs = prepare(images=list(map(_as_image, items)), return_tensors="pt")
            inputs = inputs.to(weight.dtype)
        inputs = inputs.to(weight.device)
        with torch.inference_mode():
            hidden = model(**inputs).last_hidden_state.float()
            return checked_vectors(self._pooled(hidden, inputs.get("attention_mask")))

    def _pooled(self, hidden: Any, mask: Any) -> Any:
        if hidden.ndim == 4:  # A convolutional network has no tokens.
            return hidden.mean(dim=(2, 3))
        if self.pooling == "cls":
            return hidden[:, 0]
        if mask is None:
            return hidden[:, 1:].mean(dim=1)
        return (hidden * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def _as_image(item: Any) -> Any:
    """Paths are opened here, because Transformers would fetch a string that is a URL."""
    from PIL import Image

    if isinstance(item, str | os.PathLike):
        try:
            with Image.open(item) as image:
                return _as_image(image)
        except OSError as error:
            raise ValueError(f"cannot read the image {os.fspath(item)!r}: {error}") from error
    if isinstance(item, Image.Image):
        # Up to three rows of pixels would be mistaken for colour channels.
        zoom = 4 if item.height <= 3 else 1
        return item.convert("RGB").resize((item.width * zoom, item.height * zoom))
    pixels = np.asarray(item)
    if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "uif":
        raise ValueError(f"expected a PIL image, an array or a path, got {type(item).__name__}")
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels
