"""Run on an emulated processor without AVX: the package must import, choose the baseline and code."""

import numpy as np

import fewatoms as fa

assert fa.get_config()["simd_available"] == ["baseline"], fa.get_config()
for dtype in (np.float32, np.float64):
    X = np.random.default_rng(0).normal(size=(20, 24)).astype(dtype)
    D = np.eye(24, dtype=dtype)
    np.testing.assert_allclose(fa.omp(X, D, n_nonzero=24).toarray(), X, atol=1e-5)
    shrunk = np.sign(X) * np.maximum(np.abs(X) - 0.5, 0)
    np.testing.assert_allclose(fa.lasso(X, D, alpha=0.5).toarray(), shrunk, atol=1e-5)
print("OMP and the lasso are right without AVX")
