"""Text through OpenAI's embeddings API, or any service that speaks it."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.embedding._encoders.base import (
    ModelEncoder,
    RefusedItem,
    checked_texts,
    checked_vectors,
    import_extra,
)
from detectors.embedding._encoders.hub import first_line

_MAX_INPUTS, _MAX_INPUT_TOKENS, _MAX_REQUEST_TOKENS = 2_048, 8_192, 300_000


class OpenAIEncoder(ModelEncoder):
    """Sends every text to `base_url`: by default ``OPENAI_BASE_URL``, or else OpenAI itself.

    A request holds at most 2,048 texts and 300,000 tokens, and a text 8,192 tokens. No token is
    shorter than a byte, so bytes are counted in their place, and a text is cut at 8,192 bytes.
    The client retries rate limits, timeouts and server errors, and obeys ``Retry-After``.
    """

    def __init__(
        self,
        model_name: str = "text-embedding-3-small",
        dimensions: int | None = None,
        api_key: str | None = None,
        base_url: str | None = None,
        max_retries: int = 6,
        timeout: float = 60.0,
    ) -> None:
        self.model_name = model_name
        self.dimensions = dimensions
        self.api_key = api_key
        self.base_url = base_url
        self.max_retries = max_retries
        self.timeout = timeout

    def encode(self, X: Any, batch_size: int = _MAX_INPUTS, show_progress: bool = False) -> Floats:
        texts = [_within_limits(text) for text in checked_texts(X)]
        self.load()
        distinct = list(dict.fromkeys(texts))
        vectors: dict[str, Any] = {}
        for request in _requests(distinct, min(batch_size, _MAX_INPUTS)):
            vectors.update(zip(request, self._send(request), strict=True))
        return np.array([vectors[text] for text in texts]) if texts else np.empty((0, 0))

    def identity(self) -> str:
        self.load()
        address = self._loaded.base_url
        return f"{address.host}:{address.port}{address.path} {self.model_name} {self.dimensions}"

    def _load(self) -> Any:
        openai = import_extra("openai", "openai")
        base_url = self.base_url or os.environ.get("OPENAI_BASE_URL") or None
        key = self.api_key or os.environ.get("OPENAI_API_KEY")
        if not key and not base_url:
            raise ValueError(f"the encoder {self.model_name!r} needs a key: set OPENAI_API_KEY")
        return openai.OpenAI(
            api_key=key or "none",  # A local service needs no key, but the client does.
            base_url=base_url,
            max_retries=self.max_retries,
            timeout=self.timeout,
        )

    def _send(self, texts: list[str]) -> Floats:
        import openai

        options = {} if self.dimensions is None else {"dimensions": self.dimensions}
        try:
            reply = self._loaded.embeddings.create(model=self.model_name, input=texts, **options)
        except openai.APIError as error:
            # That refusal quotes part of the key.
            is_refusal = isinstance(error, openai.AuthenticationError)
            cause = "it refused the key in OPENAI_API_KEY" if is_refusal else first_line(error)
            is_about_input = getattr(error, "status_code", None) in (400, 413, 422)
            raise (RefusedItem if is_about_input else ValueError)(
                f"{self._loaded.base_url.host} gave no embeddings for {self.model_name!r}: {cause}"
            ) from None
        ordered = sorted(reply.data, key=lambda each: each.index)
        return checked_vectors([each.embedding for each in ordered], len(texts))


def _within_limits(text: str) -> str:
    """The API refuses an empty text."""
    return text[:_MAX_INPUT_TOKENS].encode()[:_MAX_INPUT_TOKENS].decode(errors="ignore") or " "


def _requests(texts: list[str], most: int) -> Iterator[list[str]]:
    request: list[str] = []
    tokens = 0
    for text in texts:
        size = len(text.encode())
        if len(request) >= most or tokens + size > _MAX_REQUEST_TOKENS:
            yield request
            request, tokens = [], 0
        request.append(text)
        tokens += size
    if request:
        yield request
