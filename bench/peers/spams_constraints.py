"""SPAMS's constrained coders. `faster` turns on its Cholesky updates, or its Gram matrix for the simplex."""

import spams


def lasso(
    X, D, faster, alpha=0.0, weights=None, max_squared_error=None, max_l1=None, n_nonzero=-1, positive=False
):
    mode, value = (0, max_l1) if max_l1 else (1, max_squared_error) if max_squared_error else (2, alpha)
    options = {"mode": mode, "lambda1": value, "L": n_nonzero, "pos": positive, "numThreads": 1}
    if weights is not None:
        return spams.lassoWeighted(X.T, D.T, weights.T, **options).T
    return spams.lasso(X.T, D=D.T, cholesky=faster, **options).T


def nnls(X, D, faster, sum_to_one=False):
    if sum_to_one:
        return spams.decompSimplex(X.T, D.T, computeXtX=faster, numThreads=1).T
    return lasso(X, D, faster, positive=True)
