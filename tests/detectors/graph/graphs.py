import numpy as np


def random_graph(size=120, degree=6, width=5, seed=0, both_ways=True):
    """Features and edges of communities of twenty, with a few loops and repeats."""
    chance = np.random.default_rng(seed)
    source = chance.integers(size, size=size * degree // 2)
    near = np.minimum(source // 20 * 20 + chance.integers(20, size=len(source)), size - 1)
    target = np.where(chance.random(len(near)) < 0.9, near, chance.integers(size, size=len(near)))
    edges = np.array([source, target])
    centres = chance.normal(size=(size // 20 + 1, width))
    features = centres[np.arange(size) // 20] + 0.3 * chance.normal(size=(size, width))
    return features.astype(np.float32), np.c_[edges, edges[::-1]] if both_ways else edges
