"""The structure error, Σⱼ (Aᵢⱼ − σ(zᵢ·zⱼ))² for each node i, without an n × n matrix.

It splits into Σⱼ 1 − 2σ(zᵢ·zⱼ) over edges, which is exact, and Σⱼ σ(zᵢ·zⱼ)² over all nodes, which
is exact on small graphs and sampled on others.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from detectors.graph._neural import backends
from detectors.graph._neural.chance import Chance
from detectors.graph._neural.sparse import Sparse

_BLOCK = 64
_TRAINED_EXACTLY = 512
_SCORED_EXACTLY = 2048
_LONGEST, _DRAWN = 64, 192


def _tiles(rows: int, entries_each: int, z: Tensor) -> Iterator[slice]:
    """On a CPU, a tile of ZZᵀ should fit in the cache."""
    step = max((1 << (17 if z.is_cpu else 26)) // entries_each, 1)
    return (slice(start, start + step) for start in range(0, rows, step))


class Structure:
    """The edges that embeddings should reconstruct."""

    def __init__(self, size: int, edges: Tensor) -> None:
        codes = backends.backend_for(edges.device).distinct(edges[0] << 32 | edges[1])
        self._edges = Sparse(size, codes >> 32, codes & 0xFFFFFFFF)

    def errors(self, z: Tensor, chance: Chance) -> Tensor:
        errors = self._edges.row_sums(1 - 2 * self._edges.dots(z, z).sigmoid_())
        if len(z) <= _SCORED_EXACTLY:
            for rows in _tiles(len(z), len(z), z):
                errors[rows] += (z[rows] @ z.T).sigmoid_().square_().sum(1)
        else:
            sample = _Sample(z, chance)
            for rows in _tiles(len(z), _LONGEST + _DRAWN, z):
                errors[rows] += sample.squares(z[rows])
        return errors.clamp_(min=0)

    def loss(self, z: Tensor, chance: Chance) -> Tensor:
        """A number whose gradient is that of the mean error. Training needs no more."""
        with torch.no_grad():
            gradient = self._gradient(z.detach(), chance)
        return torch.dot(z.reshape(-1), gradient.view(-1))

    def _gradient(self, z: Tensor, chance: Chance) -> Tensor:
        """Each block of rows meets its own random columns, and each node is a column once.

        With one sample for all rows, its noise would not average out, and training would stall.
        """
        edges, (size, width) = self._edges, z.shape
        likely = edges.dots(z, z).sigmoid_()
        pulls = likely.mul_(likely - 1).mul_(2 / size)
        gradient = edges.weighted(pulls, z).add_(edges.transposed_product(pulls, z))
        if size <= _TRAINED_EXACTLY:
            _push(gradient[None], z[None], z[None])
            return gradient
        whole = size - size % _BLOCK
        order = chance.permutation(size)
        _push(gradient[None, whole:], z[None, whole:], z[None, order[-_BLOCK:]])
        blocks, results = (each[:whole].view(-1, _BLOCK, width) for each in (z, gradient))
        order = order[:whole].view(-1, _BLOCK)
        for tile in _tiles(len(blocks), _BLOCK * _BLOCK, z):
            columns = z.index_select(0, order[tile].reshape(-1)).view(-1, _BLOCK, width)
            _push(results[tile], blocks[tile], columns)
        return gradient


def _push(gradient: Tensor, rows: Tensor, columns: Tensor) -> None:
    """(σ²)' is 2σ²(1 − σ), and each pair counts in both of its rows."""
    likely = torch.bmm(rows, columns.mT).sigmoid_()
    pushes = torch.ops.aten.sigmoid_backward(likely, likely)
    gradient.baddbmm_(pushes, columns, alpha=4 / columns.shape[1])


class _Sample:
    """The longest embeddings, and a random few that stand for the rest.

    Each row's estimate is corrected by a regression on zᵢ·zⱼ and its square, whose true sums need
    only ΣZ and ZᵀZ.
    """

    def __init__(self, z: Tensor, chance: Chance) -> None:
        longest = torch.linalg.vector_norm(z, dim=1).topk(_LONGEST).indices.sort().values
        drawn = chance.integers(len(z) - _LONGEST, _DRAWN)
        before = longest - torch.arange(_LONGEST, device=z.device)
        drawn += torch.searchsorted(before, drawn, right=True)  # Steps over the longest.
        self._longest, self._drawn = z[longest], z[drawn]
        self._centre = self._drawn.mean(0)
        self._weight = (len(z) - _LONGEST) / _DRAWN
        self._missed_sum = z.sum(0) - self._longest.sum(0) - self._weight * self._drawn.sum(0)
        self._missed_gram = z.T @ z - self._longest.T @ self._longest
        self._missed_gram -= self._weight * self._drawn.T @ self._drawn

    def squares(self, z: Tensor) -> Tensor:
        dots, centre = z @ self._drawn.T, (z @ self._centre)[:, None]
        squares = dots.sigmoid().square_()
        linear = dots.sub_(centre)
        quadratic = linear.square()
        spread = quadratic.sum(1, keepdim=True) + 1e-6
        skew = _dot(quadratic, linear) / spread
        quadratic.sub_(spread / _DRAWN).addcmul_(skew, linear, value=-1)
        bend = _dot(squares, quadratic) / (_dot(quadratic, quadratic) + 1e-6)
        slope = _dot(squares, linear) / spread - bend * (skew + 2 * centre)
        missed = _dot(slope * self._missed_sum + bend * (z @ self._missed_gram), z)[:, 0]
        exact = (z @ self._longest.T).sigmoid_().square_().sum(1)
        return exact + self._weight * squares.sum(1) + missed


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return torch.linalg.vecdot(left, right)[:, None]
