"""Reads the images and sound that events carry, trusting neither their names nor their bytes."""

import base64
import binascii
import io
import os
import re
import stat
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from detectors.arrays import Floats
from detectors.embedding._encoders.base import import_extra

MAX_PIXELS = 50_000_000
MAX_ASPECT = 100
"""Encoders enlarge the short side, so a sliver would become enormous."""
MAX_SECONDS = 300
MAX_SAMPLES = 30_000_000
_IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")
_RATES = range(100, 1_000_001)
_AMPLE_SIDE = 512
_LONGEST_PATH = 1_024
_LOUDEST = 1e10
_DATA_URL = re.compile(r"data:[\w/+.;=-]{0,100};base64,")
_URL = re.compile(r"[A-Za-z][\w+.-]{0,20}://")


class MediaReader:
    """A cell is base64, bare or as a ``data:`` URL, or the path of a file under `folder`."""

    def __init__(self, folder: str | None, max_bytes: int) -> None:
        self._folder = None if folder is None else Path(folder).expanduser().resolve()
        self._max_bytes = max_bytes
        if self._folder is not None and not self._folder.is_dir():
            raise ValueError(f"the media folder {folder!r} does not exist")

    def read(self, cell: str) -> bytes:
        if _URL.match(cell):
            raise ValueError("URLs are never fetched; send base64 or a path in the media folder")
        if prefix := _DATA_URL.match(cell):
            return self._decode(cell[prefix.end() :], "it is not valid base64")
        if self._folder is None:
            return self._decode(cell, "it is not base64, and no media folder is configured")
        content = self._read_file(self._folder, cell) if len(cell) <= _LONGEST_PATH else None
        if content is not None:
            return content
        return self._decode(cell, "it is neither base64 nor a file in the media folder")

    def _decode(self, text: str, complaint: str) -> bytes:
        self._limit(len(text) // 2)
        packed = "".join(text.split()).rstrip("=")
        self._limit(len(packed) * 3 // 4)
        try:
            return base64.b64decode(packed + "=" * (-len(packed) % 4), b"-_", validate=True)
        except (binascii.Error, ValueError):
            raise ValueError(complaint) from None

    def _read_file(self, folder: Path, name: str) -> bytes | None:
        """None alike for a file that is absent and one that is outside, so neither shows."""
        try:
            inside = (folder / name).resolve().relative_to(folder)
            descriptor = _open_without_links(folder, inside.parts)
        except (OSError, ValueError, RuntimeError):
            return None
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                return None
            self._limit(status.st_size)
            with open(descriptor, "rb", closefd=False) as file:
                return file.read(status.st_size)
        finally:
            os.close(descriptor)

    def _limit(self, size: int) -> None:
        if size > self._max_bytes:
            raise ValueError(f"it is larger than max_media_bytes ({self._max_bytes:,})")


def _open_without_links(folder: Path, parts: tuple[str, ...]) -> int:
    """Step by step, so that a link swapped in after the path was resolved leads nowhere."""
    descriptor = os.open(folder, os.O_RDONLY)
    for part in parts:
        parent = descriptor
        try:
            descriptor = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        finally:
            os.close(parent)
    return descriptor


def decode_image(content: bytes) -> Any:
    """Its size is checked in the header, before any pixel is decoded. A large one is shrunk."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            image: Any = Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS)
        short, long = sorted(image.size)
        if short * long <= MAX_PIXELS and long <= MAX_ASPECT * short:
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            return image.convert("RGB").reduce(max(short // _AMPLE_SIDE, 1))
    except Image.DecompressionBombError:
        pass
    except Exception:  # Damage shows as many kinds of error, from many decoders.
        raise ValueError(f"it is damaged, or not one of {', '.join(_IMAGE_FORMATS)}") from None
    raise ValueError(f"it has over {MAX_PIXELS:,} pixels, or a side {MAX_ASPECT} times the other")


def decode_audio(content: bytes) -> tuple[Floats, int]:
    """Mono samples and their rate. Its length is checked in the header."""
    soundfile = import_extra("soundfile", "audio")
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as sound:
            rate = sound.samplerate
            if sound.frames > MAX_SECONDS * rate or sound.frames * sound.channels > MAX_SAMPLES:
                raise ValueError(f"it is over {MAX_SECONDS} seconds or {MAX_SAMPLES:,} samples")
            if rate not in _RATES:
                raise ValueError(f"it has {rate:,} samples a second, which no recording has")
            samples = sound.read(dtype="float32", always_2d=True)
    except RuntimeError:
        raise ValueError("it is damaged, or not WAV, FLAC, Ogg, MP3 or the like") from None
    if not len(samples) or not (np.abs(samples) < _LOUDEST).all():
        raise ValueError("it has no samples, or some that are not finite")
    return samples.mean(axis=1), rate
