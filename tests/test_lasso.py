import numpy as np
import pytest
from numpy.testing import assert_allclose
from optimality import TOLERANCE, lasso_violation
from sklearn.datasets import load_sample_image

import fewatoms as fa
from fewatoms._coding.functions import encode, lasso_options, omp_options

BOTH_TYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
OPTIONS = pytest.mark.parametrize(
    "options", [{}, {"positive": True}, {"l2": 0.7}, {"l2": 30.0, "positive": True}], ids=str
)


def problem(n_signals, n_atoms, n_features):
    rng = np.random.default_rng(n_atoms)
    D = rng.normal(size=(n_atoms, n_features)) * rng.uniform(0.5, 2, (n_atoms, 1))
    return rng.normal(size=(n_signals, n_features)), D


@BOTH_TYPES
@pytest.mark.parametrize(
    ("x", "D", "options", "expected"),
    [
        ([1, 1], np.eye(2), {}, [0.9, 0.9]),
        ([2, 1], [[1, 0], [1, 0], [0, 1]], {}, [1.9, 0, 0.9]),
        ([2, 1], [[1, 0], [1, 0], [0, 1]], {"l2": 1}, [1.9 / 3, 1.9 / 3, 0.45]),
        ([2, -1], np.eye(2), {"positive": True}, [1.9, 0]),
        ([2, 1], 2 * np.eye(2), {}, [0.975, 0.475]),
        ([2, 1], [[0, 0], [1, 0]], {}, [0, 1.9]),
        ([0.05, -0.09], np.eye(2), {}, [0, 0]),
        ([0, 0], np.eye(2), {}, [0, 0]),
        ([2, np.nan], [[1, 5], [0, 1]], {"known": [True, False]}, [1.9, 0]),
        ([np.nan, np.nan], np.eye(2), {"known": [False, False]}, [0, 0]),
    ],
    ids=[
        "tie",
        "duplicates",
        "shared",
        "positive",
        "lengths",
        "zero atom",
        "small",
        "zero",
        "masked",
        "unknown",
    ],
)
def test_known_answers_at_every_scale(x, D, options, expected, dtype):
    x, D = np.array([x], dtype), np.array(D, dtype)
    for scale in (1, 1e-7, 1e-15, 1e15):
        codes = fa.lasso(x * scale, D, 0.1 * scale, **options)
        assert_allclose(codes.toarray()[0], np.multiply(expected, scale), rtol=2e-6)
        assert codes.nnz == np.count_nonzero(expected)


@BOTH_TYPES
@pytest.mark.parametrize("n_atoms", [7, 40])
def test_no_penalty_is_least_squares(dtype, n_atoms):
    X, D = problem(30, n_atoms, 15)
    codes = fa.lasso(X.astype(dtype), D.astype(dtype), 0)
    assert_allclose(codes @ D, np.linalg.lstsq(D.T, X.T)[0].T @ D, atol=2000 * np.finfo(dtype).eps)


@OPTIONS
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("shape", "alpha"), [((50, 45, 23), 2.0), ((1, 700, 31), 4.0), ((20, 150, 9), 0.05)])
def test_matches_the_reference(shape, alpha, masked, options):
    X, D = problem(*shape)
    known = np.random.default_rng(1).random(X.shape) < 0.85 if masked else None
    expected = fa.reference.lasso(X, D, alpha, known=known, **options)
    assert_allclose(fa.lasso(X, D, alpha, known=known, **options).toarray(), expected, atol=1e-9)


@BOTH_TYPES
@OPTIONS
@pytest.mark.parametrize("alpha", [30.0, 3.0, 1e-3])
def test_dense_codes_of_coherent_atoms_are_optimal(dtype, options, alpha):
    X, D = problem(16, 300, 90)
    X, D = X.astype(dtype), np.cumsum(D, axis=1).astype(dtype)
    for x, y in zip(X, fa.lasso(X, D, alpha, **options).toarray(), strict=True):
        assert lasso_violation(x, D, y, alpha, **options) <= TOLERANCE


def test_real_patches_rarely_need_repair():
    image = load_sample_image("china.jpg").mean(axis=2, dtype=np.float32)
    patches = fa.patches.normalize_contrast(fa.patches.sample(image, 8, 5256, random_state=0)) / 8
    for options in (lasso_options(0.05, 0, False), omp_options(20, None, False, "correlation")):
        *_, n_repaired = encode(patches[256:], patches[:256], options, None, None)
        assert n_repaired < 5


@OPTIONS
@pytest.mark.parametrize("alpha_min", [0.0, 1.5])
def test_path_matches_the_reference(options, alpha_min):
    X, D = problem(6, 50, 20)
    for x in X:
        alphas, path = fa.lasso_path(x, D, alpha_min, **options)
        expected_alphas, expected = fa.reference.lasso_path(x, D, alpha_min, **options)
        assert_allclose(alphas, expected_alphas, atol=1e-9)
        if alpha_min > 0:  # At zero the solution is not unique.
            assert_allclose(path.toarray(), expected, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"l2": 0.01}], ids=str)
def test_long_path_matches_the_reference_where_atoms_come_and_go(options):
    # Smooth atoms resemble each other, so shortlists often miss one and the path must step back.
    X, D = (np.cumsum(part, axis=1) for part in problem(3, 300, 40))
    for x in X:
        alphas, path = fa.lasso_path(x, D, 0.1, **options)
        expected_alphas, expected = fa.reference.lasso_path(x, D, 0.1, **options)
        assert len(alphas) > path[-1:].nnz + 10
        assert_allclose(alphas, expected_alphas, rtol=1e-7)
        assert_allclose(path.toarray(), expected, atol=1e-8)


def test_path_takes_more_tied_atoms_than_a_shortlist_holds():
    alphas, path = fa.lasso_path(np.r_[np.ones(150), np.full(50, 0.5)], np.eye(200))
    assert_allclose(alphas, [1, 0.5, 0])
    assert list(np.diff(path.indptr)) == [0, 150, 200]


def test_path_is_linear_between_knots_with_ties_and_missing_values():
    rng = np.random.default_rng(0)
    D, x = rng.integers(-1, 2, (40, 9)).astype(float), rng.integers(-2, 3, 9).astype(float)
    known = np.arange(9) != 4
    alphas, path = fa.lasso_path(x, D, known=known)
    path = path.toarray()
    assert alphas[0] == pytest.approx(abs(D[:, known] @ x[known]).max())
    assert not path[0].any()
    for alpha, y in zip(alphas[:-1] + alphas[1:], path[:-1] + path[1:], strict=True):
        assert lasso_violation(x, D, y / 2, alpha / 2, known=known) <= 1e4


def test_path_of_a_zero_signal_is_one_empty_code():
    alphas, path = fa.lasso_path([0, 0], np.eye(2), 0.5)
    assert (list(alphas), path.shape, path.nnz) == ([0.5], (1, 2), 0)
