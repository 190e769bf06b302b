import _thread
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import fewatoms as fa

both_methods = pytest.mark.parametrize("method", ["online", "ksvd"])


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def planted(n_samples=2000, n_atoms=24, n_features=37, n_nonzero=3, seed=0):
    """Signals at 20 dB, and the atoms that they are made of."""
    rng = np.random.default_rng(seed)
    atoms = unit(rng.normal(size=(n_atoms, n_features)))
    chosen = rng.random((n_samples, n_atoms)).argsort(axis=1) < n_nonzero
    signals = (chosen * rng.normal(size=chosen.shape)) @ atoms
    return signals + rng.normal(0, signals.std() / 10, signals.shape), atoms


def recovered(learner, atoms):
    return np.mean(np.abs(atoms @ learner.components_.T).max(axis=1) > 0.99)


def small(method="online", **options):
    return fa.DictionaryLearner(
        **{"n_atoms": 24, "coder": fa.OMPCoder(3), "method": method, "random_state": 0, **options}
    )


@both_methods
@pytest.mark.parametrize("options", [{}, {"coder": fa.LassoCoder(0.1), "sparse_output": False}])
def test_follows_scikit_learn(method, options):
    check_estimator(fa.DictionaryLearner(method=method, **options), on_skip=None)


@both_methods
def test_recovers_planted_atoms_and_then_stops(method):
    X, atoms = planted(20_000, 128, 64, 5)
    learner = fa.DictionaryLearner(128, fa.OMPCoder(5), method=method, random_state=0).fit(
        X.astype(np.float32)
    )
    assert recovered(learner, atoms) >= 0.97
    assert learner.converged_
    assert learner.n_samples_seen_ < 100 * len(X)


def test_an_atom_that_noise_has_split_in_two_is_joined():
    X, atoms = planted(6000)
    apart = 0.1 * unit(np.random.default_rng(1).normal(size=(1, 37)))
    start = np.vstack([atoms[1:], atoms[0] + apart, atoms[0] - apart])
    assert small("ksvd", n_atoms=25, init=start, n_epochs=1).fit(X).n_replaced_ == 1


def test_online_matches_the_reference():
    X, _ = planted(900, 60, 37)
    start = unit(planted(110, 60, 37, seed=1)[0])
    expected = fa.reference.online_dictionary(
        np.split(X, 3), start, lambda X, D: fa.lasso(X, D, alpha=0.2).toarray()
    )
    learner = fa.DictionaryLearner(coder=fa.LassoCoder(0.2), init=start, batch_size=300).partial_fit(X)
    assert_allclose(learner.components_, expected, atol=1e-8)


def test_ksvd_matches_the_reference():
    X, _ = planted()
    start = unit(planted(24, seed=1)[0])
    expected = fa.reference.ksvd_dictionary(X, start, lambda X, D: fa.omp(X, D, n_nonzero=3).toarray(), 3)
    learner = small("ksvd", init=start, n_epochs=3, replace_atoms=False).fit(X)
    assert_allclose(learner.components_, expected, atol=1e-10)


@pytest.mark.parametrize("positive", [False, True])
def test_ksvd_never_raises_the_lasso_objective(positive):
    coder = fa.LassoCoder(0.2, l2=0.3, positive=positive)
    learner = small("ksvd", coder=coder, n_epochs=12, tol=0, replace_atoms=False).fit(planted()[0])
    assert len(learner.objective_history_) == 12
    assert (np.diff(learner.objective_history_) < 0).all()


@both_methods
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(1, 40),
    st.integers(1, 12),
    st.integers(1, 20),
    st.booleans(),
    st.booleans(),
    st.integers(0, 99),
)
def test_atoms_stay_unit_on_degenerate_data(method, n_samples, n_features, n_atoms, positive, lasso, seed):
    X = np.random.default_rng(seed).integers(-1, 2, (n_samples, n_features)).astype(np.float32)
    X[0, 0] = 1
    coder = fa.LassoCoder(0.01) if lasso else fa.OMPCoder(2)
    learner = small(method, n_atoms=n_atoms, coder=coder, positive_atoms=positive, n_epochs=5, batch_size=7)
    atoms = learner.fit(X).partial_fit(X[:1]).partial_fit(0 * X).components_
    assert_allclose(np.linalg.norm(atoms, axis=1), 1, rtol=1e-5)
    assert not positive or atoms.min() >= 0


@both_methods
def test_positive_atoms_and_codes_find_parts(method):
    rng = np.random.default_rng(0)
    parts = unit(np.kron(np.eye(8), np.ones(3)))
    X = (rng.random((2000, 8)) * (rng.random((2000, 8)) < 0.25)) @ parts
    learner = small(method, n_atoms=8, coder=fa.LassoCoder(0.05, positive=True), positive_atoms=True).fit(X)
    assert learner.components_.min() >= 0
    assert recovered(learner, parts) == 1


