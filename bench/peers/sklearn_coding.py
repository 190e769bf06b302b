"""Coding with scikit-learn, whose threads are those of its BLAS."""

from sklearn.decomposition import SparseCoder, sparse_encode
from sklearn.linear_model import lars_path, orthogonal_mp


def omp(X, D, n_nonzero=None, max_squared_error=None):
    gram_fits = len(D) <= 8192
    return orthogonal_mp(D.T, X.T, n_nonzero_coefs=n_nonzero, tol=max_squared_error, precompute=gram_fits).T


def lasso(X, D, alpha, positive=False):
    return sparse_encode(X, D, algorithm="lasso_lars", alpha=alpha, positive=positive)


def lasso_path(x, D, alpha):
    return lars_path(D.T, x, alpha_min=alpha / len(x), method="lasso")[2].T[-1:]


def omp_coder(D, n_nonzero):
    return SparseCoder(D, transform_algorithm="omp", transform_n_nonzero_coefs=n_nonzero)


def lasso_coder(D, alpha):
    return SparseCoder(D, transform_algorithm="lasso_lars", transform_alpha=alpha)
