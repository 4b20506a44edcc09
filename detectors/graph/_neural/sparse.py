"""A sparse matrix on any device, whose products torch can differentiate."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from detectors.graph._neural import backends
from detectors.graph._neural.backends import Pattern


class Sparse:
    """A square matrix with `values` at (`rows`, `columns`), which are kept in row order."""

    def __init__(self, size: int, rows: Tensor, columns: Tensor, values: Tensor | None = None):
        self.size = size
        self.backend = backends.backend_for(rows.device)
        starts, order = self.backend.sort(rows.int(), size)
        self.rows = rows.int().index_select(0, order)
        self.pattern = Pattern(starts, columns.int().index_select(0, order))
        ones = torch.ones(len(rows), device=rows.device)
        self.values = ones if values is None else values.index_select(0, order)

    @classmethod
    def smoothing(cls, size: int, edges: Tensor) -> "Sparse":
        """What a graph convolution multiplies by: D^-½ (A + I) D^-½, from sources to targets."""
        (source, target), weights = gcn_norm(edges, num_nodes=size, dtype=torch.float32)
        return cls(size, target, source, weights)

    @cached_property
    def _transposed(self) -> tuple[Pattern, Tensor]:
        starts, order = self.backend.sort(self.pattern.columns, self.size)
        return Pattern(starts, self.rows.index_select(0, order)), order

    def __matmul__(self, dense: Tensor) -> Tensor:
        return self.weighted(self.values, dense)

    def weighted(self, values: Tensor, dense: Tensor) -> Tensor:
        """The product with other values in the same places."""
        return _Product.apply(self, values, dense)

    def transposed_product(self, values: Tensor, dense: Tensor) -> Tensor:
        pattern, order = self._transposed
        return self.backend.product(pattern, values.index_select(0, order), dense)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        return self.backend.dots(self.pattern, left, right)

    def row_sums(self, values: Tensor) -> Tensor:
        return self.weighted(values, values.new_ones(self.size, 1))[:, 0]


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrix: Sparse, values: Tensor, dense: Tensor) -> Tensor:
        context.matrix = matrix
        context.save_for_backward(values, dense if context.needs_input_grad[1] else None)
        return matrix.backend.product(matrix.pattern, values, dense)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        values, dense = context.saved_tensors
        _, for_values, for_dense = context.needs_input_grad
        return (
            None,
            context.matrix.dots(gradient, dense) if for_values else None,
            context.matrix.transposed_product(values, gradient) if for_dense else None,
        )
