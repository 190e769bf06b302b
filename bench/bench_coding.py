"""OMP and the lasso through `fa.omp` and `fa.lasso`, preparation and checks included."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from coding_problems import alpha_giving, objective, product_peak, signals_and_atoms, textbook_flops
from peers import sklearn_coding, spams_coding

import fewatoms as fa


class Row(NamedTuple):
    method: str
    n_features: int
    n_atoms: int
    n_nonzero: int
    n_signals: int  # About half a second of SPAMS, and at least one signal per atom.

    def __str__(self):
        return f"{self.n_features} × {self.n_atoms}, {self.n_nonzero} nonzeros"


MAIN_ROWS = [
    Row("omp", 64, 256, 10, 30_000),
    Row("omp", 108, 432, 10, 30_000),
    Row("omp", 108, 432, 86, 2_000),
    Row("omp", 432, 864, 86, 1_500),
    Row("omp", 384, 4096, 32, 4_096),
    Row("lasso", 64, 256, 15, 12_000),
    Row("lasso", 108, 432, 22, 6_000),
    Row("lasso", 108, 432, 41, 2_500),
    Row("lasso", 432, 864, 75, 1_000),
]
ODD_ROWS = [
    Row("omp", 27, 101, 5, 30_000),
    Row("omp", 147, 601, 23, 8_000),
    Row("omp", 301, 1999, 45, 2_000),
    Row("lasso", 35, 139, 9, 20_000),
    Row("lasso", 203, 1013, 37, 1_500),
]
NAMES = {"omp": "OMP", "lasso": "Lasso"}
COMPILED = ["fewatoms", "SPAMS", "SPAMS (Cholesky)"]
SIDES = [*COMPILED, "scikit-learn", "reference"]
N_JUDGED = 40  # The first signals, which every side codes.


def solver(side, method, threads, options):
    """The side's function of (X, D), or None if it has none for these options."""
    if side == "fewatoms":
        return partial(getattr(fa, method), n_threads=threads, **options)
    if side == "reference":
        return partial(getattr(fa.reference, method), **options)
    if method == "omp" and options.get("positive"):
        return None
    if side == "scikit-learn":
        offered = not {"select", "known", "l2"} & set(options)
        return partial(getattr(sklearn_coding, method), **options) if offered else None
    options = {name: value for name, value in options.items() if name != "select"}
    if side == "SPAMS":
        return partial(getattr(spams_coding, method), threads=threads, **options)
    offered = method == "lasso" and "known" not in options
    return partial(spams_coding.lasso, threads=threads, cholesky=True, **options) if offered else None


def compare(measure, data, side, row, table, label=None, *, threads=1, convert=np.asarray, **options):
    X, D = signals_and_atoms(data, row.n_features, row.n_atoms)
    if row.method == "lasso":
        options["alpha"] = alpha_giving(data, row.n_features, row.n_atoms, row.n_nonzero)
    elif "max_squared_error" not in options:
        options["n_nonzero"] = row.n_nonzero
    # The slow sides code fewer signals, but enough that their Gram matrix is a small part of the time.
    count = row.n_signals if side in COMPILED else min(row.n_signals, max(N_JUDGED, row.n_atoms // 8))
    X, D = convert(X[:count]), convert(D)
    if "known" in options:
        options["known"] = options["known"][:count]
    solve = solver(side, row.method, threads, options)
    if solve is None:
        pytest.skip(f"{side} has no such option")
    rounds = None if side in COMPILED else 1
    codes, notes = measure(
        lambda: solve(X, D),
        table=table,
        row=label or str(row),
        side=side,
        items=count,
        threads=threads,
        rounds=rounds,
    )

    X, options["known"] = X[:N_JUDGED].astype(float), options.get("known", np.ones(X.shape, bool))[:N_JUDGED]
    notes["objective"] = objective(X, D, codes[:N_JUDGED], **options)
    if row.method == "omp" and side == "SPAMS":
        options["select"] = "residual"
    expected = objective(X, D, getattr(fa, row.method)(X, D, **options), **options)
    # In float32 a near tie can send a greedy method down another path.
    tolerance = 0.05 if row.method == "omp" else 1e-3
    if row.method == "omp" and side == "SPAMS" and not options["known"].all():
        tolerance = 1  # It leaves a larger error than either rule does, which the table shows.
    assert notes["objective"] == pytest.approx(expected, rel=tolerance)
    return notes


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("row", MAIN_ROWS, ids=lambda row: f"{row.method} {row}")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_main_rows(measure, benchmark, data, side, row, threads, dtype):
    table = f"{NAMES[row.method]}, {dtype}, {('one thread', 'two threads')[threads - 1]}, signals per second"
    notes = compare(
        measure, data, side, row, table, threads=threads, convert=partial(np.asarray, dtype=dtype)
    )
    if side == "fewatoms":
        rate = textbook_flops(row.n_signals, *row[1:4]) / benchmark.stats.stats.min
        notes["% of peak"] = round(100 * rate / product_peak(threads))


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("row", ODD_ROWS, ids=lambda row: f"{row.method} {row}")
def test_odd_shapes(measure, data, side, row):
    compare(measure, data, side, row, "Coding odd shapes, signals per second", f"{NAMES[row.method]}, {row}")


SMALL_OMP, SMALL_LASSO = MAIN_ROWS[0], MAIN_ROWS[5]
# Every signal misses a quarter of its values.
KNOWN = np.random.default_rng(0).permuted(np.tile(np.arange(64) < 48, (3000, 1)), axis=1)
OPTIONS = {
    **{f"OMP, residual rule, {row}": (row, {"select": "residual"}) for row in MAIN_ROWS[:5]},
    f"OMP, residual rule, {MAIN_ROWS[2]}, float64": (
        MAIN_ROWS[2],
        {"select": "residual", "convert": np.float64},
    ),
    "OMP, residual rule, 64 × 256, error 0.1": (SMALL_OMP, {"select": "residual", "max_squared_error": 0.1}),
    "OMP, 64 × 256, error 0.1": (SMALL_OMP, {"max_squared_error": 0.1}),
    "OMP, positive, 64 × 256": (SMALL_OMP, {"positive": True}),
    "OMP, missing values, 64 × 256": (SMALL_OMP._replace(n_signals=len(KNOWN)), {"known": KNOWN}),
    "Lasso, positive, 64 × 256": (SMALL_LASSO, {"positive": True}),
    "Lasso, l2 0.1, 64 × 256": (SMALL_LASSO, {"l2": 0.1}),
    "Lasso, missing values, 64 × 256": (SMALL_LASSO._replace(n_signals=len(KNOWN)), {"known": KNOWN}),
}


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("label", OPTIONS)
def test_options(measure, data, side, label):
    row, options = OPTIONS[label]
    compare(measure, data, side, row, "Coding options, signals per second", label, **options)
