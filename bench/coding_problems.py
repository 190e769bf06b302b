"""The problems of the coding benchmarks, and how their answers are judged."""

import functools
import time

import numpy as np
import patch_sets
from threadpoolctl import threadpool_limits

import fewatoms as fa

N_SIGNALS = 30_000


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@functools.cache
def signals_and_atoms(data, n_features, n_atoms):
    """Unit float32 rows: real patches and a dictionary learned from others like them, or Gaussian noise."""
    if patch_sets.ATOMS.get(n_features) == n_atoms:
        patches = patch_sets.unit_patches(data, n_features)[0]
        coder = fa.LassoCoder(patch_sets.alpha_for(n_features))
        learner = fa.DictionaryLearner(n_atoms, coder=coder, n_epochs=1, random_state=0)
        return patches[:N_SIGNALS], unit(learner.fit(patches[N_SIGNALS:]).components_)
    rng = np.random.default_rng(0)
    return tuple(unit(rng.standard_normal((rows, n_features), np.float32)) for rows in (N_SIGNALS, n_atoms))


@functools.cache
def alpha_giving(data, n_features, n_atoms, n_nonzero):
    """The alpha at which a code has this many nonzeros on average."""
    X, D = signals_and_atoms(data, n_features, n_atoms)
    encoder, low, high = fa.SparseEncoder(D, fa.LassoCoder()), 0.0, 1.0
    for _ in range(11):
        alpha = (low + high) / 2
        too_dense = encoder.set_params(coder__alpha=alpha).transform(X[:200]).nnz > 200 * n_nonzero
        low, high = (alpha, high) if too_dense else (low, alpha)
    return alpha


def objective(X, D, codes, alpha=0.0, l2=0.0, known=True, **_):
    """The mean of ½‖x − yD‖² plus the penalties, in float64."""
    codes = codes.astype(float)
    residual = np.where(known, X - codes @ D.astype(float), 0)
    squares = codes.multiply(codes) if hasattr(codes, "multiply") else codes**2
    return float(np.square(residual).sum() / 2 + alpha * abs(codes).sum() + l2 * squares.sum() / 2) / len(X)


def textbook_flops(n_signals, n_features, n_atoms, n_nonzero):
    """The Gram matrix, the first correlations, and one pass over the chosen atoms' Gram rows per step."""
    return n_atoms * (n_atoms * n_features + n_signals * (2 * n_features + n_nonzero**2))


@functools.cache
def product_peak(threads):
    """Operations per second of NumPy's float32 matrix product."""
    a = np.ones((2048, 2048), np.float32)
    times = []
    with threadpool_limits(threads):
        for _ in range(3):
            start = time.perf_counter()
            a @ a
            times.append(time.perf_counter() - start)
    return 2 * len(a) ** 3 / min(times)
