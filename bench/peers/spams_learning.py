"""Dictionary learning with SPAMS, which takes signals and atoms as Fortran-ordered columns."""

import spams

from . import numpy_patches


def train(X, n_atoms, penalty, n_batches, threads=1, mode=2):
    """Mode 2 is the lasso with alpha = penalty, and mode 4 is OMP with that squared error."""
    options = {"lambda1": penalty, "mode": mode, "batchsize": 512, "iter": n_batches}
    return spams.trainDL(X.T, K=n_atoms, numThreads=threads, verbose=False, **options).T


def train_in_steps(batches, D, alpha):
    atoms, model = D.T, None
    for batch in batches:
        options = {"lambda1": alpha, "batchsize": len(batch), "iter": 1, "numThreads": 1, "verbose": False}
        atoms, model = spams.trainDL(batch.T, D=atoms, model=model, return_model=True, **options)
    return atoms.T


def omp(X, D, n_nonzero=None, max_squared_error=0.0):
    return spams.omp(X.T, D.T, L=n_nonzero or X.shape[1], eps=max_squared_error, numThreads=1).T


def denoise(image, sigma):
    return numpy_patches.denoise(
        image,
        sigma,
        lambda X, error: train(X, 256, error, 100, mode=4),
        lambda X, D, error: omp(X, D, max_squared_error=error),
    )
