"""A float32 code is as good as the float64 code rounded, however ill-conditioned the problem."""

import numpy as np
import pytest
from sklearn.datasets import load_sample_image

import fewatoms as fa


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def photograph_patches():
    image = load_sample_image("china.jpg").mean(axis=2).round()
    return np.split(fa.patches.sample(image, 6, 160, random_state=0), [40])


def bumps(n_atoms=200, n_features=80):
    offsets = np.linspace(0, 1, n_atoms)[:, None] - np.linspace(0, 1, n_features)
    return unit(np.exp(-np.square(offsets / 0.07)))


def mixtures(D, noise):
    rng = np.random.default_rng(0)
    return D[rng.integers(len(D), size=(40, 4))].mean(axis=1) + rng.normal(0, noise, (40, D.shape[1]))


def hard_problem(kind):
    X, D = photograph_patches()
    rng = np.random.default_rng(0)
    if kind == "uncentred":
        return X, D
    if kind == "pedestal":
        return X + 50000, D + 50000
    if kind == "pedestal in the signals":
        return X + 1e6, np.vstack([np.ones(36), D - D.mean(axis=1, keepdims=True)])
    if kind == "low rank":
        return X + 30000, rng.integers(-9, 9, (120, 12)) @ rng.integers(-9, 9, (12, 36)) + 30000
    if kind == "constant column":
        return (np.pad(A, ((0, 0), (0, 1)), constant_values=1e4) for A in (mixtures(bumps(), 0.01), bumps()))
    assert kind == "common direction"
    return np.split(rng.normal(size=(160, 36)) + 3000 * rng.normal(size=36), [40])


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "kind",
    ["uncentred", "pedestal", "pedestal in the signals", "low rank", "constant column", "common direction"],
)
@pytest.mark.parametrize(
    "coder",
    [
        fa.OMPCoder(12),
        fa.OMPCoder(12, select="residual"),
        fa.OMPCoder(12, positive=True),
        fa.LassoCoder(0, positive=True),
        fa.LassoCoder(1e-7),
        fa.LassoCoder(1e-4, l2=1e-3),
    ],
    ids=repr,
)
def test_float32_loses_nothing(coder, kind, masked):
    X, D = (A.astype(np.float32).astype(float) for A in hard_problem(kind))
    known = np.random.default_rng(1).random(X.shape) < 0.8 if masked else None
    options = coder.get_params()
    if "alpha" in options:
        options["alpha"] *= np.median(abs(X @ D.T).max(axis=1))
    solve = fa.lasso if "alpha" in options else fa.omp

    def objective(dtype):
        y = solve(X.astype(dtype), D.astype(dtype), known=known, **options).toarray()
        y = y.astype(np.float32).astype(float)
        residual = (X - y @ D) * (known if masked else 1)
        penalty = 2 * options.get("alpha", 0) * abs(y).sum() + options.get("l2", 0) * np.square(y).sum()
        return np.square(residual).sum() + penalty

    floor = np.square(3 * np.finfo(np.float32).eps * X).sum()
    # A near tie can send the greedy choice another way.
    assert objective(np.float32) <= (1.001 if solve is fa.lasso else 1.03) * objective(np.float64) + floor


def test_a_column_in_huge_units_does_not_hide_the_others():
    rng = np.random.default_rng(0)
    table = np.column_stack([1.7e9 * rng.uniform(1, 1.001, 240), rng.normal(0, 100, (240, 11))])
    X, D = np.split(table.astype(np.float32), [200])
    codes = fa.omp(X, D, 6), fa.omp(X.astype(float), D, 6).astype(np.float32)
    ours, best = (np.square(X - y.astype(float) @ D).sum() for y in codes)
    assert ours < 1.1 * best


def test_an_error_target_is_met_on_a_pedestal():
    X, D = (A.astype(np.uint16) for A in hard_problem("pedestal"))
    codes = fa.omp(X, D, max_squared_error=36.0)
    assert codes.dtype == np.float32
    assert np.square(X - codes.astype(float) @ D).sum(axis=1).max() < 37


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_target_below_the_noise_is_not_chased_with_huge_coefficients(dtype):
    D, noise = bumps(), 0.01
    X = mixtures(D, noise)
    codes = fa.omp(X.astype(dtype), D.astype(dtype), max_squared_error=0.5 * 80 * noise**2)
    assert abs(codes).max() < 1e4
    assert np.square(X - codes @ D).mean() < 0.9 * noise**2


def test_a_target_is_met_by_close_atoms_where_they_explain_the_signal():
    codes = fa.omp([[0.0, 1]], [[1, 0], [1, 2.0**-24]], max_squared_error=1e-6)
    np.testing.assert_allclose(codes.toarray(), [[-(2.0**24), 2.0**24]])


def test_a_repaired_code_does_not_depend_on_its_neighbours():
    X, D = (A.astype(np.float32) for A in hard_problem("pedestal"))
    X[::3] = 0
    encoder = fa.SparseEncoder(D, fa.OMPCoder(8), sparse_output=False)
    np.testing.assert_array_equal(encoder.transform(X), [encoder.transform([x])[0] for x in X])
