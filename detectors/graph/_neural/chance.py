"""A detector's own randomness, drawn where it is used."""

import math

import numpy as np
import torch
from torch import Tensor

_SLACK = 1 << 16


class Chance:
    def __init__(self, seeds: np.random.Generator, device: torch.device) -> None:
        self._seeds = seeds
        self._device = device
        self._generator = torch.Generator(device).manual_seed(int(seeds.integers(2**62)))
        self._masks: dict[tuple[int, float], Tensor] = {}

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, generator=self._generator, device=self._device)

    def permutation(self, size: int) -> Tensor:
        return torch.randperm(size, generator=self._generator, device=self._device)

    def uniform(self, bound: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self._device).uniform_(
            -bound, bound, generator=self._generator
        )

    def dropout(self, shape: torch.Size, rate: float) -> Tensor:
        """A mask to multiply by. Drawing costs more than a layer, so each is cut from one pool."""
        count = math.prod(shape)
        if (count, rate) not in self._masks:
            pool = torch.rand(count + _SLACK, generator=self._generator, device=self._device)
            self._masks[count, rate] = pool.ge_(rate).div_(1 - rate)
        start = int(self._seeds.integers(_SLACK))
        return self._masks[count, rate][start : start + count].view(shape)
