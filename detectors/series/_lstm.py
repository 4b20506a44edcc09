"""The network of `LSTMAutoEncoder`. Its weights are kept outside it, as one flat array."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from detectors.arrays import Floats

_BATCH = 64


class Network(nn.Module):
    def __init__(self, fields: int, hidden: int) -> None:
        super().__init__()
        self._hidden = hidden
        with torch.random.fork_rng(devices=[]):
            self.encoder = nn.LSTM(fields, hidden, batch_first=True)
            self.decoder = nn.LSTM(hidden, hidden, batch_first=True)
            self.output = nn.Linear(hidden, fields)

    @property
    def size(self) -> int:
        return sum(weights.numel() for weights in self.parameters())

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        code = self.encoder(windows)[0][:, -1:]
        return self.output(self.decoder(code.expand(-1, windows.shape[1], -1))[0])

    def fit(self, windows: Floats, steps: int, seed: int) -> Floats:
        """The weights after training from a start that the seed fixes."""
        rng, bound = np.random.default_rng(seed), 1 / math.sqrt(self._hidden)
        self._load(rng.uniform(-bound, bound, self.size))
        inputs = torch.tensor(windows, dtype=torch.float32)
        optimiser = torch.optim.Adam(self.parameters(), lr=0.01)
        for rows in rng.integers(len(windows), size=(steps, _BATCH)):
            batch = inputs[torch.from_numpy(rows)]
            optimiser.zero_grad()
            nn.functional.mse_loss(self(batch), batch).backward()
            optimiser.step()
        return parameters_to_vector(self.parameters()).detach().numpy()

    def rebuild(self, weights: Floats, windows: Floats) -> Floats:
        self._load(weights)
        with torch.no_grad():
            return self(torch.tensor(windows, dtype=torch.float32)).numpy().astype(np.float64)

    def _load(self, weights: Floats) -> None:
        vector_to_parameters(torch.tensor(weights, dtype=torch.float32), self.parameters())
