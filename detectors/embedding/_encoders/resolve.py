"""Turns whatever names an encoder into one."""

import os
from typing import Any

from detectors.embedding._encoders import hub
from detectors.embedding._encoders.audio import AudioFeatureEncoder
from detectors.embedding._encoders.base import BaseEncoder, CallableEncoder
from detectors.embedding._encoders.hugging_face import HuggingFaceEncoder
from detectors.embedding._encoders.open_ai import OpenAIEncoder
from detectors.embedding._encoders.sentence import SentenceTransformerEncoder

AUDIO_FEATURES = "audio-mfcc"
_OPENAI = ("text-embedding-3-small", "text-embedding-3-large", "text-embedding-ada-002")
_TRANSFORMERS = {
    "dinov2-small": ("facebook/dinov2-small", "image"),
    "dinov2-base": ("facebook/dinov2-base", "image"),
    "dinov2-large": ("facebook/dinov2-large", "image"),
    "clip-vit-base": ("openai/clip-vit-base-patch32", "image"),
    "bert-base-uncased": ("google-bert/bert-base-uncased", "text"),
}


def resolve_encoder(encoder: Any, device: Any = "auto", **options: Any) -> BaseEncoder:
    """`options` go to the constructor of an encoder that is given by name."""
    if isinstance(encoder, str | os.PathLike):
        return _by_name(os.fspath(encoder), device, options)
    if any(kind.__name__ == "SentenceTransformer" for kind in type(encoder).__mro__):
        return SentenceTransformerEncoder(encoder)
    if hasattr(encoder, "encode") and not isinstance(encoder, type):
        return encoder
    if callable(encoder) and not isinstance(encoder, type):
        return CallableEncoder(encoder)
    raise TypeError(
        "encoder must be a name, a folder, a SentenceTransformer, an encoder instance or a "
        f"function, got {encoder!r}"
    )


def _by_name(name: str, device: Any, options: dict[str, Any]) -> BaseEncoder:
    # A folder goes first, even one named like a service: then no text leaves the machine.
    if not os.path.isdir(name):
        if name in _OPENAI or "base_url" in options:
            return OpenAIEncoder(name, **options)
        if name == AUDIO_FEATURES:
            return AudioFeatureEncoder(**options)
        if name in _TRANSFORMERS:
            model, modality = _TRANSFORMERS[name]
            return HuggingFaceEncoder(model, device, modality=modality, **options)
    if (hub.model_folder(name) / "preprocessor_config.json").is_file():
        return HuggingFaceEncoder(name, device, modality="image", **options)
    return SentenceTransformerEncoder(name, device, **options)
