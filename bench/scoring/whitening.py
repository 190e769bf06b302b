"""Whitening. A problem is a list of arrays of full rank, of which the worst counts."""

from functools import partial

import numpy as np
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import fewatoms as fa

from . import sources
from .case import Case


def judge(whiten, arrays):
    """How far from 1 the variance is, in the direction where it is farthest."""
    variances = np.concatenate([np.linalg.eigvalsh(np.cov(whiten(X).T)) for X in arrays])
    return {"variance error": abs(variances - 1).max()}


def default(X):
    return fa.Whitener(n_threads=1).fit_transform(X)


def scaled_pca(X):
    return PCA(whiten=True, svd_solver="full").fit_transform(scale(X.astype(float)))


def correlated(units, offset, _):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 12)) + rng.normal(size=(5000, 1))
    return [(X * units + offset).astype(np.float32)]


PROBLEMS = {
    "the worst table": lambda data: [sources.table(data, name)[0] for name in sources.TABLES],
    "spectra": lambda data: sources.spectra(data)[:1],
    "colour, 6 × 6 patches": lambda data: [sources.patches(sources.photographs(data, "colour"), 6, 10_000)],
    "Gaussians, unlike units": partial(correlated, np.logspace(-4, 4, 12), 0),
    "Gaussians on a pedestal": partial(correlated, 1, 30_000),
}
CASES = [
    Case("Whitener", data, load, partial(judge, default), {"scaled PCA": partial(judge, scaled_pca)})
    for data, load in PROBLEMS.items()
]
