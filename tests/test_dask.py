import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from fitted_models import LABELS, NAMES, ROWS, dense, fitted, unfitted
from sklearn.base import clone
from sklearn.datasets import load_sample_image
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fewatoms as fa


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as local, Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def without_a_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def workers(cluster):
    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster


@pytest.fixture(scope="module")
def signals():
    """Patches of a photograph: training rows, sorted so that no block is typical, and held-out ones."""
    X = fa.patches.sample(load_sample_image("china.jpg")[None, ..., 1], 4, 14_000, random_state=0) / 64
    X = np.random.default_rng(0).permutation(X - X.mean(axis=1, keepdims=True))
    return X[:12_000][np.argsort(X[:12_000].std(axis=1))], X[12_000:]


def learner(**changes):
    return fa.DictionaryLearner(24, fa.LassoCoder(0.15), random_state=0, n_threads=1).set_params(**changes)


def never_computed(shape):
    def fail():
        raise AssertionError("a block was computed")

    return da.from_delayed(dask.delayed(fail)(), shape, np.float32)


@pytest.mark.parametrize("name", NAMES)
def test_results_are_lazy_and_match_local_ones(workers, name):
    model = fitted(name)
    for method in ("transform", "predict", "predict_proba", "decision_function"):
        if not hasattr(model, method):
            continue
        expected = dense(getattr(model, method)(ROWS))
        unread = getattr(model, method)(never_computed(ROWS.shape))
        assert isinstance(unread, da.Array)
        assert (unread.shape, unread.dtype) == (expected.shape, expected.dtype)

        found = dense(getattr(model, method)(da.from_array(ROWS, chunks=((40, 0, 55, 1), 20))).compute())
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
        else:
            np.testing.assert_array_equal(found, expected)


def test_images_and_unknown_lengths():
    model = fitted("deep_classifier")
    images = da.from_array(ROWS.reshape(-1, 6, 6), chunks=(30, 3, 6))
    keep = ROWS[:, 0] > 100
    found = model.predict(images[da.from_array(keep, chunks=30)]).compute()
    np.testing.assert_array_equal(found, model.predict(ROWS[keep]))


def test_known_is_cut_like_x():
    model = fitted("online")
    known = np.random.default_rng(0).random(ROWS.shape) < 0.7
    X = np.where(known, ROWS, np.nan).astype(np.float32)
    found = model.transform(da.from_array(X, chunks=(25, 36)), known).compute()
    np.testing.assert_allclose(found.toarray(), model.transform(X, known).toarray(), atol=0.05)


@pytest.mark.parametrize("form", [np.asarray, list, np.atleast_2d, lambda row: da.from_array(row, chunks=7)])
def test_one_row_of_known_serves_every_block(form):
    model, known = fitted("online", float), np.arange(36) % 5 > 0
    found = model.transform(da.from_array(np.where(known, ROWS, np.nan), chunks=(25, 20)), form(known))
    np.testing.assert_allclose(found.compute().toarray(), model.transform(ROWS, known).toarray(), atol=1e-9)


def test_known_with_chunks_of_unknown_size():
    model, keep = fitted("online", float), ROWS[:, 0] > 100
    known = np.random.default_rng(0).random(ROWS.shape) < 0.7
    X = np.where(known, ROWS, np.nan)

    def kept(values, rows):
        return da.from_array(values, chunks=(rows, 20))[da.from_array(keep, chunks=rows)]

    expected = model.transform(X[keep], known[keep]).toarray()
    for signals, mask in [
        (kept(X, 30), ~da.isnan(kept(X, 30))),
        (kept(X, 30), kept(known, 50)),
        (kept(X, 30), known[keep]),
        (da.from_array(X[keep], chunks=10), kept(known, 30)),
    ]:
        np.testing.assert_allclose(model.transform(signals, mask).compute().toarray(), expected, atol=1e-9)
    with pytest.raises(ValueError, match="different chunks"):
        model.transform(kept(X, 50), kept(known, 95)).compute()
    with pytest.raises(ValueError, match="known has shape"):
        model.transform(kept(X, 30), known)

    unread = never_computed((np.nan, 36))
    assert isinstance(model.transform(unread, ~da.isnan(unread)), da.Array)


@pytest.mark.parametrize("coding", ["online", "encoder", "map"])
def test_lazy_sparse_codes_feed_the_next_step_of_a_pipeline(workers, coding):
    coder = learner(n_atoms=8, max_batches=2) if coding == "online" else unfitted(coding)
    if coding == "encoder":
        coder.set_params(coder=fa.OMPCoder(3))
    X = da.from_array(ROWS, chunks=(48, 36))
    pipeline = make_pipeline(fa.Whitener(regularization=1), coder, LogisticRegression()).fit(X, LABELS)
    assert pipeline.score(X, LABELS) > 0.9
    np.testing.assert_array_equal(pipeline.predict(X), pipeline.predict(ROWS))