@both_methods
@pytest.mark.parametrize("fault", ["dead", "duplicate"])
def test_wasted_atoms_are_replaced(method, fault):
    X, atoms = (np.pad(part, ((0, 0), (0, 1))) for part in planted())
    spare = np.eye(38)[-1] if fault == "dead" else atoms[1] + 0.01 * atoms[2]
    for replace_atoms in (False, True):
        options = {"init": np.vstack([atoms, spare]), "replace_atoms": replace_atoms, "batch_size": len(X)}
        learner = small(method, n_atoms=25, n_epochs=1, **options).fit(X)
        D = learner.components_
        wasteful = (
            np.triu(abs(D @ D.T), 1).max() > 0.99 or not learner.transform(X).toarray().any(axis=0).all()
        )
        assert (learner.n_replaced_, wasteful) == (replace_atoms, not replace_atoms)
        assert recovered(learner, atoms) == 1


def test_clusters_may_lie_close_together():
    rng = np.random.default_rng(0)
    centres = 1 + 0.05 * rng.normal(size=(6, 10))
    X = np.repeat(centres, 300, axis=0) + 0.001 * rng.normal(size=(1800, 10))
    start = np.vstack([centres[:5], np.eye(10)[0]])
    atoms = small(n_atoms=6, coder=fa.OMPCoder(1), init=start).fit(X).components_
    assert (unit(centres) @ atoms.T).max(axis=1).min() > 0.99999


@both_methods
def test_learns_one_row_at_a_time(method):
    X, atoms = planted(6000)
    learner = small(method, batch_size=500)
    for row in X:
        learner.partial_fit(row[None])
    assert recovered(learner, atoms) > 0.7


@both_methods
def test_partial_fit_resumes_exactly(method, tmp_path):
    X = planted(3000)[0].astype(np.float32)
    learner = small(method, batch_size=100).partial_fit(X[:10]).partial_fit(X[10:710])
    fa.save(learner, tmp_path / "model")
    copies = [fa.load(tmp_path / "model"), pickle.loads(pickle.dumps(learner))]
    learner.partial_fit(X[710:])
    for copy in copies:
        copy.partial_fit(X[710:1510]).partial_fit(X[1510:])
        assert_array_equal(copy.components_, learner.components_)
        assert_array_equal(copy.objective_history_, learner.objective_history_)
        assert_array_equal(copy.usage_, learner.usage_)


def test_statistics_of_blocks_give_the_same_update():
    X, _ = planted(1200)
    learner = small(batch_size=len(X))
    learner._start(X)
    first, second = (pickle.loads(pickle.dumps(learner._statistics(block))) for block in (X[:500], X[500:]))
    learner._update(first + second)
    assert_allclose(learner.components_, small(batch_size=len(X)).partial_fit(X).components_, atol=1e-10)
    with pytest.raises(ValueError, match="another shape"):
        small(n_atoms=5).partial_fit(X)._update(first)


@both_methods
@pytest.mark.parametrize("dtype", [np.float16, np.uint8])
def test_bits_depend_on_neither_threads_nor_storage(method, dtype, tmp_path):
    X = (planted(3000, 100, 70)[0] * 60 + 128).clip(0, 255).astype(dtype)
    np.save(tmp_path / "rows.npy", np.asfortranarray(X))
    options = {"n_atoms": 100, "n_epochs": 3}
    expected = small(method, n_threads=1, **options).fit(X.astype(np.float32))
    mapped = small(method, n_threads=3, **options).fit(np.load(tmp_path / "rows.npy", mmap_mode="r"))
    assert_array_equal(mapped.components_, expected.components_)


@both_methods
@pytest.mark.parametrize("scale", [2.0**-50, 2.0**50])
def test_scale_does_not_matter(method, scale):
    X = planted()[0].astype(np.float32)
    expected = small(method, n_epochs=1).fit(X).components_
    assert_allclose(small(method, n_epochs=1).fit(X * scale).components_, expected, atol=1e-5)


def test_reports_agree_with_the_codes():
    X, _ = planted(5000)
    learner = small(coder=fa.LassoCoder(0.3, l2=0.1)).fit(X)
    atoms, codes = learner.components_, learner.transform(X).toarray()
    assert_allclose(codes, fa.lasso(X, atoms, alpha=0.3, l2=0.1).toarray(), atol=1e-10)
    assert_allclose(learner.inverse_transform(learner.transform(X)), codes @ atoms, atol=1e-12)
    objective = (0.5 * np.sum((X - codes @ atoms) ** 2) + np.sum(0.3 * abs(codes) + 0.05 * codes**2)) / len(X)
    assert learner.objective(X) == -learner.score(X) == pytest.approx(objective)
    assert learner.objective_history_[0] > learner.objective_history_[-2] == pytest.approx(objective, rel=0.1)
    assert learner.history_["n_samples"][-1] == learner.n_samples_seen_
    assert_allclose(learner.usage_, np.mean(codes != 0, axis=0), atol=0.04)

    rows, coefficients = learner.top_samples(X, 7)
    assert_array_equal(rows, np.argsort(-abs(codes.T), axis=1)[:, :7])
    assert_allclose(coefficients, np.take_along_axis(codes.T, rows, axis=1))
    assert_array_equal(learner.top_samples(X[:1], 2)[0].T, [np.where(codes[0], 0, -1), np.full(24, -1)])


