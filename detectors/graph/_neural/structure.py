"""The structure error, Σⱼ (Aᵢⱼ − σ(zᵢ·zⱼ))² for each node i, without an n × n matrix.

It splits into Σⱼ σ(zᵢ·zⱼ)² over all nodes and Σⱼ 1 − 2σ(zᵢ·zⱼ) over edges. The second is exact.
The first is exact on small graphs. On others it takes the longest zⱼ exactly and samples the rest,
and then corrects each row by a regression on zᵢ·zⱼ, whose true sums need only ΣZ and ZᵀZ.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from detectors.graph._adjacency import Adjacency
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.sparse import Sparse

_TRAINING_COLUMNS = 64
_SCORING_COLUMNS = 256
_EXACT_WITHIN = 8
"""A graph this many times the sample, or smaller, is not sampled."""
_TILE = 1 << 17
"""Entries of ZZᵀ at a time on a CPU, where they should fit in the cache."""


class _Sample:
    """Some of the embeddings, weighted to stand for all, and what they miss of two moments."""

    def __init__(self, z: Tensor, count: int, chance: Chance) -> None:
        size = len(z)
        self.exact = size <= count * _EXACT_WITHIN
        if self.exact:
            self.columns, self.weights = z, z.new_ones(size)
            return
        longest = count // 4
        self.drawn = slice(longest, None)
        heavy = torch.linalg.vector_norm(z, dim=1).topk(longest).indices.sort().values
        drawn = chance.integers(size - longest, count - longest)
        before = heavy - torch.arange(longest, device=z.device)
        drawn += torch.searchsorted(before, drawn, right=True)  # Steps over the heavy ones.
        self.columns = z[torch.cat([heavy, drawn])]
        self.weights = z.new_ones(count)
        self.weights[self.drawn] = (size - longest) / (count - longest)
        self.missed_sum = z.sum(0) - self.weights @ self.columns
        self.missed_gram = z.T @ z - (self.columns.T * self.weights) @ self.columns

    def tiles(self, z: Tensor) -> Iterator[tuple[slice, Tensor]]:
        step = max(_TILE * (1 if z.is_cpu else 512) // len(self.columns), 1)
        for start in range(0, len(z), step):
            rows = slice(start, start + step)
            yield rows, z[rows] @ self.columns.T


def _slope(values: Tensor, centred: Tensor) -> Tensor:
    """Of each row's regression on a variable whose mean is zero."""
    spread = torch.linalg.vecdot(centred, centred) + 1e-6
    return (torch.linalg.vecdot(values, centred) / spread)[:, None]


class Structure:
    """The edges that embeddings should reconstruct."""

    def __init__(self, adjacency: Adjacency, device: torch.device) -> None:
        rows, columns = (
            torch.from_numpy(ends).to(device) for ends in (adjacency.rows, adjacency.columns)
        )
        self._edges = Sparse(len(adjacency.starts) - 1, rows, columns)

    def errors(self, z: Tensor, chance: Chance) -> Tensor:
        sample = _Sample(z, _SCORING_COLUMNS, chance)
        errors = self._edges.row_sums(1 - 2 * self._edges.dots(z, z).sigmoid_())
        for rows, dots in sample.tiles(z):
            squares = dots.sigmoid().square_()
            errors[rows] += squares @ sample.weights
            if not sample.exact:
                errors[rows] += _missed_squares(z[rows], dots, squares, sample)
        return errors.clamp_(min=0)

    def loss(self, z: Tensor, chance: Chance) -> Tensor:
        """A number whose gradient is that of the mean error. Training needs no more."""
        with torch.no_grad():
            gradient = self._gradient(z.detach(), chance)
        return torch.dot(z.reshape(-1), gradient.view(-1))

    def _gradient(self, z: Tensor, chance: Chance) -> Tensor:
        edges, scale = self._edges, 1 / len(z)
        likely = edges.dots(z, z).sigmoid_()
        pulls = likely.mul_(likely - 1).mul_(2 * scale)
        gradient = edges.weighted(pulls, z).add_(edges.transposed_product(pulls, z))
        sample = _Sample(z, _TRAINING_COLUMNS, chance)
        # (σ²)' is 2σ²(1 − σ), and each pair counts in both of its rows.
        scale *= 4
        weighted = sample.columns * sample.weights[:, None]
        for rows, dots in sample.tiles(z):
            likely = dots.sigmoid()
            pushes = torch.ops.aten.sigmoid_backward(likely, likely)
            tile = gradient[rows].addmm_(pushes, weighted, alpha=scale)
            if not sample.exact:
                dots, pushes = dots[:, sample.drawn], pushes[:, sample.drawn]
                centre = dots.mean(1, keepdim=True)
                slope = _slope(pushes, dots - centre)
                level = pushes.mean(1, keepdim=True) - slope * centre
                tile.addcmul_(level, sample.missed_sum, value=scale)
                tile.addmm_(z[rows] * slope, sample.missed_gram, alpha=scale)
        return gradient


def _missed_squares(z: Tensor, dots: Tensor, squares: Tensor, sample: _Sample) -> Tensor:
    dots, squares = dots[:, sample.drawn], squares[:, sample.drawn]
    centre = dots.mean(1, keepdim=True)
    linear = dots - centre
    quadratic = linear.square()
    skew = _slope(quadratic, linear)
    quadratic.sub_(quadratic.mean(1, keepdim=True)).addcmul_(skew, linear, value=-1)
    bend = _slope(squares, quadratic)
    slope = _slope(squares, linear) - bend * (skew + 2 * centre)
    return torch.linalg.vecdot(slope * sample.missed_sum + bend * (z @ sample.missed_gram), z)
