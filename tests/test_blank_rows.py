"""Rows with nothing to teach do not change what a DictionaryLearner learns."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_dictionary_learner import both_methods, planted, recovered, small

import fewatoms as fa

SIGNALS, ATOMS = planted()
SHAPE = (30_000, 37)


def centred(rows):
    return rows - rows.mean(axis=1, keepdims=True)


EXACT = {
    "zero": lambda rng: np.zeros(SHAPE),
    "flat": lambda rng: np.broadcast_to(rng.uniform(0, 0.05, (SHAPE[0], 1)), SHAPE),
    "background": lambda rng: np.broadcast_to(rng.normal(0, 0.05, SHAPE[1]), SHAPE),
    "backgrounds": lambda rng: rng.normal(0, 0.05, (2, SHAPE[1]))[rng.integers(2, size=SHAPE[0])],
}
FAINT = {
    "rounding": lambda rng: centred(0.7 + 1e-16 * rng.normal(size=SHAPE)),
    "noise": lambda rng: rng.normal(0, 0.01, SHAPE),
    "flat with noise": lambda rng: rng.normal(rng.uniform(0, 9, (SHAPE[0], 1)), 0.001, SHAPE),
}
BLANK = EXACT | FAINT


def among(kind):
    """The signals in their order, scattered among blank rows."""
    rng = np.random.default_rng(0)
    return np.insert(BLANK[kind](rng), np.sort(rng.integers(SHAPE[0], size=len(SIGNALS))), SIGNALS, axis=0)


@both_methods
@pytest.mark.parametrize("kind", EXACT)
@pytest.mark.parametrize("train", ["fit", "partial_fit"])
def test_constant_and_background_rows_change_no_bit(method, kind, train):
    found, expected = (getattr(small(method, n_epochs=3), train)(X) for X in (among(kind), SIGNALS))
    assert_array_equal(found.components_, expected.components_)
    assert found.n_samples_seen_ == expected.n_samples_seen_


@both_methods
@pytest.mark.parametrize("kind", FAINT)
def test_faint_rows_are_left_out(method, kind):
    learner = small(method).fit(among(kind).astype(np.float32))
    assert recovered(learner, ATOMS) > 0.9
    assert learner.history_["n_samples"][0] <= len(SIGNALS)


@pytest.mark.parametrize("kind", BLANK)
def test_a_blank_stretch_of_a_stream_undoes_nothing(kind):
    learner = small(init=ATOMS).partial_fit(SIGNALS)
    for block in np.array_split(BLANK[kind](np.random.default_rng(0)), 60):
        learner = pickle.loads(pickle.dumps(learner)).partial_fit(block)
    assert recovered(learner, ATOMS) == 1
    assert learner.n_samples_seen_ <= len(SIGNALS) + 500


def test_a_stream_may_open_with_blank_rows():
    learner = small().partial_fit(np.zeros((50, 37))).partial_fit(np.ones((50, 37))).partial_fit(SIGNALS)
    assert_array_equal(learner.components_, small().partial_fit(SIGNALS).components_)


@pytest.mark.parametrize("kind", ["zero", "background", "noise"])
def test_blank_rows_of_a_dask_array_are_left_out(kind):
    with dask.config.set(scheduler="synchronous"):
        learner = small(n_epochs=15, tol=0).fit(da.from_array(among(kind), chunks=(16_000, 37)))
    assert recovered(learner, ATOMS) > 0.9
    assert learner.n_samples_seen_ == pytest.approx(15 * len(SIGNALS), rel=0.1)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_outliers_do_not_make_the_signal_blank(wrap):
    X = SIGNALS.copy()
    X[::20, 5] += 1000
    with dask.config.set(scheduler="synchronous"):
        learner = small(n_atoms=28, n_epochs=2, tol=0).fit(wrap(X))
    assert learner.n_samples_seen_ == 2 * len(X)


QUIET, QUIET_ATOMS = planted(n_samples=8000, seed=1)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_a_quiet_class_is_not_blank(wrap):
    X = np.vstack([SIGNALS, 0.03 * QUIET])
    with dask.config.set(scheduler="synchronous"):
        learner = small(n_epochs=2, tol=0).fit(wrap(X))
    assert learner.n_samples_seen_ == 2 * len(X)


@pytest.mark.parametrize("block", [4, 1000])
def test_a_stream_that_turns_quiet_is_followed(block):
    learner = small().partial_fit(SIGNALS)
    for rows in np.split(1e-3 * QUIET[:2000], 2000 // block):
        learner = pickle.loads(pickle.dumps(learner)).partial_fit(rows)
    assert learner.n_samples_seen_ > len(SIGNALS) + 1900


@both_methods
@pytest.mark.parametrize("flat", [False, True])
def test_a_strong_background_earns_one_atom(method, flat):
    rng = np.random.default_rng(1)
    rows = np.broadcast_to(rng.uniform(0, 255, (SHAPE[0], 1)) if flat else rng.normal(size=SHAPE[1]), SHAPE)
    learner = small(method, n_atoms=25).fit(np.vstack([rows, SIGNALS]))
    assert recovered(learner, ATOMS) > 0.9
    assert learner.objective(rows[:50]) < 1e-3


def test_rows_of_ones_in_a_binary_table_are_data():
    rng = np.random.default_rng(0)
    X = (rng.random((2000, 16)) < 0.15) | (rng.random((2000, 1)) < 0.42)
    assert 2 * small(n_atoms=16).fit(X).objective(X) < 0.05 * X.sum(axis=1).mean()


def test_the_commonest_row_of_a_table_is_coded():
    answers = np.random.default_rng(0).choice(4, (6000, 5), p=[0.91, 0.03, 0.03, 0.03])
    X = np.eye(4)[answers].reshape(-1, 20)
    assert small(n_atoms=16, coder=fa.OMPCoder(2)).fit(X).objective(X) < 0.06


def test_a_wide_range_of_strengths_is_not_a_crowd():
    X = SIGNALS * np.random.default_rng(0).lognormal(0, 1.5, (len(SIGNALS), 1))
    assert small().partial_fit(X).n_samples_seen_ == len(X)


def test_a_few_rows_that_all_repeat_are_learned():
    X = np.repeat(ATOMS[:3], [600, 300, 100], axis=0)
    assert recovered(small(n_atoms=3, coder=fa.OMPCoder(1)).fit(X), ATOMS[:3]) == 1


def test_constant_rows_are_learned_if_there_are_no_others():
    assert recovered(small().fit(np.ones((50, 16))), np.full((1, 16), 0.25)) == 1


def test_grey_is_a_colour():
    X = np.repeat([[1.0, 1, 1], [1, 0, 0]], 50, axis=0) * np.arange(1, 101)[:, None]
    assert small(n_atoms=2, coder=fa.OMPCoder(1)).fit(X).objective(X) < 1e-9


def test_a_bad_value_among_blank_rows_is_named():
    X = among("zero")
    X[777] = np.inf
    with pytest.raises(ValueError, match=r"infinity in row 777$"):
        small(max_batches=1).fit(X)


@pytest.mark.parametrize(("method", "train"), [("online", "fit"), ("ksvd", "fit"), ("online", "partial_fit")])
def test_many_repeated_rows_do_not_swamp_the_others(method, train):
    rng = np.random.default_rng(1)
    repeated = rng.normal(0, 0.3, (20, SHAPE[1]))
    X = rng.permutation(np.vstack([np.repeat(repeated, 2000, axis=0), SIGNALS]).astype(np.float32))
    learner = small(method, n_atoms=48, n_epochs=30)
    for _ in range(1 if train == "fit" else 12):
        getattr(learner, train)(X)
    assert recovered(learner, ATOMS) > 0.8
    assert learner.objective(repeated) < 1e-3


@pytest.mark.parametrize("weighted", [False, True])
def test_thinned_copies_keep_their_weight(weighted):
    rng = np.random.default_rng(1)
    X = rng.permutation(np.vstack([np.repeat(rng.normal(size=(20, SHAPE[1])), 300, axis=0), SIGNALS[:500]]))
    weights = rng.uniform(0.1, 9, len(X)) if weighted else np.ones(len(X))
    learner = small(init=ATOMS, batch_size=len(X), replace_atoms=False).partial_fit(X, sample_weight=weights)
    expected = fa.reference.online_dictionary(
        [X], ATOMS, lambda X, D: fa.omp(X, D, 3).toarray(), sample_weight=[weights]
    )
    assert learner.n_samples_seen_ < len(X) / 4
    assert_allclose(learner.components_, expected, atol=1e-9)
