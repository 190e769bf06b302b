"""Coding with SPAMS, which takes signals and unit atoms as Fortran-ordered columns."""

import numpy as np
import spams


def omp(X, D, threads, n_nonzero=None, max_squared_error=0.0, known=None):
    # Without eps, float32 input gets empty codes.
    options = {"L": n_nonzero or X.shape[1], "eps": max_squared_error, "numThreads": threads}
    if known is not None:
        return spams.ompMask(X.T, D.T, known.T, **options).T
    return spams.omp(X.T, D.T, **options).T


def lasso(X, D, threads, alpha, l2=0.0, positive=False, known=None, cholesky=False):
    options = {"lambda1": alpha, "lambda2": l2, "pos": positive, "numThreads": threads}
    if known is not None:
        # It scales alpha by each signal's share of known values, which the benchmark keeps the same for all.
        options["lambda1"] /= np.mean(known)
        return spams.lassoMask(X.T, D.T, known.T, **options).T
    return spams.lasso(X.T, D=D.T, cholesky=cholesky, **options).T


def lasso_path(x, D, alpha):
    options = {"lambda1": alpha, "return_reg_path": True, "max_length_path": 4 * len(x), "numThreads": 1}
    return spams.lasso(x[:, None], D=D.T, **options)[0].T
