"""Isolation trees, grown and walked in numba."""

import numpy as np

from detectors.arrays import Floats, Ints, kernel

TILE = 256


def blank_tiles(rows: int, features: int) -> Floats:
    """Room for rows as (tile, feature, row in tile).

    Kernels then work on many rows at once with no sum across SIMD lanes, so a row gets the same
    bits whatever its batch.
    """
    count = max(-(-rows // TILE), 1)
    return np.zeros((count, features, -(-rows // count)), np.float32)


def tiled(rows: Floats) -> Floats:
    tiles = blank_tiles(*rows.shape)
    count, features, width = tiles.shape
    padded = np.zeros((count * width, features), np.float32)
    padded[: len(rows)] = rows
    tiles[:] = padded.reshape(count, width, features).transpose(0, 2, 1)
    return tiles


def untiled(tiles: Floats, rows: int) -> Floats:
    return np.ascontiguousarray(tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:rows])


def mean_path(rows: Ints | int) -> Floats:
    """The mean depth at which a tree grown on this many rows would isolate one of them."""
    count = np.maximum(rows, 2)
    depth = 2 * (np.log(count - 1) + np.euler_gamma) - 2 * (count - 1) / count
    return np.where(np.asarray(rows) > 2, depth, np.maximum(np.asarray(rows) - 1, 0))


@kernel
def _grow(
    rows: Floats, sample: Ints, features: Ints, draws: Floats, tree: Ints, cuts: Floats
) -> None:
    """Node i has children 2i and 2i + 1. One that cannot split hands all its rows to the left."""
    split_on, starts, ends, depths = tree[0], tree[1], tree[2], tree[3]
    ends[1] = len(sample)
    for node in range(1, len(cuts)):
        start, end = starts[node], ends[node]
        middle, split, draw = end, 0, draws[node, 0]
        can_split = end - start > 1 and (node == 1 or cuts[node // 2] < np.inf)
        for tried in range(len(features) if can_split else 0):
            choice = tried + int(draw * (len(features) - tried))
            draw = (draw * 1021.0 + 0.618) % 1.0
            feature = features[choice]
            features[choice] = features[tried]
            features[tried] = feature
            low = high = rows[sample[start], feature]
            for at in range(start, end):
                value = rows[sample[at], feature]
                low = value if value < low else low
                high = value if value > high else high
            if low < high:
                cut = np.float32(low * (1 - draws[node, 1]) + high * draws[node, 1])
                cuts[node] = cut if cut < high else low
                split_on[node], middle, split = feature, start, 1
                for at in range(start, end):
                    row = sample[at]
                    sample[at] = sample[middle]
                    sample[middle] = row
                    middle += rows[row, feature] <= cuts[node]
                break
        starts[2 * node], ends[2 * node] = start, middle
        starts[2 * node + 1], ends[2 * node + 1] = middle, end
        depths[2 * node] = depths[2 * node + 1] = depths[node] + split


@kernel
def _walk(
    cells: Floats, starts: Ints, cuts: Floats, paths: Floats, nodes: Ints, totals: Floats
) -> None:
    """Takes all the rows of a tile down one level at a time, so that no load waits for another."""
    for tree in range(len(cuts)):
        start, cut, path = starts[tree], cuts[tree], paths[tree]
        for tile in range(len(cells)):
            own, total = cells[tile], totals[tile]
            for row in range(len(nodes)):
                nodes[row] = 1
            level = 1
            while level < len(cut):
                for row in range(len(nodes)):
                    node = np.uint64(nodes[row])
                    right = own[np.uint64(start[node]) + np.uint64(row)] > cut[node]
                    nodes[row] = node + node + np.uint64(right)
                level *= 2
            for row in range(len(nodes)):
                total[row] += path[nodes[row]]


class Forest:
    """Each tree is grown on the rows in its `samples` entry, splitting on its `features` entry."""

    def __init__(
        self, rows: Floats, samples: Ints, features: Ints, rng: np.random.Generator
    ) -> None:
        count, size = samples.shape
        leaves = 1 << max(size - 1, 1).bit_length()
        rows = np.ascontiguousarray(rows, np.float32)
        trees = np.zeros((count, 4, 2 * leaves), np.int32)
        self._cuts = np.full((count, leaves), np.inf, np.float32)
        samples, features = (np.array(each, np.uint32, order="C") for each in (samples, features))
        draws = rng.random((count, leaves, 2))
        for arrays in zip(samples, features, draws, trees, self._cuts, strict=True):
            _grow(rows, *arrays)
        split_on, starts, ends, depths = trees.transpose(1, 0, 2)
        self._split_on = np.ascontiguousarray(split_on[:, :leaves], np.uint32)
        self._paths = (depths + mean_path(np.arange(size + 1))[ends - starts]).astype(np.float32)
        self._usual_total = count * max(float(mean_path(size)), 1.0)
        self.splits = np.bincount(self._split_on[self._cuts < np.inf], minlength=rows.shape[1])

    def depth(self, tiles: Floats) -> Floats:
        """Each tiled row's mean path length, as a share of the usual one: low is strange."""
        count, _, width = tiles.shape
        starts = self._split_on * np.uint32(width) if width > 1 else self._split_on
        totals, nodes = np.zeros((count, width)), np.empty(width, np.uint32)
        _walk(tiles.reshape(count, -1), starts, self._cuts, self._paths, nodes, totals)
        return totals.ravel() / self._usual_total


def draw_subsets(rng: np.random.Generator, count: int, total: int, size: int) -> Ints:
    """`count` subsets of `range(total)`, each of `size` distinct members."""
    return np.array([rng.choice(total, size, replace=False, shuffle=False) for _ in range(count)])
