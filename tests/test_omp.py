import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import TOLERANCE, omp_violation
from sklearn.linear_model import orthogonal_mp

import fewatoms as fa

BOTH_TYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
BOTH_RULES = pytest.mark.parametrize("select", ["correlation", "residual"])


def problem(n_signals, n_atoms, n_features, dtype=np.float64):
    rng = np.random.default_rng(n_atoms)
    D = rng.normal(size=(n_atoms, n_features)) * rng.uniform(0.5, 2, (n_atoms, 1))
    return rng.normal(size=(n_signals, n_features)).astype(dtype), D.astype(dtype)


@BOTH_TYPES
@BOTH_RULES
@pytest.mark.parametrize(
    ("x", "D", "n_nonzero", "expected"),
    [
        ([1, 1], np.eye(2), 1, [1, 0]),
        ([1, 0], [[0.6, 0.8], [0, 1]], 2, [5 / 3, -4 / 3]),
        ([2, 1], 2 * np.eye(2), 2, [1, 0.5]),
        ([2, 1], np.eye(2), 5, [2, 1]),
        ([2, 1], [[1, 0], [1, 0], [0, 1]], 3, [2, 0, 1]),
        ([2, 1], [[0, 0], [1, 0]], 2, [0, 2]),
        ([0, 0], np.eye(2), 2, [0, 0]),
        ([0, 1], [[1, 0], [1, 2.0**-14]], 2, [-(2.0**14), 2.0**14]),
    ],
    ids=["tie", "orthogonal", "lengths", "too many", "duplicates", "zero atom", "zero signal", "collinear"],
)
def test_known_answers(x, D, n_nonzero, expected, select, dtype):
    x, D = np.array([x], dtype), np.array(D, dtype)
    for scale in (1, 1e-15, 1e15):
        codes = fa.omp(x * scale, D, n_nonzero, select=select)
        assert_allclose(codes.toarray()[0], np.multiply(expected, scale), rtol=1e-6)
        assert codes.nnz == np.count_nonzero(expected)


@BOTH_RULES
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("shape", "limits"),
    [
        ((50, 45, 23), {"n_nonzero": 11}),
        ((50, 45, 23), {"max_squared_error": 6.0}),
        ((50, 45, 23), {"n_nonzero": 4, "max_squared_error": 12.0}),
        ((1, 700, 31), {"n_nonzero": 6}),
        ((30, 333, 61), {"n_nonzero": 20}),
        ((30, 333, 61), {"n_nonzero": 36, "max_squared_error": 2.0}),
    ],
)
def test_matches_the_reference(shape, limits, masked, positive, select):
    X, D = problem(*shape)
    known = np.random.default_rng(1).random(X.shape) < 0.85 if masked else None
    if masked:
        X[~known] = np.nan
    options = {"positive": positive, "select": select, "known": known, **limits}
    assert_allclose(fa.omp(X, D, **options).toarray(), fa.reference.omp(X, D, **options), atol=1e-9)


def greedy_shortfall(x, D, before, after, select):
    """How far the score of the atom that joined the support is below the best score, relative to that."""
    basis = np.linalg.qr(D[before].T)[0]
    remainders = D - D @ basis @ basis.T
    lengths = np.linalg.norm(remainders if select == "residual" else D, axis=1)
    scores = np.where(before, 0, abs(remainders @ x) / lengths.clip(1e-9))
    (added,) = np.flatnonzero(after & ~before)
    return 1 - scores[added] / scores.max()


@BOTH_TYPES
@BOTH_RULES
def test_screening_in_16_bits_never_changes_the_choice(dtype, select):
    # Twins that differ by less than 16 bits resolve, in a dictionary large enough to be screened.
    X, D = problem(12, 1100, 130)
    D = np.vstack([D, D + 3e-5 * np.random.default_rng(0).normal(size=D.shape)])
    X, D = X.astype(dtype), D.astype(dtype)
    for size in (36, 42):
        before, after = (
            fa.SparseEncoder(D, fa.OMPCoder(k, select=select)).transform(X).toarray()
            for k in (size, size + 1)
        )
        # A signal that takes both twins is repaired in float64, which may break an earlier tie the other way.
        nested = ((before != 0) <= (after != 0)).all(axis=1)
        assert nested.sum() >= len(X) - 1
        for x, old, new in zip(X[nested], before[nested], after[nested], strict=True):
            assert omp_violation(x, D, new, size + 1) <= TOLERANCE
            shortfall = greedy_shortfall(x.astype(float), D.astype(float), old != 0, new != 0, select)
            assert shortfall <= 100 * np.finfo(dtype).eps


@BOTH_TYPES
def test_picks_the_supports_of_scikit_learn(dtype):
    X, D = problem(200, 256, 64)
    D /= np.linalg.norm(D, axis=1, keepdims=True)
    expected = orthogonal_mp(D.T, X.T, n_nonzero_coefs=10).T
    codes = fa.omp(X.astype(dtype), D.astype(dtype), 10).toarray()
    assert_array_equal(codes != 0, expected != 0)
    assert_allclose(codes, expected, atol=1e-4)


@BOTH_TYPES
@pytest.mark.parametrize("n_atoms", [100, 2500])
def test_exact_combinations_get_no_extra_atoms(dtype, n_atoms):
    rng = np.random.default_rng(0)
    D = rng.normal(size=(n_atoms, 90)).astype(dtype)
    truth = np.zeros((60, n_atoms), dtype)
    np.put_along_axis(truth, np.argsort(rng.random(truth.shape))[:, :3], [1, -2, 3], axis=1)
    assert_array_equal(fa.SparseEncoder(D, fa.OMPCoder(30)).transform(truth @ D).toarray() != 0, truth != 0)


@pytest.mark.parametrize("target", [1e-9, 1e-6, 1e-3])
def test_tiny_error_targets_are_met_in_float32(target):
    X, D = problem(100, 200, 30, np.float32)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    codes = fa.omp(X, D, max_squared_error=target)
    assert np.square(X - codes.astype(float) @ D).sum(axis=1).max() <= 1.01 * target


def test_default_is_a_tenth_of_the_features():
    assert set(np.diff(fa.omp(*problem(5, 80, 45)).indptr)) == {4}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("select", ["correlation", "residual"])
@pytest.mark.parametrize("gap", [1e-7, 1e-5, 2e-4])
def test_near_copies_of_atoms_do_not_keep_a_target_from_being_met(dtype, select, gap):
    rng = np.random.default_rng(0)
    D = np.tile(rng.normal(size=(48, 24)), (3, 1)) + gap * rng.normal(size=(144, 24))
    X = rng.normal(size=(100, 24))
    codes = fa.omp(X.astype(dtype), D.astype(dtype), max_squared_error=1e-4, select=select)
    assert np.square(X - codes @ D).sum(axis=1).max() < 2e-4
