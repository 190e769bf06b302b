"""The screens of docs/internals/screening.md never hide the best candidate."""

import numpy as np
import pytest

import fewatoms as fa


@pytest.mark.parametrize("select", ["correlation", "residual"])
def test_omp_settles_float64_ties_that_float32_cannot_see(select):
    rng = np.random.default_rng(0)
    D = rng.normal(size=(1500, 64))
    D[:2] = 0
    D[:2, 0], D[:2, 1] = 1, (-1e-3, 1e-3)
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    X = rng.normal(size=(600, 64))
    # Atom 1 beats its twin by a part in 10⁹. If the twin is taken first, atom 1 is seldom of any use.
    X[:, 0], X[:, 1] = rng.uniform(20, 40, len(X)), 1e-5
    codes = fa.omp(X, D, 20, select=select).toarray()
    assert codes[:, 1].all()
