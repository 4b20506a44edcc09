"""The default for text: meaning and spelling together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats, Ints
from detectors.embedding._encoders.base import checked_texts, checked_vectors
from detectors.embedding._encoders.placement import accelerator
from detectors.embedding._encoders.resolve import resolve_encoder
from detectors.embedding._fusion import TextModel
from detectors.embedding._items import ItemDetector


@dataclass(eq=False, repr=False)
class AutoText(ItemDetector):
    """Fuses distances between embeddings with the rarity of characters and their 6-grams.

    Embeddings notice a change of topic; characters notice spam, markup and other alphabets. The
    training texts need not be clean: groups of odd ones among them are discounted. A text seen
    five times scores 0. `encoder` is as for `EmbeddingOD`. Nothing is random.

    Cost: nearly all in the encoder; the search grows with the number of distinct training texts.
    Blind spots: ordinary words with the opposite meaning, and all past 2,000 characters.

    >>> lengths = lambda texts: [[1, len(text) / 10] for text in texts]
    >>> detector = AutoText(lengths).fit(["see you", "see you soon", "see you later", "you soon"])
    >>> usual, odd = detector.decision_function(["see you then", "WIN £££ NOW!!! " * 9])
    >>> bool(odd > usual)
    True
    """

    encoder: Any = "all-MiniLM-L6-v2"
    contamination: float = 0.1
    batch_size: int = 32
    random_state: Any = None
    device: Any = "auto"

    def learn(self, rows: Any) -> None:
        checks.whole_number("batch_size", self.batch_size)
        self.encoder_ = resolve_encoder(self.encoder, self.device)
        texts, vectors, places = self._encoded(rows.data)
        device = accelerator(self.device) or "cpu"
        self._model = TextModel(texts, vectors, np.bincount(places), device)
        self._own_scores = self._model.own_scores[places]

    def score(self, rows: Any) -> Floats:
        texts, vectors, places = self._encoded(rows.data)
        return self._model.score(texts, vectors)[places]

    def _training_scores(self, rows: Any) -> Floats:
        return self._own_scores

    def _encoded(self, X: Any) -> tuple[list[str], Floats, Ints]:
        """The distinct texts, their vectors, and each item's place among them."""
        places: dict[str, int] = {}
        numbers = np.array([places.setdefault(text, len(places)) for text in checked_texts(X)])
        vectors = self.encoder_.encode(list(places), self.batch_size, False)
        return list(places), checked_vectors(vectors, len(places)), numbers
