"""MiniSom: an online self-organizing map."""

import numpy as np
from minisom import MiniSom


def prepare(grid, seeds):
    """As near to the published rule as it comes: cosines, and a 3×3 neighbourhood."""
    som = MiniSom(
        *grid, seeds.shape[1], sigma=2, neighborhood_function="bubble", activation_distance="cosine"
    )
    som.get_weights()[:] = seeds.reshape(*grid, -1)
    return som


def train(som, X):
    som.train(X, len(X))
    return som.get_weights().reshape(-1, X.shape[1]).astype(np.float32)


def fit(grid, X):
    """Euclidean, for ten passes, while a Gaussian neighbourhood shrinks from three cells to one."""
    som = MiniSom(*grid, X.shape[1], sigma=3, sigma_decay_function="linear_decay_to_one", random_seed=0)
    som.random_weights_init(X)
    som.train(X, 10 * len(X), random_order=True)
    return som.get_weights().reshape(-1, X.shape[1])
