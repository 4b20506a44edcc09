"""What every encoder shares."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from detectors.arrays import Floats


class RefusedItem(ValueError):
    """The encoder works, but will not take one of the items that it was given."""


class BaseEncoder(ABC):
    """Subclasses write `encode`. An item's vector must not depend on the items beside it."""

    modality = "text"

    @abstractmethod
    def encode(self, X: Any, batch_size: int = 32, show_progress: bool = False) -> Floats:
        """One row for each item. `show_progress` is accepted for PyOD's sake, and ignored."""

    def load(self) -> None:  # noqa: B027
        """Gets ready now rather than at first use, or raises a `ValueError` that says why not."""

    def identity(self) -> str:
        """Changes whenever the vectors would, so that old ones are never mixed with new."""
        return type(self).__qualname__

    def _validate_output(self, embeddings: Any, n_samples: int | None = None) -> Floats:
        return checked_vectors(embeddings, n_samples)


class ModelEncoder(BaseEncoder):
    """An encoder with a `_loaded` model, which is neither copied nor pickled along with it."""

    _loaded: Any = None

    @abstractmethod
    def _load(self) -> Any: ...

    def load(self) -> None:
        if self._loaded is None:
            self._loaded = self._load()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class CallableEncoder(BaseEncoder):
    """Wraps a function from a list of items to a table of vectors.

    >>> CallableEncoder(lambda texts: [len(text) for text in texts]).encode(["a", "abc"]).tolist()
    [[1.0], [3.0]]
    """

    def __init__(self, fn: Callable[[Any], Any]) -> None:
        if not callable(fn):
            raise TypeError(f"fn must be callable, got {type(fn).__name__}")
        self.fn = fn

    def encode(self, X: Any, batch_size: int = 32, show_progress: bool = False) -> Floats:
        return checked_vectors(self.fn(X), len(X))


def checked_vectors(embeddings: Any, count: int | None = None) -> Floats:
    if hasattr(embeddings, "detach"):
        embeddings = embeddings.detach().float().cpu()
    elif hasattr(embeddings, "toarray"):
        embeddings = embeddings.toarray()
    vectors = np.asarray(embeddings, np.float64)
    vectors = vectors[:, None] if vectors.ndim == 1 else vectors
    if vectors.ndim != 2 or count not in (None, len(vectors)):
        raise ValueError(f"the encoder gave shape {vectors.shape} for {count} items")
    if not np.isfinite(vectors).all():
        raise ValueError("the encoder gave NaN or infinity")
    return vectors


def listed(X: Any, noun: str) -> list[Any]:
    """A lone string is refused: it would otherwise be read as a list of its characters."""
    if isinstance(X, str | bytes | dict) or not hasattr(X, "__iter__") or hasattr(X, "columns"):
        raise ValueError(f"expected a list of {noun}, got one {type(X).__name__}")
    return list(X)


def checked_texts(X: Any) -> list[str]:
    texts = listed(X, "texts")
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"expected texts, but item {at} is {type(text).__name__}")
        # Tokenizers refuse the lone surrogates that broken decoding leaves behind.
        texts[at] = str(text) if text.isascii() else text.encode(errors="replace").decode()
    return texts


def import_extra(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this encoder needs {module}; install it with: pip install 'oddwatch[{extra}]'"
        ) from error
