"""Builds an ensemble's members from names, mappings and detectors."""

import copy
import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from detectors import catalogue
from detectors.arrays import Floats
from detectors.tabular._ensemble.stand_in import StandIn


def build_detector(spec: Any, contamination: float, seed: int) -> Any:
    """A new detector. It gets the seed unless it has its own; a given detector is not touched."""
    if isinstance(spec, str | Mapping):
        params = {"name": spec} if isinstance(spec, str) else dict(spec)
        kind = _class_named(params.pop("name", None))
        if "contamination" in inspect.signature(kind).parameters:
            params.setdefault("contamination", contamination)
        try:
            detector = kind(**params)
        except TypeError as error:
            raise ValueError(f"bad parameters for the member {kind.__name__}: {error}") from error
    else:
        detector = copy.deepcopy(spec)
    if isinstance(detector, type) or not hasattr(detector, "decision_function"):
        raise ValueError(f"a member must be a detector, or the name of one; got {spec!r}")
    if getattr(detector, "random_state", 0) is None:
        detector.random_state = seed
    return detector


def _class_named(name: Any) -> Any:
    if isinstance(name, str) and "." in name:
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError) as error:
            raise ValueError(f"cannot load the member {name!r}: {error}") from error
    found = catalogue.find("tabular", "auto_tabular" if name == "auto" else str(name))
    if found is None:
        known = ", ".join(catalogue.names("tabular"))
        raise ValueError(f"there is no tabular detector named {name!r}; choose from {known}")
    return found


def kind_of(detector: Any) -> str:
    """The lower-case class name of a detector, a class or a name."""
    if not isinstance(detector, str):
        detector = (detector if isinstance(detector, type) else type(detector)).__name__
    return detector.rpartition(".")[2].lower().replace("_", "").replace("-", "")


@dataclass
class Member:
    """A detector, perhaps behind a projection, perhaps with a regressor to answer for it."""

    detector: Any
    projection: Floats | None = None
    stand_in: StandIn | None = None

    def learn(self, rows: Floats) -> None:
        self.detector.fit(self._projected(rows))
        if not hasattr(self.detector, "decision_scores_"):
            name = type(self.detector).__name__
            raise ValueError(f"{name} has no decision_scores_: members follow PyOD's interface")
        if self.stand_in:
            self.stand_in.learn(rows, self.detector.decision_scores_, self._exact)

    def score(self, rows: Floats) -> Floats:
        return self.stand_in.score(rows, self._exact) if self.stand_in else self._exact(rows)

    def _exact(self, rows: Floats) -> Floats:
        return self.detector.decision_function(self._projected(rows))

    def _projected(self, rows: Floats) -> Floats:
        return rows if self.projection is None else rows @ self.projection
