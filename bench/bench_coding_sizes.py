"""Coding at the extremes: one signal, a whole path, a huge dictionary, and input that needs converting."""

from functools import partial

import numpy as np
import pytest
from coding_problems import objective, signals_and_atoms, unit
from peers import sklearn_coding, spams_coding

import fewatoms as fa

SIDES = ["fewatoms", "SPAMS", "scikit-learn", "reference"]
ALPHA = 0.12


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("interface", ["function", "SparseEncoder"])
@pytest.mark.parametrize("method", ["OMP", "Lasso"])
def test_one_signal(measure, data, side, method, interface):
    X, D = signals_and_atoms(data, 64, 256)
    name, options = ("omp", {"n_nonzero": 10}) if method == "OMP" else ("lasso", {"alpha": ALPHA})
    module = {"fewatoms": fa, "reference": fa.reference, "SPAMS": spams_coding}.get(side, sklearn_coding)
    solve = partial(getattr(module, name), D=D, **options, **({"threads": 1} if side == "SPAMS" else {}))
    if interface == "SparseEncoder" and side == "fewatoms":
        solve = fa.SparseEncoder(D, getattr(fa, f"{method}Coder")(**options)).fit().transform
    elif interface == "SparseEncoder" and side == "scikit-learn":
        solve = getattr(sklearn_coding, f"{name}_coder")(D, **options).transform
    signals = X[:50, None]
    table = "Coding one 64 × 256 signal per call, calls per second"
    codes, _ = measure(
        lambda: [solve(x) for x in signals], table=table, row=f"{method}, {interface}", side=side, items=50
    )
    found = np.mean(
        [objective(x, D, y.reshape(1, -1), **options) for x, y in zip(signals, codes, strict=True)]
    )
    assert found <= 1.001 * objective(X[:50], D, getattr(fa, name)(X[:50], D, **options), **options)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("shape", [(64, 256), (432, 864)], ids=str)
def test_path(measure, data, side, shape):
    X, D = (part.astype(float) for part in signals_and_atoms(data, *shape))
    X, alpha = X[:5], 0.02
    solve = {
        "fewatoms": lambda x: fa.lasso_path(x, D, alpha)[1],
        "reference": lambda x: fa.reference.lasso_path(x, D, alpha)[1],
        "SPAMS": lambda x: spams_coding.lasso_path(x, D, alpha),
        "scikit-learn": lambda x: sklearn_coding.lasso_path(x, D, alpha),
    }[side]
    table, row = "Lasso paths down to alpha 0.02, float64, paths per second", "{} × {}".format(*shape)
    paths, _ = measure(lambda: [solve(x) for x in X], table=table, row=row, side=side, items=len(X))
    for x, path in zip(X[:, None], paths, strict=True):
        assert objective(x, D, path[-1:], alpha) == pytest.approx(
            objective(x, D, fa.lasso(x, D, alpha), alpha), rel=1e-4
        )


@pytest.mark.parametrize("side", ["fewatoms", "scikit-learn"])
def test_huge_dictionary(measure, side):
    """SPAMS and the reference would need a Gram matrix of 17 GB."""
    rng = np.random.default_rng(0)
    X, D = (
        unit(rng.standard_normal((rows, 64), np.float32))
        for rows in (200 if side == "fewatoms" else 20, 65_536)
    )
    solve = partial(fa.omp, n_threads=1) if side == "fewatoms" else sklearn_coding.omp
    table = "Coding without a Gram matrix, signals per second"
    codes, _ = measure(
        lambda: solve(X, D, 10), table=table, row="OMP, 64 × 65,536, 10 nonzeros", side=side, items=len(X)
    )
    assert objective(X[:20], D, codes[:20]) == pytest.approx(
        objective(X[:20], D, fa.omp(X[:20], D, 10)), rel=0.01
    )


LAYOUTS = {
    "float16": lambda X: X.astype(np.float16),
    "uint8": lambda X: (128 + 127 * X).astype(np.uint8),
    "Fortran order": np.asfortranarray,
    "ten times the signals": lambda X: np.tile(X, (10, 1)),
}


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS", "reference"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(measure, data, side, layout):
    X, D = signals_and_atoms(data, 64, 256)
    X = LAYOUTS[layout](X[: 40 if side == "reference" else None])
    solve = {
        "fewatoms": lambda: fa.omp(X, D, 10, n_threads=1),
        "SPAMS": lambda: spams_coding.omp(np.ascontiguousarray(X, np.float32), D, 1, 10),
        "reference": lambda: fa.reference.omp(X.astype(np.float32), D, 10),
    }[side]
    table = "OMP on other input, 64 × 256, 10 nonzeros, signals per second"
    codes, _ = measure(
        solve, table=table, row=layout, side=side, items=len(X), rounds=1 if len(X) > 10**5 else None
    )
    assert objective(X[:40], D, codes[:40]) <= 1.02 * objective(X[:40], D, fa.omp(X[:40], D, 10))
