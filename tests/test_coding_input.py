"""What both coders do with their input: types, layouts, batches, threads, and bad arguments."""

import functools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fewatoms as fa

rng = np.random.default_rng(0)
X, D = rng.integers(0, 100, (130, 21)).astype(float), rng.normal(size=(70, 21))


@pytest.fixture(params=["omp", "lasso"])
def code(request):
    return {"omp": functools.partial(fa.omp, n_nonzero=5), "lasso": functools.partial(fa.lasso, alpha=40)}[
        request.param
    ]


def test_result_is_a_canonical_csr_array(code):
    codes = code(X, D)
    assert isinstance(codes, scipy.sparse.csr_array)
    assert codes.shape == (130, 70)
    assert codes.indices.dtype == codes.indptr.dtype == np.int32
    assert codes.has_canonical_format
    assert codes.data.all()
    assert code(X[:0], D).shape == (0, 70)


@pytest.mark.parametrize(
    "dtype", ["f2", "f4", "f8", "g", ">f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "O"]
)
def test_every_real_type_gives_what_its_values_give(code, dtype):
    signals, atoms = X.astype(dtype), 30 * D.astype(np.float32)
    expected_type = np.float32 if dtype in ("f2", "f4", ">f4", "i1", "i2", "u1", "u2", "?") else np.float64
    codes = code(signals, atoms)
    assert codes.dtype == expected_type
    assert_array_equal(codes.toarray(), code(signals.astype(expected_type), atoms).toarray())


def test_every_finite_float16_is_read_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)][:, None]
    assert_array_equal(fa.omp(values, np.ones((1, 1), np.float32)).toarray(), values)


def test_layouts_give_the_same_bits(code, tmp_path):
    np.save(tmp_path / "X.npy", X)
    unaligned = np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)
    expected = code(X, D).toarray()
    for signals in (
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        unaligned,
        pd.DataFrame(X),
        X.tolist(),
    ):
        assert_array_equal(code(signals, np.asfortranarray(D)).toarray(), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_signals_are_not_copied(dtype):
    signals = np.ones((20_000, 200), dtype)
    fa.omp(signals[:1], signals[:2], 1)
    tracemalloc.start()
    fa.omp(signals, signals[:2], 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < signals.nbytes / 10


def test_threads_change_no_bit(code):
    signals = np.tile(X, (230, 1)) + rng.normal(size=(130 * 230, 21))  # More than one wave.
    one, *others = (code(signals, D, n_threads=n) for n in (1, 2, 3))
    for other in others:
        for part in ("data", "indices", "indptr"):
            assert_array_equal(getattr(one, part), getattr(other, part))


def test_batching_changes_only_rounding(code):
    assert_allclose(np.vstack([code(x[None], D).toarray() for x in X]), code(X, D).toarray(), atol=1e-9)


def test_a_dictionary_too_large_for_a_gram_matrix():
    atoms = rng.normal(size=(65_536, 32)).astype(np.float32)
    chosen = [5, 40_000, 65_535]
    assert list(fa.omp(2 * atoms[chosen], atoms, 3).indices) == chosen
    assert list(fa.SparseEncoder(atoms, fa.OMPCoder(3)).transform(2 * atoms[chosen]).indices) == chosen


def changed(array, value):
    array = array.copy()
    array[-1, 3] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": changed(X, np.nan)}, "X contains NaN or infinity in row 129"),
        ({"X": changed(X, np.inf).astype(np.float16)}, "X contains NaN or infinity"),
        ({"D": changed(D, -np.inf)}, "D contains NaN or infinity in row 69"),
        (
            {"X": changed(X, np.nan), "known": np.ones(21, bool)},
            "X contains NaN .* known position in row 129",
        ),
        ({"X": X[:, :5]}, "X has 5 features, but the atoms of D have 21"),
        ({"X": X[0]}, "X must be a 2-D array"),
        ({"D": D[None]}, "D must be a 2-D array"),
        ({"D": D[:0]}, "D is empty"),
        ({"X": X[:, :0], "D": D[:, :0]}, "D must have at least one feature"),
        ({"X": X + 1j}, "X must be real"),
        ({"X": X.astype(str)}, "X must hold numbers"),
        ({"X": [[1, 2], [3]]}, "X is not an array of numbers"),
        ({"X": np.ma.masked_less(X, 5)}, "X has masked entries"),
        ({"known": np.ones((2, 21), bool)}, "known has shape"),
        ({"known": np.full(21, 0.5)}, "known must hold only"),
        ({"positive": "yes"}, "positive must be"),
        ({"n_threads": 0}, "n_threads must be"),
        ({"X": np.broadcast_to(X[0], (2**50, 21))}, "codes of X would need"),
    ],
)
def test_bad_input_is_named(code, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        code(**{"X": X, "D": D, **arguments})


@pytest.mark.parametrize(
    ("function", "name", "values"),
    [
        (fa.omp, "n_nonzero", [0, -1, 2.5, True, 2**70]),
        (fa.omp, "max_squared_error", [-1, np.nan, np.inf, "1"]),
        (fa.omp, "select", ["best", None]),
        (fa.lasso, "alpha", [-1, np.nan, np.inf]),
        (fa.lasso, "l2", [-1, np.nan]),
        (fa.lasso_path, "alpha_min", [-1, np.nan]),
    ],
)
def test_bad_options_are_named(function, name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            function(X[:1], D, **{name: value})


def test_a_code_beyond_float32_is_refused():
    with pytest.raises(ValueError, match="overflows float32"):
        fa.omp(np.float32([[1e30]]), np.float32([[1e-30]]))
