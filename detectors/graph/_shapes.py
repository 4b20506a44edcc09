"""Measures of the shape of a graph around each node."""

import numpy as np

from detectors.arrays import Floats, Ints, kernel
from detectors.graph._adjacency import Links

DENSE, FAN_OUT, FAN_IN = "dense group", "fan-out", "fan-in"
ATTRIBUTES, CONTEXT = "odd attributes", "unlike its neighbours"


def cohesion(links: Links, triangles: Ints | None = None) -> Floats:
    """The most h such that h of a node's links each lie in h triangles, and a part of the next.

    A member of a clique of k has k − 2, whatever other links it has. A hub has little, however
    many triangles it has in all.

    >>> pairs = np.array([(i, j) for i in range(5) for j in range(i)] + [(5, 0)], np.int32)
    >>> cohesion(Links.of(6, *pairs.T.copy())).tolist()
    [3.0, 3.0, 3.0, 3.0, 3.0, 0.0]
    """
    starts, columns, _ = links.adjacency
    triangles = links.triangles() if triangles is None else triangles
    return _cohesion(starts, columns, triangles, links.degrees)


def unexpected_triangles(links: Links) -> Ints:
    """Each link's triangles, less those that the degrees of its ends would give it anyway."""
    triangles = links.triangles()
    some = np.flatnonzero(triangles)
    if len(some):
        degrees, (_, columns, _) = links.degrees.astype(np.float32), links.adjacency
        chances = np.repeat(degrees, links.adjacency.degrees) * degrees[columns]
        rate = triangles.sum() / chances.sum(dtype=np.float64)
        # Where the only triangles are one group's, they are not what to expect.
        rate *= min(2 * len(some) / len(triangles), 1)
        triangles[some] = np.maximum(triangles[some] - np.round(rate * chances[some]), 0)
    return triangles


@kernel
def _cohesion(starts: Ints, columns: Ints, triangles: Ints, degrees: Ints) -> Floats:
    size = len(degrees)
    # A link lies in fewer triangles than its ends have links, so each node's tally fits its degree.
    firsts = np.zeros(size + 1, np.int64)
    for node in range(size):
        firsts[node + 1] = firsts[node] + degrees[node]
    tally = np.zeros(firsts[-1], np.int32)
    for node in range(size):
        for at in range(starts[node], starts[node + 1]):
            if triangles[at]:
                tally[firsts[node] + triangles[at]] += 1
                tally[firsts[columns[at]] + triangles[at]] += 1
    result = np.zeros(size)
    for node in range(size):
        above = 0
        for level in range(degrees[node] - 1, 0, -1):
            here = tally[firsts[node] + level]
            if above + here >= level:
                result[node] = level + above / (level + 1)
                break
            above += here
    return result


def circulation(size: int, source: Ints, target: Ints, flow: Floats) -> Floats:
    """The largest net flow, from 2 up, that goes round a cycle through each node.

    Edges are distinct and sorted. Flow that comes straight back cancels, so a conversation is no
    cycle. A path from one cycle to another counts as one.
    """
    heavy = np.flatnonzero(flow >= 2)
    if len(heavy) < 3:
        return np.zeros(size)
    codes = source.astype(np.int64) << 32 | target
    reverse = target[heavy].astype(np.int64) << 32 | source[heavy]
    found = np.minimum(np.searchsorted(codes, reverse), len(codes) - 1)
    net = flow[heavy] - flow[found] * (codes[found] == reverse)
    heavy, net = heavy[net >= 2], net[net >= 2]
    return _bottlenecks(size, source[heavy], target[heavy], net)


@kernel
def _bottlenecks(size: int, source: Ints, target: Ints, flow: Floats) -> Floats:
    level, into, out_of = np.zeros(size), np.zeros(size), np.zeros(size)
    for at in range(len(flow)):
        level[source[at]] = np.inf
    # Each round strips one step from the ends of open chains.
    for _ in range(64):
        for at in range(len(flow)):
            passes = min(flow[at], level[source[at]], level[target[at]])
            out_of[source[at]] = max(out_of[source[at]], passes)
            into[target[at]] = max(into[target[at]], passes)
        settled = True
        for node in source:
            passes = min(into[node], out_of[node])
            settled &= passes == level[node]
            level[node] = passes
        if settled:
            break
        for at in range(len(flow)):
            out_of[source[at]] = into[target[at]] = 0
    return level
