"""What is measured of each node in a window."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.graph._shapes import (
    ATTRIBUTES,
    CONTEXT,
    DENSE,
    FAN_IN,
    FAN_OUT,
    circulation,
    cohesion,
)
from detectors.state import Stateful
from stream.monitors.graph.snapshot import Snapshot

VOLUME, CYCLE, MODEL = "volume", "cycle", "model"
COUNTS = (DENSE, FAN_OUT, FAN_IN, VOLUME, CYCLE)
"""These grow with the traffic. The other measures are in standard deviations."""

_REMEMBERED = 64
_SAMPLED = 4096
_FEWEST = 8
_FEWEST_NEIGHBOURS = 3
_STEP = 0.3
"""Where many values tie, they show no spread, and only a change of several times counts."""


@dataclass(frozen=True)
class Standardised:
    """An attribute against those of nodes of the same type, and against the neighbours'."""

    deviations: Floats
    gaps: Floats
    neighbours: Floats
    """The neighbours' mean, in the attribute's own unit."""


@dataclass(frozen=True)
class Measures:
    values: dict[str, Floats]
    cohesion: Floats
    attributes: list[Standardised]


def deviations(values: Floats, sample: Floats, least: float, least_if_tied: float = 0) -> Floats:
    """Robust standard scores against a sample, with far ones drawn in. NaN becomes 0."""
    if len(sample) < _FEWEST:
        return np.zeros(len(values))
    last, ordered = len(sample) - 1, np.sort(sample)
    low, middle, high = ordered[[round(last * share) for share in (0.1, 0.5, 0.9)]]
    if np.count_nonzero(ordered == middle) > len(sample) / 4:
        least = max(least, least_if_tied)
    scores = (values - middle) / max((high - low) / 2.56, least)
    return np.where(np.isnan(scores), 0, 8 * np.arcsinh(scores / 8))


def sample_of(values: Floats) -> Floats:
    present = values[~np.isnan(values)]
    return present[:: len(present) // _SAMPLED + 1]


class Measurer(Stateful):
    """Remembers a few values of each attribute, so that a tiny window has company."""

    saved = ("_recent",)

    def __init__(self) -> None:
        self._recent: dict[str, Floats] = {}

    def measure(self, graph: Snapshot) -> Measures:
        size, source, target = len(graph), graph.source, graph.target
        apart = source != target
        tight = cohesion(graph.links)
        # Among a hub's many links, a few that know each other mean little.
        share = np.minimum(2 * (tight + 1) / np.maximum(graph.links.degrees, 1), 1)
        values: dict[str, Any] = {
            DENSE: tight**2 * share,
            FAN_OUT: np.bincount(source, apart, size),
            FAN_IN: np.bincount(target, apart, size),
            VOLUME: np.bincount(source, graph.weight, size)
            + np.bincount(target, graph.weight * apart, size),
            CYCLE: circulation(size, source, target, graph.weight) ** 2,
        }
        attributes = [self._standardised(graph, number) for number in range(len(graph.attributes))]
        if attributes:
            values[ATTRIBUTES] = np.abs([each.deviations for each in attributes]).max(axis=0)
            values[CONTEXT] = np.abs([each.gaps for each in attributes]).max(axis=0)
        return Measures(values, tight, attributes)

    def _standardised(self, graph: Snapshot, number: int) -> Standardised:
        values = graph.attributes[number].values
        around = _neighbours_mean(graph, number)
        result = Standardised(np.zeros(len(graph)), np.zeros(len(graph)), around)
        for kind, rows in graph.by_type:
            sample = self._with_recent(f"{kind} {number}", values[rows])
            unit = _unit(sample)
            levels = np.arcsinh(values[rows] / unit)
            result.deviations[rows] = deviations(levels, np.arcsinh(sample / unit), 0.02, _STEP)
            gaps = levels - np.arcsinh(around[rows] / unit)
            sample = self._with_recent(f"{kind} {number} gap", gaps)
            result.gaps[rows] = deviations(gaps, sample, 0.1, _STEP)
        return result

    def _with_recent(self, name: str, values: Floats) -> Floats:
        fresh, recent = sample_of(values), self._recent.get(name, np.zeros(0))
        few = fresh[:: len(fresh) // 8 + 1]
        self._recent[name] = np.concatenate([recent, few])[-_REMEMBERED:]
        return np.concatenate([recent, fresh])


def _unit(sample: Floats) -> float:
    """arcsinh(value ÷ unit) is linear near zero and logarithmic where most sizes are."""
    sizes = np.sort(np.abs(sample[sample != 0]))
    if not len(sizes):
        return 1.0
    if 0.1 < np.count_nonzero(sample < 0) / len(sizes) < 0.9:
        return 2 * float(sizes[len(sizes) // 2])
    # Where nearly all are zero, any other value is far from them.
    return float(sizes[len(sizes) // 10]) / 2 * min(4 * len(sizes) / len(sample), 1)


def _neighbours_mean(graph: Snapshot, number: int) -> Floats:
    """Nearly geometric, so that one odd neighbour sways it little. NaN if there are too few."""
    counterpart = graph.attributes[number].counterpart
    theirs = graph.attributes[counterpart].values
    unit = _unit(sample_of(theirs))
    levels, sums = np.arcsinh(theirs / unit), np.zeros((len(graph), 3))
    if counterpart >= number:
        _gather(graph.source, graph.target, graph.weight, levels, sums)
    if counterpart <= number:
        _gather(graph.target, graph.source, graph.weight, levels, sums)
    counts, weights, totals = sums.T
    return unit * np.sinh(totals / np.where(counts >= _FEWEST_NEIGHBOURS, weights, np.nan))


@kernel
def _gather(near: Ints, far: Ints, weight: Floats, values: Floats, sums: Floats) -> None:
    for edge, node in enumerate(near):
        value = values[far[edge]]
        if node != far[edge] and weight[edge] > 0 and not np.isnan(value):
            sums[node, 0] += 1
            sums[node, 1] += weight[edge]
            sums[node, 2] += weight[edge] * value
