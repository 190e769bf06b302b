"""Coding in float32. A problem is signals and atoms, and every side's codes are rounded to float32."""

from functools import partial

import numpy as np
from scipy.optimize import nnls
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import orthogonal_mp

import fewatoms as fa

from . import sources
from .case import Case


def judge(code, dtype, alpha, problem):
    codes = code(*(array.astype(dtype) for array in problem)).astype(np.float32).astype(float)
    X, D = (array.astype(float) for array in problem)
    return {"objective": (np.square(X - codes @ D).sum() / 2 + alpha * abs(codes).sum()) / len(X)}


def patches(pedestal, data):
    rows = sources.patches(sources.photographs(data, "set12"), 8, 456) + pedestal
    return rows[:200], rows[200:]


def spectra(data):
    X, library = sources.spectra(data)
    return X[::20], library


def spectra_summing_to_one(data):
    """A heavy constant feature is the usual way to make shares sum to one."""
    return [np.pad(array, ((0, 0), (0, 1)), constant_values=1000) for array in spectra(data)]


def scikit_learn_omp(X, D, n_nonzero):
    lengths = np.linalg.norm(D, axis=1)
    return orthogonal_mp(D.T / lengths, X.T, n_nonzero_coefs=n_nonzero).T / lengths


def scipy_nnls(X, D):
    return np.array([nnls(D.T, x)[0] for x in X])


def case(function, data, load, options, peers):
    code, alpha = partial(function, n_threads=1, **options), options.get("alpha", 0)
    return Case(
        function.__name__,
        data,
        load,
        partial(judge, code, np.float32, alpha),
        baselines={name: partial(judge, peer, float, alpha) for name, peer in peers.items()},
        controls={"float64": partial(judge, code, float, alpha)},
    )


def omp_case(data, load, n_nonzero):
    peers = {"scikit-learn": partial(scikit_learn_omp, n_nonzero=n_nonzero)}
    return case(fa.omp, f"{data}, {n_nonzero} nonzeros", load, {"n_nonzero": n_nonzero}, peers)


def lasso_case(data, load, alpha):
    peers = {"scikit-learn": partial(sparse_encode, algorithm="lasso_lars", alpha=alpha)}
    return case(fa.lasso, f"{data}, alpha {alpha}", load, {"alpha": alpha}, peers)


def unmixing_case(data, load):
    return case(fa.lasso, f"{data}, positive", load, {"alpha": 0, "positive": True}, {"SciPy": scipy_nnls})


CASES = [
    omp_case("Set12 patches", partial(patches, 0), 10),
    omp_case("Set12 patches on a 16-bit pedestal", partial(patches, 30_000), 30),
    omp_case("spectra", spectra, 10),
    lasso_case("Set12 patches", partial(patches, 0), 1000),
    lasso_case("Set12 patches on a 16-bit pedestal", partial(patches, 30_000), 1000),
    unmixing_case("spectra", spectra),
    unmixing_case("spectra with a constant feature", spectra_summing_to_one),
]
