"""Builds the detector that a monitor names: ours, or another library's behind our two calls."""

import inspect
from typing import Any, Protocol

import numpy as np

from detectors.arrays import Floats
from stream.errors import InputError, suggestion

_SEED_NAMES = ("random_state", "seed")


class Model(Protocol):
    def learn(self, rows: Floats) -> None: ...

    def score(self, rows: Floats) -> Floats: ...


class _Fitted:
    """A PyOD detector, or a scikit-learn one, whose scores run the other way."""

    def __init__(self, detector: Any) -> None:
        self._detector = detector
        self._sign = -1 if type(detector).__module__.startswith("sklearn") else 1

    def learn(self, rows: Floats) -> None:
        self._detector.fit(rows)

    def score(self, rows: Floats) -> Floats:
        return self._sign * np.asarray(self._detector.decision_function(rows), np.float64)


class _Online:
    """A River detector. It learns its rows in order, and then only scores."""

    def __init__(self, detector: Any) -> None:
        self._detector = detector

    def learn(self, rows: Floats) -> None:
        for row in rows.tolist():
            self._detector.learn_one(dict(enumerate(row)))

    def score(self, rows: Floats) -> Floats:
        score_one = self._detector.score_one
        return np.array([score_one(dict(enumerate(row))) for row in rows.tolist()], np.float64)


def is_online(detector_class: Any) -> bool:
    return hasattr(detector_class, "score_one") and hasattr(detector_class, "learn_one")


def build_model(detector_class: Any, parameters: dict[str, Any]) -> Model:
    """A new, seeded, unfitted model, so that the same rows always give the same fit."""
    name = getattr(detector_class, "__name__", repr(detector_class))
    is_ours = hasattr(detector_class, "learn") and hasattr(detector_class, "score")
    if not (is_ours or is_online(detector_class) or hasattr(detector_class, "decision_function")):
        raise InputError(f"{name} is not a detector: it has no decision_function or score_one")
    accepted = inspect.signature(detector_class).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in accepted.values()):
        for unknown in sorted(parameters.keys() - accepted.keys()):
            raise InputError(f"{name} has no parameter {unknown!r}{suggestion(unknown, accepted)}")
    seeds = {key: 0 for key in _SEED_NAMES if key in accepted and parameters.get(key) is None}
    try:
        detector = detector_class(**{**parameters, **seeds})
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot build {name}: {error}") from error
    if is_ours:
        return detector
    if is_online(detector_class) and "y" in inspect.signature(detector.score_one).parameters:
        raise InputError(f"{name} scores a target, not an event; use a series monitor for that")
    return _Online(detector) if is_online(detector_class) else _Fitted(detector)