def test_a_lazy_result_is_that_of_the_model_at_the_call():
    model = fitted("whitener")
    expected, lazy = model.transform(ROWS), model.transform(da.from_array(ROWS))
    model.partial_fit(ROWS[::-1] // 2)
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_lazy_sparse_codes_can_be_decoded():
    model = fitted("online")
    lazy = model.transform(da.from_array(ROWS, chunks=(25, 36)))
    np.testing.assert_array_equal(model.inverse_transform(lazy), model.inverse_transform(lazy.compute()))


def test_mistakes_are_reported_at_the_call():
    with pytest.raises(NotFittedError):
        unfitted("whitener").transform(never_computed((5, 36)))
    with pytest.raises(ValueError, match="X has 4 features"):
        fitted("whitener").transform(never_computed((5, 4)))
    with pytest.raises(ValueError, match="set_output"):
        fitted("whitener").set_output(transform="pandas").transform(never_computed((5, 36)))
    with pytest.raises(ValueError, match="at least one row"):
        learner().fit(da.zeros((0, 4)))
    with pytest.raises(ValueError, match="online"):
        learner(method="ksvd").fit(never_computed((5, 4)))


def test_whitening_matches_a_local_fit(workers, signals):
    X = signals[0][:, 1:].astype(np.float64) + 100
    model = fa.Whitener().fit(da.from_array(X, chunks=((0, 1, *[571] * 21, 8), 9)))
    assert model.n_samples_seen_ == len(X)
    np.testing.assert_allclose(model.matrix_, fa.Whitener().fit(X).matrix_, atol=1e-9)


@pytest.mark.parametrize("name", ["online", "whitener"])
def test_a_refused_block_leaves_the_model_as_it_was(name):
    model = fitted(name)
    before = model.components_
    X = np.ones((9000, 5))
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(da.from_array(X, chunks=(1000, 5)))
    np.testing.assert_array_equal(model.components_, before)


def test_the_dictionary_is_as_good_as_a_local_one(signals):
    X, held_out = signals
    model = learner(n_epochs=8, batch_size=750).fit(da.from_array(X, chunks=(500, 16)))
    assert model.objective(held_out) < 1.01 * clone(model).fit(X).objective(held_out)


@pytest.mark.parametrize("window_bytes", [2**31, 2**18])
def test_every_row_counts_once_an_epoch(signals, monkeypatch, window_bytes):
    monkeypatch.setattr("fewatoms._dask.fitting._WINDOW_BYTES", window_bytes)
    X = da.from_array(signals[0], chunks=((7, 5000, 0, 1, *[368] * 19), 16))
    model = learner(n_epochs=2, tol=0, batch_size=3000).fit(X[X[:, 0] < 99])
    assert model.n_samples_seen_ == 2 * len(X)
    assert not model.converged_


def test_the_limits_end_a_fit(signals):
    X = da.from_array(signals[0][::10], chunks=(600, 16))
    assert learner(max_batches=3).fit(X).n_batches_ == 3
    model = learner(tol=0.5).fit(X)
    assert model.converged_
    assert model.n_samples_seen_ < 12 * len(X)


def test_rounds_grow_unless_their_size_is_given(signals):
    X = da.from_array(signals[0], chunks=(1500, 16))
    assert learner(n_epochs=2, tol=0, batch_size=750).fit(X).n_batches_ == 32
    assert 16 < learner(n_epochs=2, tol=0).fit(X).n_batches_ < 26


def test_an_array_that_fits_is_computed_once(signals):
    computed = []

    def note(block):
        computed.append(len(block))
        return block

    X = da.from_array(signals[0], chunks=(3000, 16))
    learner(n_epochs=2, batch_size=6000).fit(X.map_blocks(note, meta=X._meta))
    assert computed == [3000] * 4


def test_killing_a_worker_midway_changes_nothing(workers, signals, monkeypatch):
    X = da.from_array(signals[0], chunks=(1500, 16))
    model = learner(max_batches=10)
    with dask.config.set(scheduler="synchronous"):
        expected = clone(model).fit(X).components_

    pids = workers.run(os.getpid)
    update = fa.DictionaryLearner._update
    killed = []

    def update_then_kill(self, *arguments):
        update(self, *arguments)
        if self.n_batches_ == 4:
            held = workers.has_what()
            killed.append(max(pids, key=lambda address: len(held[address])))
            assert held[killed[0]], "the fit is not using the cluster"
            os.kill(pids[killed[0]], getattr(signal, "SIGKILL", signal.SIGTERM))

    monkeypatch.setattr(fa.DictionaryLearner, "_update", update_then_kill)
    np.testing.assert_array_equal(model.fit(X).components_, expected)
    assert killed[0] not in workers.nthreads()
