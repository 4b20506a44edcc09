"""Sparse adjacency, and what can be counted on it in near-linear time."""

from typing import NamedTuple

import numpy as np

from detectors.arrays import Floats, Ints, kernel, vector_kernel


class Adjacency(NamedTuple):
    """Row i is `columns[starts[i]:starts[i + 1]]`, sorted and distinct."""

    starts: Ints
    columns: Ints
    repeats: Ints
    """How often each entry was given."""

    @classmethod
    def of(cls, size: int, rows: Ints, columns: Ints) -> "Adjacency":
        codes = (rows.astype(np.int64) << 32) | columns
        codes.sort()
        return cls(*_compress(codes, size))

    @property
    def degrees(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), self.degrees)


@kernel
def _compress(codes: Ints, size: int) -> tuple[Ints, Ints, Ints]:
    starts = np.zeros(size + 1, np.int64)
    columns = np.empty(len(codes), np.int32)
    repeats = np.zeros(len(codes), np.int32)
    count = 0
    for at in range(len(codes)):
        if at == 0 or codes[at] != codes[at - 1]:
            starts[(codes[at] >> 32) + 1] += 1
            columns[count] = codes[at] & 0xFFFFFFFF
            count += 1
        repeats[count - 1] += 1
    for row in range(size):
        starts[row + 1] += starts[row]
    return starts, columns[:count], repeats[:count]


@vector_kernel
def entry_dots(starts: Ints, columns: Ints, left: Floats, right: Floats) -> Floats:
    """left[i] · right[j] for each entry (i, j)."""
    dots = np.empty(len(columns), np.float32)
    for row in range(len(left)):
        mine = left[row]
        for at in range(starts[row], starts[row + 1]):
            theirs, total = right[columns[at]], np.float32(0)
            for k in range(len(mine)):
                total += mine[k] * theirs[k]
            dots[at] = total
    return dots


def common_neighbours(left: Adjacency, right: Adjacency) -> Ints:
    """For each entry (i, j) of `left`, how many columns its row i shares with row j of `right`."""
    firsts, lasts = right.starts[left.columns], right.starts[1:][left.columns]
    return _common(left.starts, left.columns, firsts, lasts, right.columns)


@kernel
def _common(starts: Ints, columns: Ints, firsts: Ints, lasts: Ints, others: Ints) -> Ints:
    shared = np.zeros(len(columns), np.int32)
    marked = np.zeros(len(starts), np.uint8)
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        for at in range(start, stop):
            marked[columns[at]] = 1
        for at in range(start, stop):
            first, last, found = firsts[at], lasts[at], 0
            if last - first <= 32 * (stop - start):
                for other in others[first:last]:
                    found += marked[np.uint32(other)]
            else:
                # Reading a hub's whole row for each of its neighbours would be quadratic.
                for mine in range(start, stop):
                    first = _first_at_least(others, first, last, columns[mine])
                    found += first < last and others[first] == columns[mine]
            shared[at] = found
        for at in range(start, stop):
            marked[columns[at]] = 0
    return shared


@kernel
def _first_at_least(values: Ints, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if values[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


class Links(NamedTuple):
    """A graph without directions, loops or repeats. Each link is stored once, at its quieter end.

    That bounds the work of finding triangles, however large the hubs are.
    """

    adjacency: Adjacency
    degrees: Ints

    @classmethod
    def of(cls, size: int, source: Ints, target: Ints) -> "Links":
        codes = _oriented(source, target, size)
        codes.sort()
        adjacency = Adjacency(*_compress(codes, size))
        return cls(adjacency, adjacency.degrees + np.bincount(adjacency.columns, minlength=size))

    def triangles(self) -> Ints:
        """How many triangles each link lies in."""
        return _triangles(self.adjacency.starts, self.adjacency.columns)

    def totals(self, values: Ints | Floats) -> Floats:
        """Each node's sum of a value that its links have."""
        return _totals(
            self.adjacency.starts, self.adjacency.columns, np.asarray(values, np.float32)
        )


@kernel
def _totals(starts: Ints, columns: Ints, values: Floats) -> Floats:
    totals = np.zeros(len(starts) - 1)
    for row in range(len(totals)):
        for at in range(starts[row], starts[row + 1]):
            totals[row] += values[at]
            totals[columns[at]] += values[at]
    return totals


@kernel
def _oriented(source: Ints, target: Ints, size: int) -> Ints:
    busy = np.zeros(size, np.int32)
    for at in range(len(source)):
        busy[source[at]] += 1
        busy[target[at]] += 1
    codes = np.empty(len(source), np.int64)
    count = 0
    for at in range(len(source)):
        low, high = min(source[at], target[at]), max(source[at], target[at])
        swap = (high - low) * (busy[low] > busy[high])
        codes[count] = (np.int64(low + swap) << 32) | (high - swap)
        count += low != high
    return codes[:count]


@kernel
def _triangles(starts: Ints, columns: Ints) -> Ints:
    triangles = np.zeros(len(columns), np.int32)
    marked = np.zeros(len(starts), np.uint8)
    for row in range(len(starts) - 1):
        start, stop = starts[row], starts[row + 1]
        for at in range(start, stop):
            marked[columns[at]] = 1
        for at in range(start, stop):
            for far in range(starts[columns[at]], starts[columns[at] + 1]):
                if marked[np.uint32(columns[np.uint64(far)])]:
                    triangles[at] += 1
                    triangles[far] += 1
                    triangles[_first_at_least(columns, start, stop, columns[far])] += 1
        for at in range(start, stop):
            marked[columns[at]] = 0
    return triangles


@kernel
def components(size: int, source: Ints, target: Ints) -> Ints:
    """Labels each node with the lowest node that it is connected to."""
    parent = np.empty(size, np.int64)
    for node in range(size):
        parent[node] = node
    for at in range(len(source)):
        one, other = np.int64(source[at]), np.int64(target[at])
        while parent[one] != parent[other]:
            if parent[one] < parent[other]:
                one, other = other, one
            above = parent[one]
            parent[one] = parent[other]
            one = above
    for node in range(size):
        parent[node] = parent[parent[node]]
    return parent
