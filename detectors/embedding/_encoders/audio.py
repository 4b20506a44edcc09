"""Sound as 74 acoustic features."""

import math
import os
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detectors.arrays import Floats
from detectors.embedding._encoders.base import BaseEncoder, import_extra, listed

_FRAME, _HOP, _BANDS = 2048, 512, 128
_RANGE_DECIBELS = 80
_ROLL_OFF = 0.85
_TINY = np.finfo(np.float32).tiny
_WINDOW = np.hanning(_FRAME + 1)[:-1].astype(np.float32)


class AudioFeatureEncoder(BaseEncoder):
    """The mean and deviation over time of `n_mfcc` MFCCs, 12 chroma bins, spectral centroid,
    bandwidth and roll-off, zero-crossing rate and loudness, as librosa defines them.

    A clip is a path, an array of samples at the rate `sr`, or ``(array, rate)``. Channels are
    averaged. The order of sounds within a clip is lost, so a short click in a long clip is missed.

    >>> AudioFeatureEncoder().encode([np.sin(np.arange(9000) / 9)]).shape
    (1, 74)
    """

    modality = "audio"

    def __init__(self, sr: int = 22_050, n_mfcc: int = 20) -> None:
        self.sr = sr
        self.n_mfcc = n_mfcc

    def load(self) -> None:
        for module in ("soundfile", "soxr"):
            import_extra(module, "audio")

    def identity(self) -> str:
        return f"acoustic features {self.sr} {self.n_mfcc}"

    def encode(self, X: Any, batch_size: int = 32, show_progress: bool = False) -> Floats:
        if not 1 <= self.n_mfcc <= _BANDS:
            raise ValueError(f"n_mfcc must be from 1 to {_BANDS}, got {self.n_mfcc}")
        clips = listed(X, "clips")
        vectors = np.empty((len(clips), 2 * (self.n_mfcc + 17)))
        for at, clip in enumerate(clips):
            try:
                frames = _frame_features(self._samples(clip), self.sr, self.n_mfcc)
            except (ValueError, RuntimeError) as error:
                raise ValueError(f"cannot read clip {at}: {error}") from error
            vectors[at, 0::2], vectors[at, 1::2] = frames.mean(axis=0), frames.std(axis=0)
        return vectors

    def _samples(self, clip: Any) -> Floats:
        if isinstance(clip, str | os.PathLike):
            if not os.path.isfile(clip):
                raise ValueError(f"there is no file {os.fspath(clip)!r}")
            channels, rate = import_extra("soundfile", "audio").read(
                clip, dtype="float32", always_2d=True
            )
            clip = channels.mean(axis=1), rate
        has_rate = isinstance(clip, tuple) and len(clip) == 2 and np.ndim(clip[1]) == 0
        samples, rate = clip if has_rate else (clip, self.sr)
        samples = np.asarray(samples, np.float32)
        if samples.ndim == 2:
            samples = samples.mean(axis=int(samples.shape[0] > samples.shape[1]))
        if samples.ndim != 1 or rate <= 0 or not np.isfinite(samples).all():
            raise ValueError("expected finite samples in one or two dimensions, and a rate above 0")
        length = math.ceil(len(samples) * self.sr / rate)
        if rate != self.sr:
            samples = import_extra("soxr", "audio").resample(samples, rate, self.sr)[:length]
        return np.pad(samples, (0, max(length, _FRAME) - len(samples)))


def _frame_features(samples: Floats, rate: int, n_mfcc: int) -> Floats:
    """One row for each frame. Every spectral feature shares one Fourier transform."""
    from scipy.fft import rfft

    frames = sliding_window_view(np.pad(samples, _FRAME // 2), _FRAME)[::_HOP]
    magnitude = np.abs(rfft(frames * _WINDOW))
    power = np.square(magnitude, dtype=np.float64)
    decibels = 10 * np.log10(np.maximum(power @ _mel_filters(rate), 1e-10))
    cepstrum = np.maximum(decibels, decibels.max() - _RANGE_DECIBELS) @ _cosines()[:, :n_mfcc]
    chroma = power @ _chroma_filters(rate)
    chroma /= np.maximum(chroma.max(axis=1, keepdims=True), _TINY)
    loudness = np.sqrt(np.einsum("ij,ij->i", frames, frames, dtype=np.float64) / _FRAME)
    shape = _spectral_shape(magnitude, rate)
    return np.column_stack([cepstrum, chroma, *shape, _crossing_rate(samples), loudness])


def _spectral_shape(magnitude: Floats, rate: int) -> tuple[Floats, Floats, Floats]:
    hertz = np.fft.rfftfreq(_FRAME, 1 / rate)
    running = np.cumsum(magnitude, axis=1)
    total = np.maximum(running[:, -1], _TINY)
    centroid = magnitude @ hertz / total
    bandwidth = np.sqrt(np.maximum(magnitude @ hertz**2 / total - centroid**2, 0))
    return centroid, bandwidth, hertz[np.argmax(running >= _ROLL_OFF * running[:, -1:], axis=1)]


def _crossing_rate(samples: Floats) -> Floats:
    negative = np.pad(samples < -1e-10, _FRAME // 2, mode="edge")
    crossed = np.concatenate([[0], np.cumsum(negative[1:] != negative[:-1])])
    return (crossed[_FRAME - 1 :: _HOP] - crossed[: 1 - _FRAME : _HOP]) / _FRAME


@cache
def _mel_filters(rate: int) -> Floats:
    """Triangles of equal area on Slaney's scale: linear up to 1 kHz (15 mel), then logarithmic."""
    step, top = math.log(6.4) / 27, rate / 2
    highest = 15 + math.log(top / 1000) / step if top > 1000 else top * 0.015
    mels = np.linspace(0, highest, _BANDS + 2)
    corners = np.where(mels < 15, mels / 0.015, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_FRAME, 1 / rate)
    triples = sliding_window_view(corners, 3)
    return np.column_stack([np.interp(hertz, at, [0, 2 / (at[2] - at[0]), 0]) for at in triples])


@cache
def _cosines() -> Floats:
    """The orthonormal DCT-II."""
    basis = np.cos(np.pi / _BANDS * np.outer(np.arange(_BANDS) + 0.5, np.arange(_BANDS)))
    return basis / np.linalg.norm(basis, axis=0)


@cache
def _chroma_filters(rate: int) -> Floats:
    """Ellis's: a bell around each pitch class from C up, weighted towards the middle octaves."""
    semitones = 12 * np.log2(np.arange(1, _FRAME // 2 + 2) * rate / _FRAME / 27.5)
    semitones = np.concatenate([[semitones[0] - 18], semitones])
    widths, semitones = np.maximum(np.diff(semitones), 1)[:, None], semitones[:-1, None]
    away = (semitones - 3 - np.arange(12) + 6) % 12 - 6
    bells = np.exp(-2 * (away / widths) ** 2)
    bells /= np.linalg.norm(bells, axis=1, keepdims=True)
    return bells * np.exp(-((semitones / 12 - 5) ** 2) / 8)
