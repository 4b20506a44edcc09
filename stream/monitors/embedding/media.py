"""Reads one field of events, as text, image, audio or vector, into keys of stored vectors."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import msgspec
import numpy as np

from detectors.arrays import Floats, Mask
from detectors.embedding._encoders.base import RefusedItem
from detectors.embedding._encoders.media import MediaReader, decode_audio, decode_image
from detectors.embedding._encoders.resolve import resolve_encoder
from detectors.embedding._rarity import MAX_CHARACTERS
from detectors.state import Stateful
from stream.batch import Batch
from stream.errors import InputError, OutageError
from stream.monitors.embedding.settings import EmbeddingSettings
from stream.monitors.embedding.store import Key, Store, keys_of
from stream.templates import template_of
from stream.wording import shorten

MAX_DIMENSIONS = 16_384
_LARGEST = 1e30
_AGREEING_VECTORS = 3
_DECODED_AT_ONCE = 16
_LONGEST_NAME = 300

Problems = dict[int, str]
"""Why each of some rows cannot be used."""


class Medium(Stateful, ABC):
    saved: ClassVar[tuple[str, ...]] = ("store", "encoded")

    def __init__(self, field: str, cache: int) -> None:
        self.field = field
        self.store = Store(cache)
        self.encoded = 0
        self.identity = ""

    @abstractmethod
    def read(self, events: Batch, problems: Problems) -> Floats:
        """Each event's key, which is then in the store; NaN if it has none, or has a problem."""

    def usable(self, keys: Floats) -> Mask:
        """Which rows of a column of keys a model can take."""
        return ~np.isnan(keys[:, 0])

    def shown(self, events: Batch, row: int) -> str:
        """What an alert shows of an event's own item."""
        return shorten(events.column(self.field).string(row) or "", 1_000)


class _Encoded(Medium):
    def __init__(self, settings: EmbeddingSettings, medium: Any, sample: Any) -> None:
        """Encodes a sample, so that whatever is wrong with the encoder shows at start-up."""
        super().__init__(settings.media_fields()[medium], settings.cache)
        choice = settings.encoder_for(medium)
        try:
            encoder = resolve_encoder(choice.name, settings.device, **choice.model_extra or {})
            if encoder.modality != medium:
                raise ValueError(f"it encodes {encoder.modality}, and {self.field!r} is {medium}")
            encoder.load()
            encoder.encode([sample])
        except (ValueError, TypeError, ImportError) as error:
            raise OutageError(f"encoder {choice.name!r}: {error}") from error
        self._encoder = encoder
        self.identity = encoder.identity()

    def _encode(self, new: dict[Key, tuple[Any, str]], batch_size: int) -> None:
        """Stores items, each given with its label."""
        try:
            vectors = self._encoder.encode([item for item, _ in new.values()], batch_size)
        except RefusedItem:
            raise
        except ValueError as error:
            raise OutageError(f"cannot encode {self.field!r}: {error}") from error
        for (key, (_, label)), vector in zip(new.items(), vectors, strict=True):
            self.store.add(key, vector, label)
        self.encoded += len(new)


class Text(_Encoded):
    """Does no work in Python for a text, or a template, that is in use already."""

    def __init__(self, settings: EmbeddingSettings) -> None:
        super().__init__(settings, "text", "ready")
        self._mask = settings.mask

    def read(self, events: Batch, problems: Problems) -> Floats:
        column = events.column(self.field)
        column = template_of(column) if self._mask else column
        keys = np.where(column.present, keys_of(column.keys), np.nan)
        present = np.flatnonzero(column.present)
        distinct, firsts = np.unique(keys[present], return_index=True)
        is_new = np.array([key not in self.store.in_use for key in distinct.tolist()], bool)
        if is_new.any():
            texts = column[present[firsts[is_new]]].text.to_pylist()
            new = self._not_cached(dict(zip(distinct[is_new].tolist(), texts, strict=True)))
            for key, reason in self._refusals(new).items():
                problems.update(dict.fromkeys(np.flatnonzero(keys == key).tolist(), reason))
        return keys

    def _not_cached(self, texts: dict[Key, str]) -> dict[Key, str]:
        new = {}
        for key, text in texts.items():
            if (vector := self.store.revive(key)) is None:
                new[key] = text
            else:
                self.store.add(key, vector, text[:MAX_CHARACTERS])
        return new

    def _refusals(self, texts: dict[Key, str]) -> dict[Key, str]:
        """Encodes the texts. Halves a request that is refused, to find the ones at fault."""
        try:
            if texts:
                self._encode(
                    {key: (text, text[:MAX_CHARACTERS]) for key, text in texts.items()}, 128
                )
        except RefusedItem as error:
            if len(texts) == 1:
                return dict.fromkeys(texts, f"{self.field!r} was refused: {error}")
            pairs = list(texts.items())
            return self._refusals(dict(pairs[0::2])) | self._refusals(dict(pairs[1::2]))
        return {}


