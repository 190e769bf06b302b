"""Learning with missing values, with sample weights and with every coder."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_dictionary_learner import both_methods, planted, recovered, small, unit

import fewatoms as fa

X, ATOMS = planted()
RNG = np.random.default_rng(0)
KNOWN = RNG.random(X.shape) < 0.6
HOLED = np.where(KNOWN, X, np.nan)
WEIGHTS = RNG.uniform(0.5, 1.5, len(X))
START = unit(planted(24, seed=1)[0])


def code(rows, atoms, known=None):
    return fa.omp(rows, atoms, 3, known=known).toarray()


def test_online_matches_the_reference():
    batches, known, weights = (np.split(part, 4) for part in (HOLED, KNOWN, WEIGHTS))
    expected = fa.reference.online_dictionary(batches, START, code, known=known, sample_weight=weights)
    learner = small(init=START, replace_atoms=False, batch_size=500)
    for rows, mask, factors in zip(batches, known, weights, strict=True):
        learner = pickle.loads(pickle.dumps(learner.partial_fit(rows, known=mask, sample_weight=factors)))
    assert_allclose(learner.components_, expected, atol=1e-9)


def test_a_factorization_matches_the_reference():
    rows, start = abs(X[:300]), unit(abs(START[:5]))
    expected = fa.reference.online_dictionary(
        np.split(rows, 3), start, lambda X, D: fa.nnls(X, D).toarray(), positive_atoms=True
    )
    learner = fa.DictionaryLearner(coder=fa.NNLSCoder(), init=start, positive_atoms=True, batch_size=100)
    assert_allclose(learner.partial_fit(rows).components_, expected, atol=1e-9)


def test_noise_that_no_atom_explains_does_not_end_training():
    noisy = np.hstack([X[:1000], np.random.default_rng(1).normal(0, 0.3, (1000, 400))]).astype(np.float32)
    # The first three checks gain under tol of the objective, but not of the tenth of it that atoms explain.
    checks = [small(tol=0, max_batches=count).fit(noisy).objective(noisy) for count in (16, 23, 33)]
    assert max(-np.diff(checks)) < 0.003 * checks[-1]
    assert small(tol=0.003, max_batches=40).fit(noisy).n_samples_seen_ == 40 * 250


def test_a_sorted_stream_keeps_its_first_topic():
    topics = [planted(4000, 12, 100, seed=seed) for seed in range(3)]
    learner = small(n_atoms=60)
    for rows, _ in topics:
        learner = pickle.loads(pickle.dumps(learner.partial_fit(rows)))
    for rows, _ in topics:
        assert learner.objective(rows) < 0.1 * np.square(rows).sum(axis=1).mean() / 2


def test_ksvd_matches_the_reference():
    expected = fa.reference.ksvd_dictionary(HOLED, START, code, 2, known=KNOWN, sample_weight=WEIGHTS)
    learner = small("ksvd", init=START, n_epochs=2, replace_atoms=False)
    assert_allclose(learner.fit(HOLED, known=KNOWN, sample_weight=WEIGHTS).components_, expected, atol=1e-9)


@both_methods
def test_atoms_are_found_from_incomplete_rows_whatever_the_holes_hold(method):
    learner = small(method, n_epochs=30, n_threads=1).fit(HOLED, known=KNOWN)
    assert recovered(learner, ATOMS) > 0.9
    assert learner.value_range_ == (X[KNOWN].min(), X[KNOWN].max())
    other = small(method, n_epochs=30, n_threads=3).fit(
        np.ma.array(np.where(KNOWN, X, 1e30), mask=~KNOWN), known=KNOWN
    )
    assert_array_equal(other.components_, learner.components_)


def test_a_low_rank_matrix_is_completed():
    rng = np.random.default_rng(0)
    matrix = rng.random((1500, 4)) ** 3 @ rng.random((4, 100)) ** 3
    known = rng.random(matrix.shape) < 0.2
    known[0] = False
    learner = fa.DictionaryLearner(4, fa.NNLSCoder(), n_epochs=15, random_state=0)
    filled = learner.inverse_transform(learner.fit_transform(np.where(known, matrix, np.nan), known=known))
    assert np.linalg.norm(filled[1:] - matrix[1:]) < 0.05 * np.linalg.norm(matrix)


def test_the_score_is_the_weighted_mean_on_known_values():
    learner = small(coder=fa.LassoCoder(0.2), n_epochs=1).fit(X)
    codes = learner.transform(HOLED, KNOWN)
    each = np.square((X - codes @ learner.components_) * KNOWN).sum(axis=1) / 2 + 0.2 * abs(codes).sum(axis=1)
    weights = WEIGHTS * (WEIGHTS > 0.7)
    assert learner.score(HOLED, None, KNOWN, weights) == pytest.approx(-np.average(each, weights=weights))


@both_methods
@pytest.mark.parametrize("train", ["fit", "partial_fit"])
@pytest.mark.parametrize("weight", [1e-300, 3, 1e300])
def test_zero_weights_leave_rows_out_and_the_unit_of_the_others_is_free(method, train, weight):
    kept = WEIGHTS > 0.8
    found = getattr(small(method, n_epochs=2), train)(X, sample_weight=weight * kept)
    assert_array_equal(found.components_, getattr(small(method, n_epochs=2), train)(X[kept]).components_)


@both_methods
def test_heavy_rows_get_the_atoms(method):
    light = planted(8000, seed=1)[0]
    learner = small(method).fit(
        np.vstack([X, light]), sample_weight=np.repeat([1000, 1], [len(X), len(light)])
    )
    assert recovered(learner, ATOMS) > 0.9


@both_methods
@pytest.mark.parametrize(
    "coder",
    [
        fa.NNLSCoder(),
        fa.NNLSCoder(sum_to_one=True),
        fa.LassoCoder(max_l1=1.0),
        fa.LassoCoder(max_squared_error=0.3),
        fa.LassoCoder(n_nonzero=3),
    ],
    ids=repr,
)
def test_every_coder_learns(method, coder):
    learner = small(method, coder=coder, init=START, n_epochs=12).fit(X[:600])
    fresh = fa.SparseEncoder(START, coder).transform(X[600:900])
    learned = learner.transform(X[600:900])
    if getattr(coder, "max_squared_error", None):
        assert abs(learned).sum() < 0.8 * abs(fresh).sum()
    else:
        errors = [
            np.square(X[600:900] - Y @ D).sum() for Y, D in ((learned, learner.components_), (fresh, START))
        ]
        assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"known": KNOWN[:5]}, "known has shape"),
        ({"known": np.ones(37, bool)}, "NaN or infinity at a known position"),
        ({"known": KNOWN, "sample_weight": -WEIGHTS}, "sample_weight must be finite and at least 0"),
        ({"known": KNOWN, "sample_weight": WEIGHTS[:5]}, "sample_weight has shape"),
        ({"known": KNOWN, "sample_weight": 1e308 * WEIGHTS}, "finite sum"),
        ({"known": KNOWN, "sample_weight": 0 * WEIGHTS}, "zero for every row"),
    ],
)
def test_bad_masks_and_weights_are_refused_and_change_nothing(arguments, cause):
    learner = small(n_epochs=1).fit(X)
    before = pickle.dumps(learner)
    with pytest.raises(ValueError, match=cause):
        learner.fit(HOLED, **arguments)
    assert pickle.dumps(learner) == before


@pytest.mark.parametrize("arguments", [{"known": KNOWN}, {"sample_weight": WEIGHTS}])
def test_dask_refuses_masks_and_weights(arguments):
    with pytest.raises(ValueError, match="neither known nor sample_weight with a Dask array"):
        small().fit(da.from_array(X), **arguments)
