"""The map. For the cosine, rows have unit length, so that cosines and distances rank cells alike."""

from functools import partial

import numpy as np
from peers import minisom_network
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize, scale

import fewatoms as fa

from . import sources
from .case import Case

GRID = (12, 10)


def standardized(name, data):
    X = np.random.default_rng(0).permutation(sources.table(data, name)[0])[:2000]
    return scale(X.astype(float))


def directions(name, data):
    return normalize(standardized(name, data))


def judge(learn, X):
    distances = cdist(X, learn(X))
    places = np.array(np.unravel_index(np.argsort(distances, axis=1)[:, :2], GRID))
    return {
        "topographic error": np.mean(abs(places[..., 0] - places[..., 1]).max(axis=0) > 1),
        "quantization error": distances.min(axis=1).mean(),
    }


def default(X, metric="cosine"):
    return fa.WinnerTakeAllMap(GRID, metric=metric, random_state=0, n_threads=1).fit(X).components_


def minisom(X, metric):
    cells = minisom_network.fit(GRID, X)
    return normalize(cells) if metric == "cosine" else cells


CASES = [
    Case(
        "WinnerTakeAllMap",
        f"table {name}{suffix}",
        partial(load, name),
        partial(judge, partial(default, metric=metric)),
        {"MiniSom": partial(judge, partial(minisom, metric=metric))},
        family=f"tables{suffix}",
    )
    for metric, load, suffix in [("cosine", directions, ""), ("euclidean", standardized, ", Euclidean")]
    for name in sources.TABLES
]
