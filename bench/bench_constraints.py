"""Weights, bounds, caps, exclusions and the simplex, on patches and on spectra, against SPAMS."""

import functools

import numpy as np
import pytest
from coding_problems import signals_and_atoms, unit
from peers import spams_constraints

import fewatoms as fa

N_JUDGED = 40
TABLE = "Weights, bounds and simplexes, {}, signals per second"


@functools.cache
def problem(data, name):
    """Signals, atoms, and limits that give codes of the usual sizes."""
    if name == "patches":
        X, D = signals_and_atoms(data, 64, 256)
        return X[:1500], D, {"alpha": 0.1, "max_squared_error": 0.15, "max_l1": 1.6, "n_nonzero": 12}
    spectra = np.load(data / "spectra/samson.npz")
    limits = {"alpha": 0.003, "max_squared_error": 0.001, "max_l1": 0.99, "n_nonzero": 4}
    return unit(spectra["X"][::6]), unit(spectra["library"]), limits


# Each row's function, the limits that it takes from the problem, and its other options.
ROWS = {
    "weights": ("lasso", ["alpha"], {"weights": True}),
    "error bound": ("lasso", ["max_squared_error"], {}),
    "error bound, positive, weights": ("lasso", ["max_squared_error"], {"positive": True, "weights": True}),
    "L1 bound": ("lasso", ["max_l1"], {}),
    "cap on the atoms": ("lasso", ["n_nonzero"], {}),
    "nonnegative": ("nnls", [], {}),
    "simplex": ("nnls", [], {"sum_to_one": True}),
}


def objective(X, D, codes, alpha=0.0, weights=1.0, max_squared_error=None, max_l1=None, **_):
    """What the row minimizes, on average, and whether its bound holds."""
    codes = (codes.toarray() if hasattr(codes, "toarray") else codes).astype(float)
    errors, norms = np.square(X - codes @ D).sum(axis=1), (abs(codes) * weights).sum(axis=1)
    if max_squared_error is not None:
        return norms.mean(), np.median(errors) <= 1.01 * max_squared_error
    return (errors / 2 + alpha * norms).mean(), max_l1 is None or norms.max() <= 1.001 * max_l1


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS", "SPAMS (Cholesky)", "reference"])
@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("name", ["patches", "spectra"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_constraints(measure, data, side, row, name, dtype):
    X, D, limits = problem(data, name)
    function, names, options = ROWS[row]
    X = X[: N_JUDGED if side == "reference" else 100 if function == "nnls" else None]
    X, D = X.astype(dtype), D.astype(dtype)
    options = options | {name: limits[name] for name in names}
    if "weights" in options:
        options["weights"] = np.random.default_rng(0).uniform(0.5, 2, (len(X), len(D))).astype(dtype)
    if side == "fewatoms":
        solve = functools.partial(getattr(fa, function), n_threads=1)
    elif side == "reference":
        solve = getattr(fa.reference, function)
    elif "weights" in options and side != "SPAMS":
        pytest.skip("it has one way")
    else:
        solve = functools.partial(getattr(spams_constraints, function), faster=side != "SPAMS")
    codes, notes = measure(
        lambda: solve(X, D, **options),
        table=TABLE.format(dtype),
        row=f"{name}, {row}",
        side=side,
        items=len(X),
        rounds=2,
    )

    X, D = X[:N_JUDGED].astype(float), D.astype(float)
    if "weights" in options:
        options["weights"] = options["weights"][:N_JUDGED]
    notes["objective"], holds = objective(X, D, codes[:N_JUDGED], **options)
    best = objective(X, D, getattr(fa.reference, function)(X, D, **options), **options)[0]
    right = holds and notes["objective"] == pytest.approx(
        best, rel=0.03 if side != "fewatoms" else 1e-3, abs=1e-5
    )
    if not right and side != "fewatoms":
        pytest.skip(f"its objective is {notes['objective']:.4g}, where {best:.4g} is right")
    assert right


@pytest.mark.parametrize("side", ["fewatoms", "without exclude"])
@pytest.mark.parametrize("method", ["omp", "lasso"])
def test_coding_data_on_itself(measure, data, side, method):
    """Without `exclude`, each signal would be its own code, so that side codes other signals like them."""
    patches = signals_and_atoms(data, 64, 256)[0]
    D, count = patches[:20_000], 480
    X, exclude = (D[:count], np.arange(count)) if side == "fewatoms" else (patches[-count:], None)
    solve = functools.partial(
        getattr(fa, method), X, D, 10 if method == "omp" else 0.2, exclude=exclude, n_threads=1
    )
    table = "Coding patches on 20,000 of their own, signals per second"
    codes, _ = measure(solve, table=table, row=method, side=side, items=count, rounds=2)
    assert exclude is None or not codes.diagonal().any()
