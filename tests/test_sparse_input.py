"""SciPy's sparse matrices give what their dense forms give, and are never made dense whole."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fewatoms as fa

RNG = np.random.default_rng(0)


def scattered(shape, share, rng=RNG):
    return rng.random(shape) * (rng.random(shape) < share)


NARROW, NARROW_ATOMS = scattered((30, 12), 0.3), RNG.normal(size=(20, 12))
# Few atoms beside so many features are coded in their span. Some rows are empty, or exact sums of atoms.
ATOMS = scattered((24, 600), 0.05) * RNG.uniform(0.1, 10, (24, 1))
WIDE = scattered((120, 24), 0.1) @ ATOMS + scattered((120, 600), 0.02) * (np.arange(120) % 7 > 0)[:, None]

CODERS = {
    "omp": lambda X, D: fa.omp(X, D, 5),
    "omp by default": fa.omp,
    "omp to an error": lambda X, D: fa.omp(X, D, max_squared_error=4.0, select="residual"),
    "lasso": lambda X, D: fa.lasso(X, D, np.linspace(0.1, 1, 120), exclude=np.arange(120) % 24),
    "bounded lasso": lambda X, D: fa.lasso(X, D, max_l1=0.5, weights=np.arange(len(D)) % 3 + 1),
    "nnls": fa.nnls,
    "simplex": lambda X, D: fa.nnls(X, D, sum_to_one=True),
    "encoder": lambda X, D: fa.SparseEncoder(D, fa.LassoCoder(0.1)).fit(X).transform(X),
}


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
def test_every_format_is_read(form, kind):
    X = getattr(sp, f"{form}_{kind}")(NARROW)
    assert_array_equal(fa.omp(X, NARROW_ATOMS, 3).toarray(), fa.omp(NARROW, NARROW_ATOMS, 3).toarray())


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.longdouble])
def test_duplicates_add_up_in_any_order_and_the_input_stays(dtype, index_type):
    X = sp.csr_array((2, 12), dtype=dtype)
    X.data = np.array([1, 2, 3, 0, 4], dtype)
    X.indices, X.indptr = np.array([7, 2, 7, 1, 0], index_type), np.array([0, 4, 5], index_type)
    found = fa.lasso(X, np.eye(12, dtype=np.float32), 0.5)
    assert X.indices.tolist() == [7, 2, 7, 1, 0]
    expected = fa.lasso(X.toarray(), np.eye(12, dtype=np.float32), 0.5)
    assert found.dtype == expected.dtype
    assert_array_equal(found.toarray(), expected.toarray())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_atoms", [24, 200])
@pytest.mark.parametrize("name", CODERS)
def test_wide_rows_get_the_codes_of_their_dense_form(name, n_atoms, dtype):
    D = np.vstack([ATOMS, scattered((n_atoms - 24, 600), 0.05, np.random.default_rng(1))]).astype(dtype)
    D[-1] = 0
    found, expected = (CODERS[name](X, D) for X in (sp.csr_array(WIDE.astype(dtype)), WIDE.astype(dtype)))
    assert expected.nnz > 100
    assert_allclose(found.toarray(), expected.toarray(), atol=2000 * np.finfo(dtype).eps)


def test_correlations_by_nonzeros_match_the_reference():
    X = scattered((20, 600), 0.02)
    X[::3] += 0.01  # These go through the matrix product.
    D = np.random.default_rng(1).normal(size=(170, 600))
    assert_allclose(fa.omp(sp.csr_array(X), D, 4).toarray(), fa.reference.omp(X, D, 4), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("apart", [0, 1e-7, 1e-3])
def test_nearly_equal_atoms_cost_no_precision(apart, dtype):
    D = np.vstack([ATOMS, ATOMS[:5] + apart * scattered((5, 600), 0.5, np.random.default_rng(1))]).astype(
        dtype
    )
    X = WIDE.astype(dtype)
    found, expected = (np.square(X - fa.nnls(rows, D) @ D).sum(axis=1) for rows in (sp.csr_array(X), X))
    assert_allclose(found, expected, atol=1000 * np.finfo(dtype).eps)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_units_cost_no_precision(scale):
    expected = fa.omp(WIDE, ATOMS, 3).toarray()
    assert_allclose(fa.omp(sp.csr_array(scale * WIDE), ATOMS, 3).toarray() / scale, expected, atol=1e-12)
    assert_allclose(fa.omp(sp.csr_array(WIDE), scale * ATOMS, 3).toarray() * scale, expected, atol=1e-12)


def test_atoms_and_masks_may_be_sparse_too():
    X, each = sp.csr_array(NARROW), np.arange(30)
    assert (fa.lasso(X, X, 0.1, exclude=each) != fa.lasso(NARROW, NARROW, 0.1, exclude=each)).nnz == 0
    assert (
        fa.omp(X, NARROW_ATOMS, 2, known=X != 0) != fa.omp(NARROW, NARROW_ATOMS, 2, known=NARROW != 0)
    ).nnz == 0
    with pytest.raises(ValueError, match="only True and False"):
        fa.omp(X, NARROW_ATOMS, 2, known=X)


@pytest.mark.parametrize("method", ["online", "ksvd"])
@pytest.mark.parametrize("coder", [fa.OMPCoder(3), fa.LassoCoder(0.1, l2=0.1), fa.NNLSCoder()], ids=repr)
def test_the_learner_takes_the_steps_that_it_takes_on_dense_rows(method, coder):
    X = WIDE[np.arange(120) % 7 > 0]
    weights = np.arange(len(X)) % 4
    options = {"method": method, "n_epochs": 3, "batch_size": 60, "replace_atoms": False, "random_state": 0}
    found, expected = (
        fa.DictionaryLearner(12, coder, **options).fit(rows, sample_weight=weights)
        for rows in (sp.coo_array(X), X)
    )
    assert_allclose(found.components_, expected.components_, atol=1e-9)
    assert_allclose(found.objective_history_, expected.objective_history_)
    assert found.objective(sp.csr_array(X)) == pytest.approx(expected.objective(X))
    assert found.value_range_ == expected.value_range_


@pytest.mark.parametrize("method", ["online", "ksvd"])
def test_parts_of_sparse_rows_are_found_at_any_thread_count(method):
    rng = np.random.default_rng(0)
    X = sp.csr_array(scattered((3000, 24), 0.1, rng) @ ATOMS, dtype=np.float32)
    one, three = (
        fa.DictionaryLearner(
            30, fa.OMPCoder(4, positive=True), method=method, n_epochs=12, random_state=0, n_threads=n
        ).fit(X)
        for n in (1, 3)
    )
    assert_array_equal(one.components_, three.components_)
    cosines = ATOMS @ one.components_.T / np.linalg.norm(ATOMS, axis=1, keepdims=True)
    assert np.mean(cosines.max(axis=1) > 0.99) > 0.85


@pytest.mark.parametrize(
    "model", [fa.BidirectionalClassifier([(4, 4)]), fa.WinnerTakeAllMap((3, 3))], ids=repr
)
def test_networks_learn_what_they_learn_from_dense_rows(model):
    X, y = np.vstack([NARROW, np.zeros(12)]), np.arange(31) % 2
    model.set_params(random_state=0)
    expected = model.fit(X, y).partial_fit(X, y).predict(X)
    rows = sp.csc_matrix(X)
    assert_array_equal(model.fit(rows, y).partial_fit(rows, y).predict(rows), expected)
    if hasattr(model, "hits"):
        assert_array_equal(model.hits(rows), model.hits(X))


def spoiled(form, part, place, value):
    X = sp.csr_array(NARROW).asformat(form, copy=True)
    if place is None:
        setattr(X, part, value(getattr(X, part)))
    else:
        getattr(X, part)[place] = value
    return X


@pytest.mark.parametrize(
    "fault",
    [
        *((form, "indices", 3, value) for form in ("csr", "csc", "bsr") for value in (-1, 10**9)),
        *((form, "indptr", place, 10**9) for form in ("csr", "csc", "bsr") for place in (0, 2, -1)),
        *(
            (form, part, None, lambda values: values[:-2])
            for form in ("csr", "csc")
            for part in ("data", "indptr")
        ),
        ("coo", "row", 0, 10**9),
        ("coo", "col", 0, -1),
        ("coo", "data", None, lambda values: values[:-2]),
        ("lil", "data", 0, [1.0] * 500),
        ("dia", "offsets", None, lambda values: values[:-2]),
    ],
)
def test_malformed_matrices_are_refused(fault):
    for call in (
        lambda X: fa.omp(X, NARROW_ATOMS),
        fa.DictionaryLearner(3).fit,
        fa.WinnerTakeAllMap((2, 2)).fit,
    ):
        with pytest.raises(ValueError, match="malformed"):
            call(spoiled(*fault))


def test_a_bad_value_is_named():
    X = sp.csr_array(WIDE)
    X.data[X.indptr[100]] = np.nan
    for call in (lambda X: fa.nnls(X, ATOMS), fa.DictionaryLearner(3).fit, fa.WinnerTakeAllMap((2, 2)).fit):
        with pytest.raises(ValueError, match=r"NaN or infinity in row 100$"):
            call(X)


def test_what_needs_dense_data_says_so():
    with pytest.raises(TypeError, match="X is sparse"):
        fa.Whitener().fit(sp.csr_array(NARROW))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_follows_the_nonzeros():
    """Dense, this matrix would take 8 GB."""
    script = """
import numpy as np, scipy.sparse as sp, fewatoms as fa
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
rng, n, d = np.random.default_rng(0), 20_000, 50_000
X = sp.csr_array((rng.random(5 * n), rng.integers(d, size=5 * n), np.arange(n + 1) * 5), (n, d))
before = peak()
for method in ("online", "ksvd"):
    fa.DictionaryLearner(8, method=method, n_epochs=1, n_threads=1).fit(X).transform(X)
print(peak() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 300_000
