import _thread
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

import fewatoms as fa


def correlated(n_samples=600, n_features=13, seed=0):
    rng = np.random.default_rng(seed)
    mixing = (
        np.linalg.qr(rng.normal(size=(n_features, n_features)))[0] * np.linspace(1, 4, n_features)[:, None]
    )
    return rng.normal(size=(n_samples, n_features)) @ mixing + 5


@pytest.mark.parametrize("method", ["zca", "pca"])
def test_follows_scikit_learn(method):
    check_estimator(fa.Whitener(method), on_skip=None)


@pytest.mark.parametrize("method", ["zca", "pca"])
@pytest.mark.parametrize("options", [{}, {"n_components": 5, "power": 0.25, "regularization": 0.1}])
@pytest.mark.parametrize("shape", [(9000, 13), (1500, 301)])
def test_matches_the_reference(method, options, shape):
    X = correlated(*shape)
    mean, matrix = fa.reference.whitening(X, method, **options)
    whitener = fa.Whitener(method, **options).fit(X)
    assert_allclose(whitener.matrix_, matrix, atol=1e-9)
    assert_allclose(whitener.transform(X), (X - mean) @ matrix, atol=1e-8)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.integers(1, 40), st.integers(2, 60), st.sampled_from(["normal", "ties", "graded"]), st.integers(0, 999)
)
def test_components_are_eigenvectors(n_features, n_samples, kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_features))
    if kind == "ties":
        X = np.vstack([np.eye(n_features), -np.eye(n_features)]) * rng.integers(0, 3, n_features)
    if kind == "graded":
        X *= 10.0 ** rng.integers(-100, 20, n_features)
    whitener = fa.Whitener("pca").fit(X)
    axes, covariance = whitener.components_, np.atleast_2d(np.cov(X.T))
    assert_allclose(axes @ axes.T, np.eye(n_features), atol=1e-13)
    assert_allclose((axes.T * whitener.explained_variance_) @ axes, covariance, atol=1e-13 * covariance.max())
    assert (np.diff(whitener.explained_variance_) <= 0).all()


