"""Every tabular detector, with settings that keep the tests quick."""

import inspect

import numpy as np

from detectors import catalogue

NAMES = catalogue.names("tabular")

QUICK = {
    "auto_encoder": {"epoch_num": 2, "batch_size": 128},
    "deep_svdd": {"epochs": 2, "batch_size": 128},
    "kmeans": {"max_clusters": 3},
    "lunar": {"n_epochs": 4},
}


def build(name, **params):
    kind = catalogue.find("tabular", name)
    seed = {"random_state": 0} if "random_state" in inspect.signature(kind).parameters else {}
    return kind(**seed | QUICK.get(name, {}) | params)


def normal(count=300, width=4, seed=0):
    return np.random.default_rng(seed).normal(size=(count, width))


def outliers(count=20, width=4):
    """Far out in every field, in all directions."""
    random = np.random.default_rng(9)
    return random.choice([-1, 1], (count, width)) * random.uniform(6, 9, (count, width))


def correlated(count=400, width=5, seed=0):
    return normal(count, width, seed) @ normal(width, width, seed=99) + np.arange(width)
