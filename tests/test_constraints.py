"""Weights, bounds, caps, exclusions and the simplex."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal

import fewatoms as fa
from fewatoms._coding.functions import encode, lasso_options

BOTH_TYPES = pytest.mark.parametrize("dtype", [np.float32, np.float64])
N = 40
rng = np.random.default_rng(0)
X, D = rng.normal(size=(N, 20)), rng.normal(size=(70, 20)) * rng.uniform(0.5, 2, (70, 1))
KNOWN, WEIGHTS = rng.random(X.shape) < 0.8, rng.uniform(0.3, 3, (N, 70))
EXCLUDE = np.argsort(-abs(X @ D.T))[:, :3]
LIMITS = [
    {"alpha": 3.0},
    {"alpha": rng.uniform(1, 9, N)},
    {"max_squared_error": 4.0},
    {"max_squared_error": rng.uniform(2, 30, N)},
    {"max_l1": 0.8},
    {"max_l1": rng.uniform(0, 1.5, N)},
    {"n_nonzero": 7},
    {"n_nonzero": rng.integers(1, 12, N), "alpha": 2.0},
    {"n_nonzero": 8, "max_squared_error": 5.0},
    {"n_nonzero": 8, "max_l1": 0.7},
]


@BOTH_TYPES
@pytest.mark.parametrize("limits", LIMITS, ids=lambda limits: "+".join(limits))
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"weights": WEIGHTS},
        {"positive": True, "exclude": EXCLUDE},
        {"l2": 2.0, "weights": WEIGHTS[0]},
        {"known": KNOWN, "weights": WEIGHTS, "exclude": EXCLUDE, "l2": 0.5, "positive": True},
    ],
    ids=lambda more: "+".join(more),
)
def test_the_lasso_matches_the_reference(limits, more, dtype):
    codes = fa.lasso(X.astype(dtype), D.astype(dtype), **limits, **more)
    assert codes.dtype == dtype
    expected = fa.reference.lasso(X, D, **limits, **more)
    assert_allclose(codes.toarray(), expected, atol=1e-8 if dtype == np.float64 else 2e-4)


@BOTH_TYPES
@pytest.mark.parametrize(("n_atoms", "n_features"), [(1, 1), (2, 3), (5, 3), (9, 20), (16, 20), (17, 20)])
def test_a_handful_of_atoms_match_the_reference_whatever_the_other_signals(n_atoms, n_features, dtype):
    x, d = X[:19, :n_features].astype(dtype), D[:n_atoms, :n_features].astype(dtype)
    weights = np.where(WEIGHTS > 2.7, np.inf, WEIGHTS)[:19, :n_atoms]
    exclude = EXCLUDE[:19, : min(n_atoms - 1, 2)] % n_atoms
    for name, shared, own in [
        ("lasso", {"alpha": 0.3}, {}),
        ("lasso", {"positive": True}, {"alpha": np.linspace(0.01, 2, 19), "exclude": exclude}),
        ("lasso", {"alpha": 0.3, "l2": 0.5}, {"weights": weights}),
        ("nnls", {"sum_to_one": True}, {"exclude": exclude}),
    ]:
        codes = getattr(fa, name)(x, d, **shared, **own).toarray()
        expected = getattr(fa.reference, name)(x.astype(float), d.astype(float), **shared, **own)
        assert_allclose(codes @ d, expected @ d, atol=1e-9 if dtype == np.float64 else 2e-5)
        assert_allclose(abs(codes).sum(axis=1), abs(expected).sum(axis=1), atol=1e-4)
        backwards = getattr(fa, name)(x[::-1], d, **shared, **{key: own[key][::-1] for key in own})
        assert_array_equal(backwards.toarray()[::-1], codes)


def count_repairs(x, d, alpha, l2=0, positive=False):
    return encode(x, d, lasso_options(alpha, l2, positive), None, None)[-1]


def test_alike_stains_need_no_repair_in_float32():
    dyes = np.float32([[0.65, 0.70, 0.29], [0.64, 0.70, 0.31]])
    pixels = np.float32(abs(X[:, :2]) @ dyes + 1e-4 * X[:, 2:5])
    assert count_repairs(pixels, dyes, alpha=0.0, positive=True) == 0


def test_an_elastic_net_of_many_alike_atoms_needs_no_repair():
    atoms = 1 + 1e-6 * np.random.default_rng(1).normal(size=(600, 20))
    signals = np.pad(atoms[:2], ((0, 98), (0, 0)))  # With enough zeros for a Gram matrix to pay.
    assert count_repairs(signals, atoms, alpha=0.0, l2=1e-3) == 0


def test_known_answers():
    x, eye = [[3.0, -2, 1]], np.eye(3)
    assert_allclose(fa.lasso(x, eye, 1, weights=[0, 1, np.inf]).toarray(), [[3, -1, 0]])
    assert_allclose(fa.lasso(x, eye, max_l1=3).toarray(), [[2, -1, 0]], atol=1e-12)
    assert_allclose(fa.lasso(x, eye, max_l1=0, weights=[1, 0, 1]).toarray(), [[0, -2, 0]])
    assert_allclose(fa.lasso(x, eye, max_l1=100).toarray(), x)
    assert_allclose(fa.lasso(x, eye, max_squared_error=5.5).toarray(), [[1.5, -0.5, 0]])
    assert fa.lasso(x, eye, max_squared_error=14).nnz == 0
    assert_allclose(fa.lasso(x, eye, n_nonzero=1).toarray(), [[1, 0, 0]])
    assert_allclose(fa.nnls(x, eye).toarray(), [[3, 0, 1]])
    assert_allclose(fa.nnls([[0.5, 0.3, -1]], eye, sum_to_one=True).toarray(), [[0.6, 0.4, 0]])
    assert_allclose(fa.nnls([[0.25]], [[0.0], [1]], sum_to_one=True).toarray(), [[0.75, 0.25]])


@BOTH_TYPES
def test_bounds_hold_on_the_returned_codes(dtype):
    x, d = X.astype(dtype), D.astype(dtype)
    errors = np.square(x - fa.lasso(x, d, max_squared_error=0.01).astype(float) @ d).sum(axis=1)
    assert ((errors > 0.0099) & (errors <= 0.01 * (1 + 1e-5))).all()
    norms = abs(fa.lasso(x, d, max_l1=0.5).astype(float)).sum(axis=1)
    assert ((norms > 0.49999) & (norms <= 0.5 * (1 + 1e-6))).all()


def test_an_error_bound_out_of_reach_gives_the_least_error():
    codes = fa.lasso(X, D[:8], max_squared_error=1e-3)
    assert_allclose(codes.toarray(), np.linalg.lstsq(D[:8].T, X.T, rcond=None)[0].T, atol=1e-10)


@BOTH_TYPES
def test_an_error_of_zero_is_basis_pursuit(dtype):
    found = abs(fa.lasso(X[:8].astype(dtype), D.astype(dtype), max_squared_error=0)).sum(axis=1)
    best = [scipy.optimize.linprog(np.ones(140), A_eq=np.vstack([D, -D]).T, b_eq=x).fun for x in X[:8]]
    assert_allclose(found, best, rtol=1e-4)


@pytest.mark.parametrize("positive", [False, True])
def test_free_atoms_are_the_limit_of_small_weights(positive):
    free = WEIGHTS < 0.45
    for limits in ({"alpha": 4.0}, {"max_squared_error": 3.0}, {"max_l1": 0.3}, {"n_nonzero": 13}):
        codes = fa.lasso(X, D, weights=np.where(free, 0, WEIGHTS), positive=positive, **limits)
        expected = fa.lasso(X, D, weights=np.where(free, 1e-7, WEIGHTS), positive=positive, **limits)
        assert_allclose(codes.toarray(), expected.toarray(), atol=1e-4)


@pytest.mark.parametrize("select", ["correlation", "residual"])
@pytest.mark.parametrize(("n_signals", "n_atoms", "n_nonzero"), [(2, 70, 6), (N, 70, 6), (300, 900, 12)])
def test_omp_codes_data_on_itself(n_signals, n_atoms, n_nonzero, select):
    atoms = np.random.default_rng(1).normal(size=(n_atoms, 40))
    own = np.arange(n_signals)
    codes = fa.omp(atoms[:n_signals], atoms, n_nonzero, exclude=own, select=select).toarray()
    for i in own[:: 1 + n_signals // 10]:
        expected = fa.reference.omp(atoms[[i]], np.delete(atoms, i, axis=0), n_nonzero, select=select)
        assert_allclose(codes[i], np.insert(expected[0], i, 0), atol=1e-9)


def test_omp_takes_limits_for_each_signal():
    limits = {
        "n_nonzero": rng.integers(1, 30, N),
        "max_squared_error": rng.uniform(0.1, 9, N),
        "exclude": EXCLUDE,
    }
    assert_allclose(fa.omp(X, D, **limits).toarray(), fa.reference.omp(X, D, **limits), atol=1e-9)


@BOTH_TYPES
def test_nnls_matches_scipy(dtype):
    expected = [scipy.optimize.nnls(D[:15].T, x)[0] for x in X]
    assert_allclose(fa.nnls(X.astype(dtype), D[:15].astype(dtype)).toarray(), expected, atol=1e-5)
    assert_allclose(fa.reference.nnls(X, D[:15]), expected, atol=1e-9)


@BOTH_TYPES
@pytest.mark.parametrize("more", [{}, {"known": KNOWN, "exclude": EXCLUDE}])
@pytest.mark.parametrize("pedestal", [0, 1000])
def test_the_simplex_matches_the_reference_wherever_it_lies(more, pedestal, dtype):
    x, d = (np.round(64 * A) / 64 for A in (X, D))
    codes = fa.nnls((x + pedestal).astype(dtype), (d + pedestal).astype(dtype), sum_to_one=True, **more)
    assert_allclose(codes.sum(axis=1), 1, rtol=4 * np.finfo(dtype).eps)
    assert_allclose(codes.toarray(), fa.reference.nnls(x, d, sum_to_one=True, **more), atol=1e-6)


@pytest.mark.parametrize(
    ("coder", "solve"),
    [
        (fa.LassoCoder(max_l1=0.5, n_nonzero=6), fa.lasso),
        (fa.LassoCoder(max_squared_error=4, positive=True), fa.lasso),
        (fa.NNLSCoder(), fa.nnls),
        (fa.NNLSCoder(sum_to_one=True), fa.nnls),
    ],
    ids=repr,
)
def test_coders_hold_the_same_options_and_are_saved(coder, solve, tmp_path):
    fa.save(fa.SparseEncoder(D[:18], coder).fit(X), tmp_path / "model")
    loaded = fa.load(tmp_path / "model")
    assert loaded.coder == coder
    assert_allclose(
        loaded.transform(X).toarray(), solve(X, D[:18], **coder.get_params()).toarray(), atol=1e-9
    )


def test_threads_change_no_bit():
    many = np.tile(X, (20, 1))
    options = {"max_l1": np.linspace(0, 2, len(many)), "weights": np.tile(WEIGHTS, (20, 1))}
    assert_array_equal(*(fa.lasso(many, D, n_threads=n, **options).toarray() for n in (1, 3)))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": -WEIGHTS}, "weights must not be negative"),
        ({"weights": np.nan}, "weights must not be negative or NaN"),
        ({"weights": WEIGHTS.T}, "weights has shape"),
        ({"alpha": 1, "max_l1": 1}, "take the place of alpha"),
        ({"max_squared_error": 1, "max_l1": 1}, "not both"),
        ({"max_l1": -1}, "max_l1 must be finite and not negative"),
        ({"max_l1": -np.ones(N)}, "max_l1 must not be negative"),
        ({"alpha": np.ones(N + 1)}, "alpha must be a number or one per signal"),
        ({"alpha": np.full(N, np.nan)}, "alpha contains NaN"),
        ({"n_nonzero": np.zeros(N, int)}, "n_nonzero must be"),
        ({"n_nonzero": np.full(N, 1.5)}, "n_nonzero must be"),
        ({"n_nonzero": 3, "weights": 0}, "more than n_nonzero allows"),
        ({"exclude": np.full(N, 70)}, "exclude must hold atoms from 0 to 69"),
        ({"exclude": np.full(N, -1)}, "exclude must hold atoms"),
        ({"exclude": np.eye(N, 70, dtype=bool)}, "exclude must hold the numbers of atoms"),
        ({"exclude": [1, 2]}, "exclude has shape"),
    ],
)
def test_bad_options_are_refused_by_name(options, cause):
    with pytest.raises(ValueError, match=cause):
        fa.lasso(X, D, **options)


def test_an_empty_simplex_is_refused():
    with pytest.raises(ValueError, match="cannot sum to one"):
        fa.nnls(X[:1], D[:2], sum_to_one=True, exclude=[[0, 1]])