@pytest.mark.parametrize("method", ["zca", "pca"])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_whitens_and_inverts_in_float32_at_any_scale(method, scale):
    X = ((correlated() + 1000) * scale).astype(np.float32)
    whitener = fa.Whitener(method).fit(X)
    white = whitener.transform(X)
    assert white.dtype == np.float32
    assert_allclose(np.cov(white.T), np.eye(13), atol=1e-4)
    assert_allclose(whitener.inverse_transform(white), X, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("regularization", [0, 1e-6])
@pytest.mark.parametrize("rank", [0, 3])
def test_rank_deficient_data_stays_finite(rank, regularization, dtype):
    X = (correlated()[:, :rank] @ correlated(rank, 20, seed=1) + 0.1).astype(dtype)
    whitener = fa.Whitener(regularization=regularization).fit(X)
    white = whitener.transform(X)
    assert np.trace(np.cov(white.T)) == pytest.approx(rank, abs=0.01)
    assert_allclose(whitener.inverse_transform(white), X, atol=1e-4 * np.abs(X).max())


def in_unlike_units(dtype, decades=8):
    units = np.random.default_rng(1).permutation(np.logspace(-decades, decades, 13))
    return ((correlated() + 100) * units).astype(dtype)


@pytest.mark.parametrize("method", ["zca", "pca"])
@pytest.mark.parametrize(("dtype", "decades"), [("f", 2), ("f", 8), ("f", 20), ("d", 3), ("d", 8), ("d", 60)])
def test_whitens_features_of_any_units(method, dtype, decades):
    X = in_unlike_units(dtype, decades)
    tolerance = 1e-4 if dtype == "f" else 1e-7
    stream = fa.Whitener(method)
    for block in np.array_split(X, 7):
        stream.partial_fit(block)
    for whitener in (fa.Whitener(method).fit(X), stream):
        white = whitener.transform(X)
        assert_allclose(np.cov(white.T), np.eye(13), atol=tolerance)
        assert_allclose(whitener.inverse_transform(white), X, rtol=tolerance / 100)
        assert_array_equal(pickle.loads(pickle.dumps(whitener)).transform(X), white)


@pytest.mark.parametrize("power", [0.25, 0.5, 1])
def test_options_keep_their_meaning_in_unlike_units(power):
    X = in_unlike_units("d")
    whitener = fa.Whitener("pca", n_components=10, power=power).fit(X)
    variances = whitener.explained_variance_
    assert_allclose(whitener.transform(X).var(axis=0, ddof=1), variances ** (1 - 2 * power), rtol=1e-7)
    assert_allclose(variances, (X @ whitener.components_.T).var(axis=0, ddof=1), rtol=1e-6)
    matrix = fa.Whitener(power=power).fit(X).matrix_
    assert_allclose(matrix, matrix.T, atol=1e-6 * matrix.max())


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_rounding_is_not_whitened_in_unlike_units(dtype):
    X = in_unlike_units("d")
    ratios = X / X.std(axis=0)
    jitter = 7 + np.spacing(np.array(7, dtype)) * (ratios[:, 0] * 1000 % 2 > 1)
    far = ratios[:, 3] + 0.001 / np.finfo(dtype).eps
    X = np.c_[X, 1e-5 * (ratios[:, 1] + ratios[:, 2]), np.full(len(X), 0.1), jitter, far].astype(dtype)
    white = fa.Whitener().fit_transform(X)
    assert_allclose(np.linalg.eigvalsh(np.cov(white.T)), np.arange(17) >= 4, atol=1e-3)


@pytest.mark.parametrize("train", ["fit", "partial_fit"])
def test_float32_keeps_a_direction_that_its_products_cannot_resolve(train):
    X = correlated()
    X[:, 0] = X[:, 1] + 3e-4 * X[:, 0]
    X = X.astype(np.float32)
    assert_allclose(np.cov(getattr(fa.Whitener(), train)(X).transform(X).T), np.eye(13), atol=1e-3)


def test_blank_rows_count_like_any_other():
    X = np.pad(in_unlike_units("d"), ((0, 20000), (0, 0)))
    assert_allclose(np.cov(fa.Whitener().fit_transform(X).T), np.eye(13), atol=1e-7)


def test_a_stream_equals_one_fit_and_resumes_exactly(tmp_path):
    X = correlated()
    stream = fa.Whitener().partial_fit(X[:1]).partial_fit(X[1:200])
    stream.transform(X)
    fa.save(stream, tmp_path / "model")
    reloaded = fa.load(tmp_path / "model")
    assert_array_equal(reloaded.transform(X), stream.transform(X))
    for row in X[200:]:
        stream.partial_fit(row[None])
        reloaded.partial_fit(row[None])
    assert stream.n_samples_seen_ == len(X)
    assert_array_equal(reloaded.matrix_, stream.matrix_)
    assert_allclose(stream.matrix_, fa.Whitener().fit(X).matrix_, atol=1e-12)


def test_statistics_of_blocks_add_up():
    X = correlated()
    whitener = fa.Whitener()
    whitener._start(X[:1])
    first, second = (pickle.loads(pickle.dumps(whitener._statistics(block))) for block in (X[:50], X[50:]))
    whitener._update(first + second)
    assert_allclose(whitener.matrix_, fa.Whitener().fit(X).matrix_, atol=1e-12)


@pytest.mark.parametrize("bad", [np.nan, 1e200])
def test_a_refused_batch_changes_nothing(bad):
    X = correlated(3000)
    whitener = fa.Whitener().fit(X)
    before = pickle.dumps(whitener)
    X[-1, -1] = bad
    for train in (whitener.partial_fit, whitener.fit):
        with pytest.raises(ValueError, match=r"^X "):
            train(X)
    assert pickle.dumps(whitener) == before


@pytest.mark.parametrize("shape", [(20000, 20), (1200, 520)])
def test_bits_depend_on_neither_threads_nor_layout(shape):
    X = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = fa.Whitener(n_threads=1).fit_transform(X.astype(np.float32))
    assert_array_equal(fa.Whitener(n_threads=3).fit_transform(np.asfortranarray(X)), expected)


def test_an_interrupt_changes_nothing():
    X = correlated()
    whitener = fa.Whitener().fit(X)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        whitener.partial_fit(np.broadcast_to(X[0], (10**12, 13)))
    assert whitener.n_samples_seen_ == len(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("method", ["fit", "partial_fit", "transform", "inverse_transform"])
@pytest.mark.parametrize("row", [0, 1, 300, 2999])
def test_the_first_bad_row_is_named(row, method, bad, dtype):
    X = correlated(3000).astype(dtype)
    X[:, -1] = 1  # The matrix ignores this feature, but its values are checked all the same.
    whitener = fa.Whitener(regularization=0).fit(X)
    X[[row, -1], -1] = bad
    with pytest.raises(ValueError, match=f"X contains NaN or infinity in row {row}$"):
        getattr(whitener, method)(X)


def test_rows_read_in_place_give_the_bits_of_a_copy():
    X = correlated(700, 21).astype(np.float32)
    unaligned = np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for view in (X[::-1], X[::2, 1:20], X[:, ::2], unaligned):
        assert_array_equal(fa.Whitener().fit_transform(view), fa.Whitener().fit_transform(view.copy()))


def test_plain_arrays_get_the_checks_and_output_settings_too():
    X = correlated(n_features=3)
    with sklearn.config_context(transform_output="pandas"):
        assert isinstance(fa.Whitener().fit(X).transform(X), pd.DataFrame)
    assert isinstance(fa.Whitener().set_output(transform="pandas").fit(X).transform(X), pd.DataFrame)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        fa.Whitener().fit(pd.DataFrame(X, columns=["a", "b", "c"])).transform(X)
    with pytest.raises(ValueError, match="n_threads"):
        fa.Whitener().fit(X).set_params(n_threads=0).transform(X)


def test_names_its_outputs():
    frame = pd.DataFrame(correlated(n_features=3), columns=["a", "b", "c"])
    assert list(fa.Whitener().set_output(transform="pandas").fit_transform(frame)) == ["a", "b", "c"]
    assert list(fa.Whitener("pca", n_components=1).fit(frame).get_feature_names_out()) == ["whitener0"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("method", "ica"), ("n_components", 0), ("n_components", 14), ("regularization", -1), ("power", np.nan)],
)
def test_bad_options_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        fa.Whitener(**{name: value}).partial_fit(correlated())


def test_names_follow_the_fitted_method():
    whitener = fa.Whitener("pca", n_components=2).fit(correlated()).set_params(method="zca")
    assert len(whitener.get_feature_names_out()) == 2


def test_underflow_and_overflow_are_refused():
    X = correlated().astype(np.float64)
    with pytest.raises(ValueError, match="too little to square"):
        fa.Whitener().fit(X * 1e-180)
    with pytest.raises(ValueError, match="overflows float64"):
        fa.Whitener().fit(X * 1e-100).transform(X * 1e300)


def test_a_covariance_that_cannot_fit_is_refused():
    with pytest.raises((ValueError, MemoryError), match="covariance"):
        fa.Whitener().fit(np.broadcast_to(np.float32(1), (2, 10**7)))


@pytest.mark.parametrize("n_centred", [40, 3000])
def test_first_rows_that_lack_a_direction_do_not_decide_the_rank(n_centred):
    X = np.random.default_rng(0).normal(size=(3000, 8))
    X[:n_centred] -= X[:n_centred].mean(axis=1, keepdims=True)
    variances = fa.Whitener("pca").fit_transform(X.astype(np.float32)).var(axis=0, ddof=1)
    np.testing.assert_allclose(variances, [1] * 7 + [n_centred < 3000], atol=1e-3)
