"""Notices when a graph as a whole leaves the range that it has kept to."""

from typing import TYPE_CHECKING

import numpy as np

from detectors.state import Stateful
from stream.monitors.graph.measures import sample_of
from stream.monitors.graph.snapshot import Snapshot
from stream.wording import format_number

if TYPE_CHECKING:
    from stream.judge import Judge

_SETTLING, _LASTING = 8, 4
_FEWEST_NODES = 20
_CONTRACTION = 0.001


class Drift(Stateful):
    """`gauge` is 1 at a margin outside the range: its width, or half the value if that is more."""

    saved = ("gauge", "_ranges", "_outside", "_seen")

    def __init__(self) -> None:
        self.gauge = 0.0
        self._ranges: dict[str, list[float]] = {}
        self._outside: dict[str, int] = {}
        self._seen = 0

    def follow(self, graph: Snapshot, judge: "Judge") -> None:
        if len(graph) < _FEWEST_NODES:
            return
        self._seen += 1
        self.gauge = 0.0
        drifted = {}
        for name, value in _summary(graph).items():
            low, high = self._ranges.get(name, (value, value))
            margin = max(high - low, min(abs(low), abs(high)) / 2, 1e-30)
            distance = max(low - value, value - high, 0) / margin if self._seen > _SETTLING else 0
            self.gauge = max(self.gauge, min(distance, 100))
            self._outside[name] = self._outside.get(name, 0) + 1 if distance >= 1 else 0
            if self._outside[name] == _LASTING:
                was = f"{format_number(low)} to {format_number(high)}"
                drifted[name] = f"{name} is {format_number(value)}, and was {was}"
            if distance < 1 or name in drifted:
                low, high = (end + (value - end) * _CONTRACTION for end in (low, high))
                self._ranges[name] = [min(low, value), max(high, value)]
        if drifted:
            summary = f"the graph has drifted: {'; '.join(drifted.values())}"
            judge.notice("drift", summary, fields=list(drifted))


def _summary(graph: Snapshot) -> dict[str, float]:
    summary = {
        "the number of nodes": float(len(graph)),
        "edges per node": len(graph.source) / len(graph),
    }
    for name, values, _ in graph.attributes:
        if len(sample := sample_of(values)) >= _FEWEST_NODES:
            summary[name] = float(np.sort(sample)[len(sample) // 2])
    return summary
