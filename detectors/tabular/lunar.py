"""A network that learns how to read neighbour distances."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from detectors import checks
from detectors.arrays import Floats
from detectors.tabular._blocks import in_blocks
from detectors.tabular._neighbors.detector import NeighborDetector
from detectors.tabular._neural.layers import single_precision
from detectors.tabular._neural.lunar_models import ScoreModel, WeightModel
from detectors.tabular._neural.network import descend

_MODELS: dict[str, type[WeightModel | ScoreModel]] = {"WEIGHT": WeightModel, "SCORE": ScoreModel}
_MOST_EXAMPLES = 2048
_BATCH = 128
_STEPS_BETWEEN_CHECKS = 20
_PERTURBED_SHARE = 0.3


@dataclass(eq=False, repr=False)
class LUNAR(NeighborDetector):
    """Trains a network to tell real rows from made-up ones by their neighbour distances.

    Goodge et al., 2022. Made-up rows are ``UNIFORM`` over the data's range, ``SUBSPACE`` copies
    with noise of size `epsilon` in some fields, or ``MIXED``. `scaler` is None for min-max
    scaling, False for none, or a scikit-learn transformer.

    Unlike PyOD's, neighbours are real rows only, and each of the `n_epochs` steps sees 128
    examples, not all of them.

    Cost: as `KNN`, plus about a second of training at any size.
    Blind spots: those of `KNN`. Extreme training values squeeze the min-max scale, and the
    ``SCORE`` model gives all far rows much the same score.

    >>> rows = np.random.default_rng(0).normal(size=(200, 3))
    >>> LUNAR(n_epochs=5, random_state=0).fit(rows).predict([[0, 0, 0], [9, 9, 9]]).tolist()
    [0, 1]
    """

    model_type: str = "WEIGHT"
    n_neighbours: int = 5
    negative_sampling: str = "MIXED"
    val_size: float = 0.1
    scaler: Any = None
    epsilon: float = 0.1
    proportion: float = 1.0
    n_epochs: int = 200
    lr: float = 0.001
    wd: float = 0.1
    verbose: int = 0
    contamination: float = 0.1
    algorithm: str = "auto"
    leaf_size: int = 30
    metric: Any = "minkowski"
    p: float = 2
    metric_params: dict[str, Any] | None = None
    n_jobs: int = 1
    random_state: Any = None
    device: Any = "cpu"

    def learn(self, rows: Floats) -> None:
        checks.one_of("model_type", self.model_type, _MODELS)
        checks.one_of("negative_sampling", self.negative_sampling, ("UNIFORM", "SUBSPACE", "MIXED"))
        checks.whole_number("n_neighbours", self.n_neighbours)
        checks.whole_number("n_epochs", self.n_epochs, least=0)
        if not 0 <= self.val_size < 1:
            raise ValueError(f"val_size must be in [0, 1), got {self.val_size}")
        random = np.random.default_rng(checks.seed_of(self.random_state))
        self._fit_scaler(rows)
        self.neighbors_ = self._index(self._scaled(rows))
        chosen = random.permutation(len(rows))[:_MOST_EXAMPLES]
        real = self.neighbors_.nearest_others(self.n_neighbours, chosen)[0]
        self._count = real.shape[1]
        negatives = self._negatives(max(1, int(self.proportion * len(real))), random)
        made_up = self.neighbors_.nearest(negatives, self._count)[0]
        order = random.permutation(len(real) + len(made_up))
        examples = single_precision(np.vstack([real, made_up])[order])
        self._train(examples, order >= len(real), random)

    def score(self, rows: Floats) -> Floats:
        return self._read(self.neighbors_.nearest(self._scaled(rows), self._count)[0])

    def _training_scores(self, rows: Floats) -> Floats:
        return self._read(self.neighbors_.nearest_others(self._count)[0])

    def _read(self, distances: Floats) -> Floats:
        return in_blocks(self._model, single_precision(distances))

    def _fit_scaler(self, rows: Floats) -> None:
        self.scaler_ = copy.deepcopy(self.scaler).fit(rows) if hasattr(self.scaler, "fit") else None
        spans = np.ptp(rows, axis=0)
        self._low, self._spans = rows.min(axis=0), np.where(spans, spans, 1)

    def _scaled(self, rows: Floats) -> Floats:
        if self.scaler_ is not None:
            return self.scaler_.transform(rows)
        return rows if self.scaler is False else (rows - self._low) / self._spans

    def _negatives(self, count: int, random: np.random.Generator) -> Floats:
        rows = self.neighbors_.rows
        uniform = {"UNIFORM": count, "SUBSPACE": 0, "MIXED": count // 2}[self.negative_sampling]
        anywhere = random.uniform(rows.min(), rows.max(), (uniform, rows.shape[1]))
        copies = rows[random.integers(len(rows), size=count - uniform)]
        perturbed = random.random(copies.shape) < _PERTURBED_SHARE
        copies[perturbed] += random.normal(0, self.epsilon, perturbed.sum())
        return np.vstack([anywhere, copies])

    def _train(self, examples: Floats, made_up: Any, random: np.random.Generator) -> None:
        """Keeps the model that best separates the examples held out; of equals, the latest."""
        network = _MODELS[self.model_type](self._count, random, self.device)
        optimizer = network.optimizer("adam", lr=self.lr, weight_decay=self.wd)
        inputs, targets = network.tensor(examples), network.tensor(made_up)
        held_out, best = int(self.val_size * len(examples)), -1.0
        self.history_: dict[str, list[float]] = {"loss": []}
        for steps_left in range(self.n_epochs, -1, -1):
            if steps_left % _STEPS_BETWEEN_CHECKS == 0:
                model = network.frozen(examples[-4 * _BATCH :])
                quality = _separation(model(examples[:held_out]), made_up[:held_out])
                if quality >= best:
                    self._model, best = model, quality
            if steps_left:
                batch = random.integers(held_out, len(examples), _BATCH)
                errors = (network.predict(inputs[batch]) - targets[batch]).square()
                # Weight decay is set against the sum over all examples.
                loss = errors.mean() * (len(examples) - held_out)
                self.history_["loss"].append(descend(optimizer, loss))


def _separation(scores: Floats, made_up: Any) -> float:
    """Proportional to the area under the ROC curve."""
    return float(np.searchsorted(np.sort(scores[~made_up]), scores[made_up]).sum())
