"""A k-d tree with wide leaves, each scanned with SIMD.

Where pruning fails, it costs little more than brute force.
"""

import numpy as np

from detectors.arrays import Floats, Ints, vector_kernel
from detectors.tabular._neighbors.ranking import empty_ranking, insert, kth_smallest

LEAF = 64
_DEEPEST = 64


class TreeSearch:
    """Nodes are numbered level by level, and siblings are adjacent."""

    def __init__(self, rows: Floats) -> None:
        leaves = -(-len(rows) // LEAF)
        self._leaves = np.full((leaves, rows.shape[1], LEAF), np.inf)
        self._members = np.zeros((leaves, LEAF), np.int64)
        self._boxes = np.empty((2 * leaves - 1, 2, rows.shape[1]))
        self._children = np.empty(2 * leaves - 1, np.int64)
        """A node's first child, or the complement of its leaf number."""
        self._grow(np.ascontiguousarray(rows.T))

    def _grow(self, columns: Floats) -> None:
        nodes, leaf = [np.arange(columns.shape[1])], 0
        for node, members in enumerate(nodes):
            values = columns.take(members, axis=1)
            low, high = self._boxes[node] = values.min(axis=1), values.max(axis=1)
            if len(members) <= LEAF:
                self._leaves[leaf, :, : len(members)] = values
                self._members[leaf, : len(members)] = members
                self._children[node] = ~leaf
                leaf += 1
            else:
                cut = -(-len(members) // (2 * LEAF)) * LEAF
                ordered = members[values[np.argmax(high - low)].argpartition(cut)]
                self._children[node] = len(nodes)
                nodes += [ordered[:cut], ordered[cut:]]

    def nearest(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        """Squared distances and row numbers, nearest first."""
        ranking = empty_ranking(len(queries), count)
        _search(queries, self._leaves, self._members, self._boxes, self._children, *ranking)
        return ranking


@vector_kernel
def _search(
    queries: Floats,
    leaves: Floats,
    members: Ints,
    boxes: Floats,
    children: Ints,
    squares: Floats,
    indices: Ints,
) -> None:
    pending, gaps, sums = np.empty(_DEEPEST, np.int64), np.empty(_DEEPEST), np.empty(LEAF)
    places = np.empty(LEAF, np.int64)
    for row in range(len(queries)):
        query, best, found = queries[row], squares[row], indices[row]
        pending[0], gaps[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            if gaps[depth] >= best[-1]:
                continue
            child = children[pending[depth]]
            if child >= 0:
                left, right = _gap(query, boxes, child), _gap(query, boxes, child + 1)
                pending[depth], gaps[depth] = child + (left <= right), max(left, right)
                pending[depth + 1], gaps[depth + 1] = child + (left > right), min(left, right)
                depth += 2
                continue
            closer = _scan(query, leaves, ~child, sums, best[-1])
            if closer:
                limit = kth_smallest(sums, len(best)) if closer > 2 * len(best) else best[-1]
                passed = 0
                for slot in range(LEAF):  # Without branches, which would be unpredictable.
                    places[passed] = slot
                    passed += sums[slot] <= limit
                for entry in range(passed):
                    place = places[entry]
                    if sums[place] < best[-1]:
                        insert(best, found, sums[place], members[~child, place])


@vector_kernel
def _gap(query: Floats, boxes: Floats, node: int) -> float:
    """The squared distance to a node's box."""
    total = 0.0
    for field in range(len(query)):
        inside = min(max(query[field], boxes[node, 0, field]), boxes[node, 1, field])
        total += (query[field] - inside) ** 2
    return total


@vector_kernel
def _scan(query: Floats, leaves: Floats, leaf: int, sums: Floats, limit: float) -> int:
    """Fills `sums` with a leaf's squared distances, and counts those under the limit."""
    for place in range(LEAF):
        sums[place] = 0.0
    for field in range(len(query)):
        value = query[field]
        for place in range(LEAF):
            sums[place] += (leaves[leaf, field, place] - value) ** 2
    closer = 0
    for place in range(LEAF):
        closer += sums[place] < limit
    return closer