def test_the_history_of_a_long_stream_stays_bounded():
    X = np.random.default_rng(0).normal(size=(1024 * 100, 2)).astype(np.float32)
    learner = small(n_atoms=1, batch_size=1024)
    for _ in range(21):
        learner.partial_fit(X)
    history = learner.history_
    assert len(history["objective"]) <= 2048
    assert history["n_samples"][-1] == 21 * len(X)
    assert_allclose(history["objective"], 0.5, rtol=0.25)


def test_grid_search_prefers_enough_atoms():
    search = GridSearchCV(small(n_epochs=5), {"n_atoms": [4, 24]}, cv=2).fit(planted()[0])
    assert search.best_params_ == {"n_atoms": 24}


@both_methods
@pytest.mark.parametrize("bad", [np.nan, 1e30])
def test_a_refused_batch_changes_nothing(method, bad):
    X = planted()[0].astype(np.float32)
    learner = small(method, batch_size=100, n_epochs=1).fit(X)
    before = pickle.dumps(learner)
    X[-1] = bad
    for train in (learner.partial_fit, learner.fit):
        with pytest.raises(ValueError, match=r"^X "):
            train(X)
    assert pickle.dumps(learner) == before


@both_methods
def test_an_interrupt_is_prompt_and_changes_nothing(method):
    X, _ = planted()
    learner = small(method, n_epochs=1).fit(X).set_params(n_epochs=10**9, tol=0)
    before = pickle.dumps(learner)
    for train, rows in ((learner.fit, X), (learner.partial_fit, np.broadcast_to(X[0], (10**10, 37)))):
        start = time.monotonic()
        threading.Timer(0.1, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            train(rows)
        assert time.monotonic() - start < 5
    assert pickle.dumps(learner) == before


def test_threads_share_a_fitted_learner():
    X, _ = planted()
    learner = small(n_epochs=1).fit(X)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(learner.transform, [X] * 8))
    assert all((codes != results[0]).nnz == 0 for codes in results)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.zeros((0, 3)), "0 sample"),
        (np.zeros((9, 3)), "all zeros"),
        (np.full((9, 3), 1e-30, np.float32), "too small"),
    ],
)
def test_data_without_signal_is_refused(X, cause):
    with pytest.raises(ValueError, match=cause):
        small().fit(X)
    with pytest.raises(ValueError, match=cause.replace("all zeros", "not fitted")):
        small().partial_fit(X).transform(X)


def test_a_penalty_that_empties_every_code_is_reported():
    with pytest.warns(UserWarning, match="every code was empty"):
        small(coder=fa.LassoCoder(100)).fit(planted()[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_atoms", 0),
        ("n_atoms", 2**31 - 1),
        ("coder", "omp"),
        ("method", "mod"),
        ("init", np.ones((5, 37))),
        ("init", np.ones((24, 3))),
        ("init", np.zeros((24, 37))),
        ("batch_size", 0),
        ("n_epochs", 1.5),
        ("max_batches", -1),
        ("tol", np.nan),
        ("forgetting", -1),
        ("shuffle", "no"),
    ],
)
def test_bad_options_are_named(name, value):
    with pytest.raises((ValueError, MemoryError), match=name):
        small(**{name: value}).fit(planted(50)[0])


def test_verbose_shows_progress(capsys):
    start = time.monotonic()
    for n_epochs in 4 ** np.arange(2, 9):  # A bar appears only once the work takes long enough.
        small(n_epochs=n_epochs, tol=0, verbose=True).fit(planted()[0])
        if time.monotonic() - start > 0.5:
            break
    assert "learning atoms" in capsys.readouterr().err


def test_options_of_the_default_coder_can_be_set():
    learner = fa.DictionaryLearner()
    with pytest.raises(ValueError, match=r"coder__alpha: coder is None, which stands for OMPCoder\(\)"):
        learner.set_params(n_atoms=3, coder__alpha=0.1)
    assert learner.get_params() == fa.DictionaryLearner().get_params()
    assert learner.set_params(coder__n_nonzero=2).coder == fa.OMPCoder(2)
    assert learner.set_params(coder__positive=True).coder == fa.OMPCoder(2, positive=True)
    assert learner.set_params(coder=None, coder__n_nonzero=3).coder == fa.OMPCoder(3)
    assert fa.DictionaryLearner().set_params(coder=fa.LassoCoder(), coder__alpha=2).coder == fa.LassoCoder(2)
