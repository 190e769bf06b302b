"""The map. Rows are standardized and then of unit length, so that cosines and distances rank cells alike."""

from functools import partial

import numpy as np
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize, scale

import fewatoms as fa

from . import sources
from .case import Case

GRID = (12, 10)


def rows(name, data):
    X = np.random.default_rng(0).permutation(sources.table(data, name)[0])[:2000]
    return normalize(scale(X.astype(float)))


def judge(learn, X):
    distances = cdist(X, learn(X))
    places = np.array(np.unravel_index(np.argsort(distances, axis=1)[:, :2], GRID))
    return {
        "topographic error": np.mean(abs(places[..., 0] - places[..., 1]).max(axis=0) > 1),
        "quantization error": distances.min(axis=1).mean(),
    }


def default(X):
    return fa.WinnerTakeAllMap(GRID, random_state=0, n_threads=1).fit(X).components_


def minisom(X):
    """Ten passes, while the neighbourhood shrinks from three cells to one."""
    som = MiniSom(*GRID, X.shape[1], sigma=3, sigma_decay_function="linear_decay_to_one", random_seed=0)
    som.random_weights_init(X)
    som.train(X, 10 * len(X), random_order=True)
    return normalize(som.get_weights().reshape(-1, X.shape[1]))


CASES = [
    Case(
        "WinnerTakeAllMap",
        f"table {name}",
        partial(rows, name),
        partial(judge, default),
        {"MiniSom": partial(judge, minisom)},
        family="tables",
    )
    for name in sources.TABLES
]
