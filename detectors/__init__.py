"""Anomaly detectors, usable alone under PyOD's names: ``from detectors import IForest``.

Each is imported on first use, so that torch loads only for those that need it.
"""

from typing import Any

from detectors import embedding
from detectors.catalogue import find_exported


def __getattr__(name: str) -> Any:
    found = getattr(embedding, name) if name in embedding.ENCODERS else find_exported(name)
    if found is None:
        raise AttributeError(f"module 'detectors' has no detector named {name!r}")
    return found