class Recording(_Encoded):
    """An image or a clip. It is known by its bytes, since a file can change under one name."""

    def __init__(self, settings: EmbeddingSettings, medium: str, on_gpu: bool) -> None:
        try:
            self._reader = MediaReader(settings.media, settings.max_media_bytes)
        except ValueError as error:
            raise InputError(str(error)) from error
        is_image = medium == "image"
        sample = np.zeros((32, 32), np.uint8) if is_image else np.zeros(32)
        super().__init__(settings, medium, sample)
        self._medium = medium
        self._decode: Callable[[bytes], Any] = decode_image if is_image else decode_audio
        # Alone, an item is rounded the same way whatever came with it.
        self._batch_size = _DECODED_AT_ONCE if on_gpu and is_image else 1

    def read(self, events: Batch, problems: Problems) -> Floats:
        column, keys = events.column(self.field), np.full(len(events), np.nan)
        waiting: dict[Key, tuple[Any, str]] = {}
        for row in np.flatnonzero(column.present).tolist():
            try:
                keys[row] = self._take(events, row, waiting)
            except ValueError as error:
                problems.setdefault(row, f"{self.field!r} is no usable {self._medium}: {error}")
            if len(waiting) == self._batch_size:
                self._encode(waiting, self._batch_size)
                waiting = {}
        if waiting:
            self._encode(waiting, self._batch_size)
        return keys

    def shown(self, events: Batch, row: int) -> str:
        cell = events.column(self.field).string(row) or ""
        is_path = len(cell) <= _LONGEST_NAME and "." in cell and not cell.startswith("data:")
        return cell if is_path else f"{self._medium} at {_place(events, row)}"

    def _take(self, events: Batch, row: int, waiting: dict[Key, tuple[Any, str]]) -> Key:
        content = self._reader.read(events.column(self.field).string(row) or "")
        key = float(keys_of(int.from_bytes(hashlib.sha256(content).digest()[:8])))
        if key not in self.store.in_use and key not in waiting:
            if (vector := self.store.revive(key)) is None:
                waiting[key] = self._decode(content), self.shown(events, row)
            else:
                self.store.add(key, vector, self.shown(events, row))
        return key


class Vector(Medium):
    """The first length that three events have is the length that all must have."""

    saved = (*Medium.saved, "_width", "_early_widths")

    def __init__(self, field: str) -> None:
        super().__init__(field, cache=0)
        self._width = 0
        self._early_widths: list[int] = []
        self._decoder = msgspec.json.Decoder(list[float], strict=False)

    def read(self, events: Batch, problems: Problems) -> Floats:
        column = events.column(self.field)
        keys = np.where(column.present, keys_of(column.keys), np.nan)
        for row, (key, cell) in enumerate(zip(keys.tolist(), column.strings(), strict=True)):
            if cell is None:
                continue
            try:
                vector = self._parsed(cell)
            except ValueError as error:
                problems.setdefault(row, f"{self.field!r} is no usable vector: {error}")
                keys[row] = np.nan
                continue
            if key not in self.store.in_use:
                self.store.add(key, vector, self.shown(events, row))
        return keys

    def usable(self, keys: Floats) -> Mask:
        """Not the odd few that came before the length was settled."""
        if self._width and len(set(self._early_widths)) == 1:
            return super().usable(keys)
        items = map(self.store.in_use.get, keys[:, 0].tolist())
        return np.array([bool(item and len(item.vector) == self._width) for item in items], bool)

    def shown(self, events: Batch, row: int) -> str:
        return f"vector at {_place(events, row)}"

    def _parsed(self, cell: str) -> Floats:
        if len(cell) > 40 * MAX_DIMENSIONS or cell.count(",") >= MAX_DIMENSIONS:
            raise ValueError(f"it has over {MAX_DIMENSIONS:,} numbers")
        try:
            vector = np.array(self._decoder.decode(cell))
        except (msgspec.DecodeError, RecursionError):
            raise ValueError("it is not an array of finite numbers") from None
        if not len(vector) or not np.abs(vector).max() < _LARGEST:
            raise ValueError(f"it is empty, or has a number that is not below {_LARGEST:g}")
        if not self._width:
            self._early_widths = [*self._early_widths[-99:], len(vector)]
            if self._early_widths.count(len(vector)) == _AGREEING_VECTORS:
                self._width = len(vector)
        elif len(vector) != self._width:
            raise ValueError(f"it has {len(vector)} numbers, and the others have {self._width}")
        return vector


def _place(events: Batch, row: int) -> str:
    origin = events.origin(row)
    if "topic" in origin:
        return f"{origin['topic']}/{origin['partition']} offset {origin['offset']}"
    return f"row {origin['row']}"


def medium_of(settings: EmbeddingSettings, medium: str, on_gpu: bool) -> Medium:
    if medium == "vector":
        return Vector(settings.media_fields()[medium])
    return Text(settings) if medium == "text" else Recording(settings, medium, on_gpu)
