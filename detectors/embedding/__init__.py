"""Detectors for text, images, audio and mixed data, and the encoders that they take.

Each encoder is imported on first use: ``from detectors.embedding import OpenAIEncoder``.
"""

import importlib
from typing import Any

ENCODERS = {
    "AudioFeatureEncoder": "audio",
    "BaseEncoder": "base",
    "CallableEncoder": "base",
    "HuggingFaceEncoder": "hugging_face",
    "MultiModalEncoder": "multi_modal",
    "OpenAIEncoder": "open_ai",
    "SentenceTransformerEncoder": "sentence",
}


def __getattr__(name: str) -> Any:
    if name not in ENCODERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}._encoders.{ENCODERS[name]}"), name)
