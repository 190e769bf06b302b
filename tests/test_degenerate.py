"""Ties, duplicates, rank deficiency and extreme scales.

FEWATOMS_PROBLEMS=100000 makes the seeded sweep long enough to find the exception that the manual reports.
"""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from optimality import (
    TOLERANCE,
    bound_violation,
    lasso_violation,
    omp_violation,
    simplex_violation,
    weighted_violation,
)

import fewatoms as fa

N_PROBLEMS = int(os.environ.get("FEWATOMS_PROBLEMS", "1000"))
KINDS = ["ties", "duplicates", "low rank", "collinear", "clusters", "lengths", "binary", "smooth"]


def degenerate_atoms(kind, rng, n_atoms, n_features):
    D = rng.normal(size=(n_atoms, n_features))
    copies = rng.integers(max(1, n_atoms // 2), size=n_atoms)
    if kind == "ties":
        return rng.integers(-1, 2, D.shape).astype(float)
    if kind == "binary":
        return (D > 0.5).astype(float)
    if kind == "duplicates":
        return D[copies] * rng.choice([1, 1, -1, 3, 0], (n_atoms, 1))
    if kind == "low rank":
        rank = rng.integers(1, n_features + 1)
        return D[:, :rank] @ rng.normal(size=(rank, n_features))
    if kind == "collinear":
        return D[0] + D * 10.0 ** rng.uniform(-14, -1)
    if kind == "clusters":
        return D[copies] + rng.normal(size=D.shape) * 10.0 ** rng.uniform(-16, -1, (n_atoms, 1))
    if kind == "lengths":
        return D * 10.0 ** rng.uniform(-6, 6, (n_atoms, 1))
    offsets = np.linspace(0, 1, n_atoms)[:, None] - np.linspace(0, 1, n_features)
    return np.exp(-np.square(offsets / rng.uniform(0.03, 0.5))).round(12)  # No code may overflow.


def degenerate_problem(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([4, 12, 40, 100], p=[0.3, 0.4, 0.25, 0.05])
    n_features, n_atoms = rng.integers(1, size + 1), rng.integers(1, 4 * size)
    if seed % 101 == 0:  # Large enough for OMP's screen, in float32 too.
        n_features, n_atoms = rng.integers(40, 130), rng.integers(1000, 1800)
    D = degenerate_atoms(KINDS[seed % len(KINDS)], rng, n_atoms, n_features)
    x = [
        rng.normal(size=n_features),
        rng.integers(-2, 3, n_features),
        rng.integers(-1, 3, 3) @ D[rng.integers(n_atoms, size=3)],
    ][rng.integers(3)]
    dtype = rng.choice([np.float32, np.float64])
    scales = 10.0 ** rng.uniform(-12, 12, 2) if rng.random() < 0.3 else (1, 1)
    x, D = (x * scales[0]).astype(dtype), (D * scales[1]).astype(dtype)
    options = {"positive": bool(rng.random() < 0.3), "known": None}
    if rng.random() < 0.2:
        options["known"] = rng.random(n_features) < 0.7
    return rng, x, D, options


def encode(rng, x, D, coder, known):
    """Through the Gram matrix, which a prepared dictionary has, or directly, as one signal alone is coded."""
    if rng.random() < 0.6:
        return fa.SparseEncoder(D, coder, sparse_output=False).transform(x[None], known)[0]
    solve = fa.omp if isinstance(coder, fa.OMPCoder) else fa.lasso
    return solve(x[None], D, known=known, **vars(coder)).toarray()[0]


def draw_l2(rng, D):
    return np.square(D, dtype=float).sum(axis=1).max() * 10 ** rng.uniform(-16, 1) * (rng.random() < 0.25)


def lasso_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    top = abs(D.astype(float) @ x).max()
    alpha = top * rng.choice(
        [0, 1, 0.5, 0.25, rng.random(), 10 ** rng.uniform(-3, 0), 10 ** rng.uniform(-12, 0)]
    )
    l2 = draw_l2(rng, D)
    y = encode(rng, x, D, fa.LassoCoder(alpha, l2=l2, positive=options["positive"]), options["known"])
    return lasso_violation(x, D, y, alpha, l2, **options)


def omp_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    n_nonzero = int(rng.integers(1, len(x) + 3))
    coder = fa.OMPCoder(
        n_nonzero, positive=options["positive"], select=str(rng.choice(["correlation", "residual"]))
    )
    return omp_violation(x, D, encode(rng, x, D, coder, options["known"]), n_nonzero, **options)


def draw_weights(rng, n_atoms):
    weights = [np.ones(n_atoms), rng.integers(1, 4, n_atoms) / 2, 10 ** rng.uniform(-4, 4, n_atoms)][
        rng.integers(3)
    ]
    for value in (0, np.inf):
        weights[rng.random(n_atoms) < rng.choice([0, 0, 2 / n_atoms, 0.3])] = value
    return weights.astype(np.float32)


def in_a_batch(rng, solve, x, D, *arguments, exclude=None, easy=0, **options):
    """Alone, or after enough `easy` signals for a Gram matrix to pay."""
    X = np.full((1 if rng.random() < 0.4 else 1 + len(D) // 12, len(x)), easy, x.dtype)
    X[-1] = x
    barred = None if exclude is None else np.tile(exclude, (len(X), 1))
    return solve(X, D, *arguments, exclude=barred, **options).toarray()[-1]


def draw_alpha(rng, x, D):
    return abs(D.astype(float) @ x).max() * rng.choice([0, 0.5, rng.random(), 10 ** rng.uniform(-8, 0)])


def weighted_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    alpha, options["l2"], weights = draw_alpha(rng, x, D), draw_l2(rng, D), draw_weights(rng, len(D))
    y = in_a_batch(rng, fa.lasso, x, D, alpha, weights=weights, **options)
    return weighted_violation(x, D, y, alpha, weights, **options)


def bounded_case(seed, name):
    rng, x, D, options = degenerate_problem(seed)
    options["l2"], weights = draw_l2(rng, D), draw_weights(rng, len(D))
    length, share = np.linalg.norm(x.astype(float)), rng.choice([0, 0.25, 1, 10 ** rng.uniform(-6, 1)])
    scale = length**2 if name == "max_squared_error" else 4 * length / (abs(D).max().item() or 1)
    y = in_a_batch(rng, fa.lasso, x, D, weights=weights, **options, **{name: share * scale})
    return bound_violation(x, D, y, weights, **options, **{name: share * scale})


def error_bound_case(seed):
    return bounded_case(seed, "max_squared_error")


def l1_bound_case(seed):
    return bounded_case(seed, "max_l1")


def capped_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    options["l2"], weights = draw_l2(rng, D), draw_weights(rng, len(D))
    cap = np.count_nonzero(weights == 0) + int(rng.integers(1, len(x) + 2))
    y = in_a_batch(rng, fa.lasso, x, D, draw_alpha(rng, x, D), weights=weights, n_nonzero=cap, **options)
    return weighted_violation(x, D, y, None, weights, **options) if np.count_nonzero(y) <= cap else np.inf


def draw_exclusion(rng, n_atoms):
    exclude = rng.integers(n_atoms, size=rng.integers(min(4, n_atoms)))
    return exclude, ~np.isin(np.arange(n_atoms), exclude)


def excluding_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    (exclude, allowed), n_nonzero = draw_exclusion(rng, len(D)), int(rng.integers(1, len(x) + 3))
    select = str(rng.choice(["correlation", "residual"]))
    y = in_a_batch(rng, fa.omp, x, D, n_nonzero, exclude=exclude, select=select, **options)
    return np.inf if y[~allowed].any() else omp_violation(x, D[allowed], y[allowed], n_nonzero, **options)


def nnls_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    exclude, allowed = draw_exclusion(rng, len(D))
    y = in_a_batch(rng, fa.nnls, x, D, exclude=exclude, known=options["known"])
    return weighted_violation(x, D, y, 0, np.where(allowed, 1, np.inf), positive=True, known=options["known"])


def simplex_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    exclude, allowed = draw_exclusion(rng, len(D))
    y = in_a_batch(
        rng, fa.nnls, x, D, sum_to_one=True, exclude=exclude, easy=D[allowed][0], known=options["known"]
    )
    return simplex_violation(x, D, y, allowed, options["known"])


def path_case(seed):
    rng, x, D, options = degenerate_problem(seed)
    x, D = x.astype(float), D[:400].astype(float)
    options["l2"] = draw_l2(rng, D)
    alphas, path = fa.lasso_path(x, D, **options)
    assert (np.diff(alphas) < 0).all()
    assert alphas[-1] == 0
    return max(
        lasso_violation(x, D, y, alpha, **options) for alpha, y in zip(alphas, path.toarray(), strict=True)
    )


@pytest.mark.parametrize(
    ("case", "count"),
    [
        (case, N_PROBLEMS)
        for case in (
            lasso_case,
            omp_case,
            weighted_case,
            error_bound_case,
            l1_bound_case,
            capped_case,
            excluding_case,
            nnls_case,
            simplex_case,
        )
    ]
    + [(path_case, N_PROBLEMS // 10)],
)
def test_random_degenerate_problems(case, count):
    violations = np.array([case(seed) for seed in range(count)])
    print(f"worst of {count}: {violations.max():.1f}")
    assert list(np.flatnonzero(~(violations <= TOLERANCE))) == []


@pytest.mark.parametrize(
    ("case", "seed"),
    [
        pytest.param(error_bound_case, 2495, id="the path jumps within the penalty's rounding"),
        pytest.param(error_bound_case, 20488, id="the path stops as a coefficient reaches zero"),
        pytest.param(l1_bound_case, 89671, id="a descent passes the bound on its way"),
        pytest.param(simplex_case, 5183, id="a zero signal, a zero atom and a tiny one"),
        pytest.param(simplex_case, 29843, id="a signal far longer than the atoms"),
    ],
)
def test_rare_degenerate_problems(case, seed):
    assert case(seed) <= TOLERANCE


@st.composite
def small_integer_problems(draw):
    n_atoms, n_features = draw(st.integers(1, 9)), draw(st.integers(1, 5))
    dtype = draw(st.sampled_from([np.float32, np.float64]))
    D = draw(arrays(dtype, (n_atoms, n_features), elements=st.integers(-2, 2)))
    return draw(arrays(dtype, n_features, elements=st.integers(-3, 3))), D


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    small_integer_problems(),
    st.sampled_from([0, 0.1, 0.5, 1, 2]),
    st.sampled_from([0, 1]),
    st.booleans(),
    st.integers(-15, 15),
)
def test_lasso_is_optimal_at_every_scale(problem, alpha, l2, positive, exponent):
    x, D = problem
    scale = 10.0**exponent
    y = fa.lasso([x * scale], D, alpha * scale, l2=l2, positive=positive).toarray()[0]
    assert y.dtype == x.dtype
    assert lasso_violation(x * scale, D, y, alpha * scale, l2, positive) <= TOLERANCE


@settings(max_examples=200, deadline=None, derandomize=True)
@given(small_integer_problems(), st.sampled_from(["correlation", "residual"]), st.booleans())
def test_omp_fits_its_support_and_improves_with_every_atom(problem, select, positive):
    x, D = problem
    errors = []
    for n_nonzero in range(1, 7):
        y = fa.omp([x], D, n_nonzero, select=select, positive=positive).toarray()[0]
        assert omp_violation(x, D, y, n_nonzero, positive) <= TOLERANCE
        errors.append(np.square(x - y @ D).sum())
    assert (np.diff(errors) <= 1e-4).all()
