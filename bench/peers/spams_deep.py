"""SPAMS's coders, for the NumPy pipeline of the deep network."""

from functools import partial

import numpy as np
import spams


def _dense_codes(solve, X, D):
    # The transposes are in Fortran order, as SPAMS wants them, without a copy.
    return solve(np.ascontiguousarray(X).T, D=np.ascontiguousarray(D).T).T.toarray()


def coder(options, threads, cholesky=False):
    """code(X, D) for a LassoCoder, or for an OMPCoder under SPAMS's own rule of selection."""
    if hasattr(options, "alpha"):
        solve = partial(spams.lasso, lambda1=options.alpha, cholesky=cholesky, numThreads=threads)
    else:
        solve = partial(spams.omp, L=options.n_nonzero, eps=0.0, numThreads=threads)
    return partial(_dense_codes, solve)
