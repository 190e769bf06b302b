"""Weights, bounds, caps, exclusions, the simplex and tiny dictionaries, against SPAMS."""

import functools

import numpy as np
import pytest
from coding_problems import signals_and_atoms, unit
from peers import spams_constraints
from skimage.data import immunohistochemistry

import fewatoms as fa

N_JUDGED = 40
SIDES = ["fewatoms", "SPAMS", "SPAMS (Cholesky)", "reference"]


@functools.cache
def problem(data, name):
    """Signals, atoms, and limits that give codes of the usual sizes."""
    if name == "patches":
        X, D = signals_and_atoms(data, 64, 256)
        return X, D, {"alpha": 0.1, "max_squared_error": 0.15, "max_l1": 1.6, "n_nonzero": 12}
    spectra = np.load(data / "spectra/samson.npz")
    limits = {"alpha": 0.003, "max_squared_error": 0.001, "max_l1": 0.99, "n_nonzero": 4}
    return unit(spectra["X"]), unit(spectra["library"]), limits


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


def compare(measure, side, table, row, function, X, D, **options):
    if side == "fewatoms":
        solve = functools.partial(getattr(fa, function), n_threads=1)
    elif side == "reference":
        solve = getattr(fa.reference, function)
    elif "weights" in options and side != "SPAMS":
        pytest.skip("it has one way")
    else:
        solve = functools.partial(getattr(spams_constraints, function), faster=side != "SPAMS")

    # Judged first, since a peer that is wrong may be very slow too.
    few = options | ({"weights": options["weights"][:N_JUDGED]} if "weights" in options else {})
    x, d = X[:N_JUDGED].astype(float), D.astype(float)
    best = objective(x, d, getattr(fa.reference, function)(x, d, **few), **few)[0]

    def judge(codes):
        value, holds = objective(x, d, codes[:N_JUDGED], **few)
        right = holds and value == pytest.approx(best, rel=0.03 if side != "fewatoms" else 1e-3, abs=1e-5)
        if not right and side != "fewatoms":
            pytest.skip(f"its objective is {value:.4g}, where {best:.4g} is right")
        assert right
        return value

    if side == "reference":
        X, options = X[:N_JUDGED], few
    else:
        judge(solve(X[:N_JUDGED], D, **few))
    rounds = 1 if side == "reference" else None
    codes, notes = measure(
        lambda: solve(X, D, **options), table=table, row=row, side=side, items=len(X), rounds=rounds
    )
    notes["objective"] = judge(codes)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("name", ["patches", "spectra"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_constraints(measure, data, side, row, name, dtype):
    X, D, limits = problem(data, name)
    function, names, options = ROWS[row]
    X = X[::6] if name == "spectra" else X[: 100 if row == "nonnegative" else 1500]  # Those fill the space.
    options = options | {name: limits[name] for name in names}
    if "weights" in options:
        options["weights"] = np.random.default_rng(0).uniform(0.5, 2, (len(X), len(D))).astype(dtype)
    table = f"Weights, bounds and simplexes, {dtype}, signals per second"
    compare(measure, side, table, f"{name}, {row}", function, X.astype(dtype), D.astype(dtype), **options)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize(
    ("name", "n_atoms"), [("stains", 2), ("spectra", 4), ("spectra", 8), ("spectra", 16), ("patches", 16)]
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_tiny_dictionaries(measure, data, side, name, n_atoms, dtype):
    if name == "stains":
        X = np.log(255 / immunohistochemistry().reshape(-1, 3).clip(1))
        D, alpha = unit(np.array([[0.65, 0.70, 0.29], [0.27, 0.57, 0.78]])), 0.01  # Hematoxylin and DAB.
    else:
        X, D, limits = problem(data, name)
        D, alpha = D[np.linspace(0, len(D) - 1, n_atoms, dtype=int)], limits["alpha"]
    table, row = (
        "Lassos with a handful of atoms, signals per second",
        f"{name}, {X.shape[1]} × {n_atoms}, {dtype}",
    )
    options = {"alpha": alpha, "positive": name != "patches"}
    compare(measure, side, table, row, "lasso", X.astype(dtype), D.astype(dtype), **options)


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
