"""Each scikit-learn row of docs/guide/migrating.md, and each difference that it states."""

from functools import partial

import joblib
import numpy as np
import pytest
from migration_page import best_objective, call_with, calls, evaluate, lasso_objective, planted, problem
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA, MiniBatchDictionaryLearning, MiniBatchNMF, SparseCoder, sparse_encode
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d
from sklearn.linear_model import ElasticNet, Lasso, lars_path, orthogonal_mp

import fewatoms as fa

X, D = problem()
RNG = np.random.default_rng(1)
PEERS = [PCA, MiniBatchDictionaryLearning, SparseCoder, sparse_encode, lars_path, orthogonal_mp]
PEERS += [MiniBatchNMF, extract_patches_2d, reconstruct_from_patches_2d]
NAMES = {
    **{peer.__name__: peer for peer in PEERS},
    **{peer.__name__: partial(peer, tol=1e-12, max_iter=100_000) for peer in (Lasso, ElasticNet)},
    **{"X": X, "D": D, "x": X[0], "k": 4, "e": 2.0, "a": 0.05, "r": 0.3, "m": 12},
    **{"image": RNG.random((7, 9, 3)), "h": 3, "w": 4, "P": RNG.random((30, 3, 4, 3))},
}
# These rows give no plain array, and have tests of their own. Any other row must give equal values.
NOT_ARRAYS = ("lars_path", "MiniBatch", "PCA")
ARRAY_ROWS = [pair for pair in calls("scikit-learn") if not pair[0].startswith(NOT_ARRAYS)]


def row(word, **changes):
    return evaluate(call_with("scikit-learn", word), NAMES | changes)


@pytest.mark.parametrize("pair", ARRAY_ROWS, ids=lambda pair: pair[0])
def test_both_sides_give_the_same_values(pair):
    with joblib.parallel_config("threading"):
        theirs, ours = evaluate(pair, NAMES)
    assert theirs.any()
    assert_allclose(ours, theirs.reshape(ours.shape), atol=1e-7)


def test_a_path_has_a_row_per_knot_and_larger_alphas():
    (their_alphas, _, their_path), (alphas, path) = row("lars_path")
    assert_allclose(alphas, their_alphas * X.shape[1], atol=1e-9)
    assert_allclose(path.toarray(), their_path.T, atol=1e-9)


def test_learners_reach_the_same_objective_and_transform_with_other_coders():
    signals, start = planted(400)
    learners = row("MiniBatchDictionaryLearning", a=0.3)
    learners[0].set_params(dict_init=start.copy(), batch_size=32, max_iter=2)
    learners[1].set_params(init=start)
    theirs, ours = (learner.set_params(random_state=0).fit(signals) for learner in learners)
    objectives = [best_objective(signals, learner.components_, 0.3) for learner in (theirs, ours)]
    assert objectives[1] == pytest.approx(objectives[0], rel=0.02)
    assert max(objectives) < 0.9 * best_objective(signals, start, 0.3)
    assert_allclose(theirs.transform(X), fa.omp(X, theirs.components_).toarray(), atol=1e-7)
    assert_allclose(ours.transform(X).toarray(), fa.lasso(X, ours.components_, 0.3).toarray(), atol=1e-7)


@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
def test_a_factorization_is_as_good_and_has_parts_of_unit_length():
    rng = np.random.default_rng(0)
    signals = abs(rng.normal(rng.random((400, 3)) ** 3 @ rng.random((3, 16)) ** 2, 0.02))
    theirs, ours = (model.set_params(random_state=0).fit(signals) for model in row("MiniBatchNMF", m=3))
    errors = [
        np.square(signals - model.transform(signals) @ model.components_).sum() for model in (theirs, ours)
    ]
    assert errors[1] < 1.02 * errors[0]
    assert min(ours.components_.min(), ours.transform(signals).min()) >= 0
    assert_allclose(np.linalg.norm(ours.components_, axis=1), 1)
    assert not np.allclose(np.linalg.norm(theirs.components_, axis=1), 1)


def test_whitening_differs_only_in_signs():
    theirs, ours = (whitener.fit_transform(X) for whitener in row("PCA"))
    assert_allclose(np.cov(ours.T), np.eye(16), atol=1e-3)
    assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=1e-3)


def test_only_scikit_learn_takes_an_atom_that_the_target_does_not_need():
    theirs, ours = row("orthogonal_mp", e=np.square(X).sum(axis=1).max() + 1)
    assert_array_equal(np.count_nonzero(theirs, axis=1), 1)
    assert not ours.any()


def test_only_scikit_learn_ignores_the_count_beside_a_target():
    assert np.count_nonzero(orthogonal_mp(D.T, X.T, n_nonzero_coefs=2, tol=1.0), axis=0).min() > 2
    assert fa.omp(X, D, 2, max_squared_error=1.0).nnz == 2 * len(X)


def test_only_scikit_learn_favours_long_atoms():
    lengths = np.where(np.arange(len(D)) % 2, 3.0, 1.0)
    theirs, ours = row('algorithm="omp"', D=D * lengths[:, None])
    assert np.count_nonzero(theirs[:, 1::2]) > 0.9 * np.count_nonzero(theirs)
    assert_allclose(ours * lengths, fa.omp(X, D, 4).toarray(), atol=1e-9)


@pytest.mark.filterwarnings("ignore:Orthogonal matching pursuit ended")
@pytest.mark.parametrize("word", ['algorithm="omp"', 'algorithm="lasso_lars"'])
def test_only_scikit_learn_drops_small_values(word):
    theirs, ours = row(word, X=X * 1e-9, a=NAMES["a"] * 1e-9)
    assert not theirs.any()
    assert_allclose(ours * 1e9, row(word)[1], atol=1e-7)


def test_coordinate_descent_stops_near_the_solution():
    theirs, ours = row("Lasso(", Lasso=Lasso)
    near, best = (lasso_objective(X[:1], D, np.atleast_2d(code), 0.05 * 16)[0] for code in (theirs, ours))
    assert best < near < best * 1.001
