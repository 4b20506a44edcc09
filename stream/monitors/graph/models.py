"""Runs a named detector, ours or PyOD's or PyGOD's, on each window."""

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from detectors.arrays import Floats
from detectors.graph._graph import Graph, GraphDetector
from detectors.state import State, Stateful
from stream.errors import InputError
from stream.monitors.base import Progress
from stream.monitors.choice import detector_class
from stream.monitors.graph.measures import COUNTS, Measures, deviations, sample_of
from stream.monitors.graph.settings import GraphSettings
from stream.monitors.graph.snapshot import Snapshot
from stream.wording import shorten

if TYPE_CHECKING:
    from stream.judge import Judge

_FEWEST_NODES = 8
"""In a smaller window no node stands out from the rest."""


def named_model(settings: GraphSettings) -> "Model | None":
    """None for ``auto``, whose measures the monitor judges one by one."""
    chosen = detector_class(settings.detector, "graph", "auto_graph")
    name = getattr(chosen, "__name__", "")
    if name == "AutoGraph":
        if settings.detector.parameters.keys() - {"contamination", "random_state"}:
            raise InputError("the detector auto takes no parameters")
        return None
    if name == "DistanceDegree":
        raise InputError("distance_degree makes its own graph from points: use it from Python")
    if not isinstance(chosen, type) or not hasattr(chosen, "fit"):
        raise InputError(f"{settings.detector.name!r} is not a graph detector: it has no fit")
    return Model(chosen, settings)


class Model(Stateful):
    """Our networks go on from the last window's weights. Other detectors start afresh."""

    saved = ("_cold_size", "failures", "_problem", "_device", "_refits")

    def __init__(self, chosen: type, settings: GraphSettings) -> None:
        self.failures = 0
        self._types = len(settings.type_names())
        self._cold_size = 0
        self._problem = ""
        self._device, self._refits = "cpu", {"cpu": 0, "cuda": 0}
        self._chosen = chosen
        takes = inspect.signature(chosen).parameters
        defaults = {"random_state": 0, "warm_start": True, "device": settings.device}
        self._parameters: dict[str, Any] = {
            name: value for name, value in defaults.items() if name in takes
        }
        try:
            if "gpu" in takes:
                self._parameters["gpu"] = _gpu_number(settings.device)
            self._parameters |= settings.detector.parameters
            self._detector: Any = chosen(**self._parameters)
            if isinstance(self._detector, GraphDetector):
                self._detector.check_parameters()
        except (TypeError, ValueError) as error:
            raise InputError(f"detector {settings.detector.name}: {error}") from error

    def score(self, graph: Snapshot, measures: Measures, judge: "Judge") -> Floats | None:
        """One row of scores, in standard deviations among each type; None if the fit failed."""
        result = np.zeros((1, len(graph)))
        if len(graph) < _FEWEST_NODES:
            return result
        try:
            scores = np.asarray(self._fit(self._as_graph(graph, measures)), np.float64)
        except Exception as error:  # Whatever a detector raises, the next window gets its turn.
            self.failures += 1
            problem = shorten(f"{self._chosen.__name__} failed on the last window: {error!r}", 500)
            if not self._problem:
                judge.notice("refit failed", problem)
            self._problem = problem
            return None
        self._problem = ""
        for _, rows in graph.by_type:
            sample = sample_of(scores[rows])
            least = max(0.1 * float(sample.std()), 1e-4 * float(sample.mean()), 1e-30)
            result[0, rows] = deviations(scores[rows], sample, least)
        return result

    def report(self, progress: Progress) -> None:
        progress.gauges["on_gpu"] = float(self._device != "cpu")
        progress.counters["failed_refits"] = self.failures
        progress.counters["cpu_fallbacks"] = getattr(self._detector, "fallbacks_", 0)
        progress.counters |= {f"refits_on_{name}": count for name, count in self._refits.items()}
        progress.notes += [self._problem] if self._problem else []

    def state(self) -> State:
        weights = self._detector.state() if isinstance(self._detector, Stateful) else None
        return {**super().state(), "detector": weights}

    def restore(self, state: State) -> None:
        super().restore(state)
        if state["detector"]:
            self._detector.restore(state["detector"])

    def _as_graph(self, graph: Snapshot, measures: Measures) -> Graph:
        columns = [np.log1p(measures.values[name]) for name in COUNTS]
        columns += [each.deviations / 2 for each in measures.attributes]
        columns += [graph.types == number for number in range(1, self._types)]
        one, other = graph.links.adjacency.rows, graph.links.adjacency.columns
        features = np.stack(columns, axis=1, dtype=np.float32)
        return Graph(len(graph), np.append(one, other), np.append(other, one), features)

    def _fit(self, graph: Graph) -> Floats:
        detector: Any = self._detector
        if isinstance(detector, GraphDetector):
            if isinstance(detector, Stateful) and graph.size > 4 * self._cold_size:
                # What was learned on a far smaller graph is a poor start.
                self._detector.weights_, self._cold_size = None, graph.size
            scores = detector.score_nodes(graph)
        else:
            from stream.monitors.graph.foreign import fit_foreign

            scores = fit_foreign(self._chosen, self._parameters, graph)
        on_cpu = (
            getattr(detector, "device_", "cpu") == "cpu" and self._parameters.get("gpu", -1) < 0
        )
        self._device = "cpu" if on_cpu else "cuda"
        self._refits[self._device] += 1
        return scores


def _gpu_number(name: str) -> int:
    from detectors.devices import resolve_device

    device = resolve_device(name)
    return -1 if device.type == "cpu" else device.index or 0
