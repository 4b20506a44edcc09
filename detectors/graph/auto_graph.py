"""The default graph detector."""

import math

import numpy as np

from detectors.arrays import Floats
from detectors.graph._adjacency import Links
from detectors.graph._graph import Graph, GraphDetector
from detectors.graph._likeness import likeness
from detectors.graph._shapes import (
    ATTRIBUTES,
    CONTEXT,
    DENSE,
    FAN_IN,
    FAN_OUT,
    cohesion,
    unexpected_triangles,
)

_COMMONPLACE = 3.0
"""Healthy graphs have hubs, cliques and long tails too, so those alone count e³ times less."""
_SAMPLE = 65_536


class AutoGraph(GraphDetector):
    """Needs no labels and no tuning, and says in `kinds_` what it saw in each node.

    It measures dense groups (cohesion beyond what degrees explain), fan-in, fan-out, being unlike
    one's neighbours (cosine, on whitened ranks of the features) and odd features. Each becomes
    −ln of its tail share; a node's score is a soft maximum of those, and `signals_` has them all.
    Time is near linear in the edges. It assumes that linked nodes tend to be alike, and on one
    snapshot it cannot tell a standing hub from a new one: a graph monitor can.

    >>> ring = [(i, (i + 1) % 900) for i in range(900)]
    >>> clique = [(i, j) for i in range(0, 200, 25) for j in range(0, i, 25)]
    >>> fitted = AutoGraph().fit(np.zeros((900, 1)), edge_index=np.array(ring + clique).T)
    >>> str(fitted.kinds_[25]), int(fitted.labels_[25])
    ('dense group', 1)
    """

    def __init__(self, contamination: float = 0.1, random_state: object = None) -> None:
        self.contamination = contamination
        self.random_state = random_state

    @property
    def kinds_(self) -> np.ndarray:
        """Each node's strongest signal, by name."""
        return np.array(list(self.signals_))[np.argmax(list(self.signals_.values()), axis=0)]

    def score_nodes(self, graph: Graph) -> Floats:
        links = Links.of(graph.size, graph.source, graph.target)
        triangles = unexpected_triangles(links)
        signals = {DENSE: _rarity(cohesion(links, triangles), 0.5) - _COMMONPLACE}
        for kind, ends in ((FAN_IN, graph.target), (FAN_OUT, graph.source)):
            others = np.minimum(np.bincount(ends, minlength=graph.size), links.degrees)
            signals[kind] = _rarity(np.log1p(others), 0.25) - _COMMONPLACE
        if graph.features is not None and graph.features.size:
            cosines, lengths, extremes = likeness(links, graph.features)
            usual = cosines.mean(dtype=np.float64) if len(cosines) else 0.0
            # One link of the usual kind is added, so that one odd neighbour proves little.
            unlike = _rarity(-(links.totals(cosines) + usual) / (links.degrees + 1), 0.05)
            strangers = _rarity(cohesion(links, triangles * (cosines < usual)), 0.5)
            far = _rarity(np.log1p(lengths), 0.05)
            signals[DENSE] = np.maximum(signals[DENSE], 0.8 * strangers + 0.2 * unlike)
            signals[CONTEXT] = np.maximum(unlike, (unlike + far) / 2)
            signals[ATTRIBUTES] = np.maximum(far, _rarity(np.log1p(extremes), 0.25)) - _COMMONPLACE
        self.signals_ = signals
        table = np.array(list(signals.values()))
        highest = table.max(axis=0)
        return highest + np.log(np.exp(3 * (table - highest)).sum(axis=0)) / 3


def _rarity(values: Floats, least_scale: float) -> Floats:
    """−ln of the share of values at least as high; more, for one far beyond the bulk's own tail."""
    sample = np.sort(values[:: len(values) // _SAMPLE + 1])
    size = len(sample)
    knots = np.unique(sample[size - np.geomspace(1, size, 128).round().astype(int)])
    ranked = np.interp(values, knots, np.log(size / (size - np.searchsorted(sample, knots))))
    high, higher = sample[int(size * 0.9)], sample[int(size * 0.98)]
    scale = max((higher - high) / math.log(5), least_scale)
    beyond = np.flatnonzero(values > higher)
    ranked[beyond] = np.maximum(ranked[beyond], math.log(50) + (values[beyond] - higher) / scale)
    return ranked
