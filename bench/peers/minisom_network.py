"""MiniSom: an online self-organizing map, set to cosines and a 3×3 neighbourhood."""

import numpy as np
from minisom import MiniSom


def prepare(grid, seeds):
    som = MiniSom(
        *grid, seeds.shape[1], sigma=2, neighborhood_function="bubble", activation_distance="cosine"
    )
    som.get_weights()[:] = seeds.reshape(*grid, -1)
    return som


def train(som, X):
    som.train(X, len(X))
    return som.get_weights().reshape(-1, X.shape[1]).astype(np.float32)
