"""Each SPAMS row of docs/guide/migrating.md, and each difference that it states. Nothing here is timed."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import spams
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import hstack

import fewatoms as fa

page = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent.parent / "tests" / "migration_page.py")))

X, D = (rows.T for rows in page.problem())
N_FEATURES = len(X)
B = np.random.default_rng(0).permuted(np.tile(np.arange(N_FEATURES) < 12, (X.shape[1], 1)), axis=1)
B = np.asfortranarray(B.T)
NAMES = {"spams": spams, "X": X, "D": D, "B": B, "k": 6, "e": 3.0, "a": 0.8, "b": 0.1, "p": False}
NAMES |= {"t": 1.5, "W": np.random.default_rng(0).uniform(0.5, 2, (X.shape[1], D.shape[1])).T}
NAMES |= {"np": np, "hstack": hstack, "n": X.shape[1], "alphas": np.linspace(0.5, 4, X.shape[1])}
NAMES["S"] = np.random.default_rng(0).random(NAMES["W"].shape) < 0.2
# These rows have tests of their own. Any other row must give equal codes.
UNEQUAL = ("ompMask", "return_reg_path", "trainDL", "nmf")
EQUAL_ROWS = [pair for pair in page.calls("SPAMS") if not any(word in pair[0] for word in UNEQUAL)]


def row(word, **changes):
    return page.evaluate(page.call_with("SPAMS", word), NAMES | changes)


@pytest.mark.parametrize("pair", EQUAL_ROWS, ids=lambda pair: pair[0])
def test_both_sides_give_the_same_codes(pair):
    theirs, ours = page.evaluate(pair, NAMES)
    assert theirs.any()
    assert_allclose(ours, theirs, atol=1e-6)


def test_positive_codes_are_the_same():
    assert_allclose(*row("pos=p", p=True), atol=1e-6)


def test_only_spams_needs_unit_atoms():
    theirs, ours = row("omp(", D=D / 2)
    right = 2 * row("omp(")[0]
    assert_allclose(ours, right, atol=1e-9)
    assert np.square(X - D / 2 @ theirs).sum() > 1.5 * np.square(X - D / 2 @ right).sum()


def test_the_last_atom_of_a_full_code_is_a_tie():
    assert_allclose(*row("omp(", k=N_FEATURES - 1, e=0.0), atol=1e-9)
    theirs, ours = row("omp(", k=N_FEATURES, e=0.0)
    assert ((theirs != 0) != (ours != 0)).sum(axis=0).max() == 2
    assert_allclose(D @ theirs, X, atol=1e-2)
    assert_allclose(D @ ours, X, atol=1e-6)


def test_spams_stops_the_elastic_net_at_n_features():
    theirs, ours = row("lambda2", a=0.05, b=1.0)
    assert_array_equal(np.count_nonzero(theirs, axis=0), N_FEATURES)
    assert np.count_nonzero(ours, axis=0).min() > N_FEATURES
    short, best = (page.lasso_objective(X.T, D.T, codes.T, 0.05, 1.0) for codes in (theirs, ours))
    assert (best < short).all()


def test_omp_mask_takes_the_known_parts_for_unit_atoms():
    theirs, ours = row("ompMask")
    for i, known in enumerate(B.T):
        cut = {"X": np.asfortranarray(X[known, i : i + 1]), "D": np.asfortranarray(D[known]), "e": 0.0}
        assert_allclose(np.array([theirs[:, i], ours[:, i]]), np.array(row("omp(", **cut))[..., 0], atol=1e-9)
    their_residual, residual = ((X - D @ codes) * B for codes in (theirs, ours))
    assert abs(D.T @ residual)[ours != 0].max() < 1e-9
    assert abs(D.T @ their_residual)[theirs != 0].max() > 0.1
    assert np.square(residual).sum() < np.square(their_residual).sum()


def test_lasso_mask_scales_alpha_for_each_signal():
    known = np.asfortranarray(np.random.default_rng(0).random(X.shape) < 0.7)
    assert_allclose(*row("lassoMask", B=known), atol=1e-6)


def test_spams_pads_a_path():
    theirs, ours = row("return_reg_path")
    assert theirs.shape[1] > ours.shape[1] > 2
    assert_allclose(np.pad(ours, ((0, 0), (0, theirs.shape[1] - ours.shape[1]))), theirs, atol=1e-6)


def test_training_reaches_the_same_objective():
    signals = page.planted(10_000)[0]
    theirs, ours = (
        page.best_objective(signals, atoms.T, 0.3)
        for atoms in row("K=m, lambda1", X=signals.T, m=24, a=0.3, n=100)
    )
    assert ours == pytest.approx(theirs, rel=0.02)


@pytest.mark.parametrize(("word", "shape", "alpha"), [("posD", (2, 3), 0.1), ("nmf", (4, 16), 0.0)])
def test_nonnegative_training_reaches_the_same_objective(word, shape, alpha):
    rng = np.random.default_rng(0)
    mixtures = rng.random((10_000, shape[0])) ** 3 @ rng.random(shape) ** 2
    signals = abs(rng.normal(mixtures, 0.02))
    found = [atoms.T for atoms in row(word, X=signals.T, m=shape[0], a=alpha, n=200)]
    theirs, ours = (
        page.lasso_objective(
            signals, atoms, fa.lasso(signals, atoms, alpha, positive=True).toarray(), alpha
        ).mean()
        for atoms in found
    )
    assert np.min(found) >= 0
    assert ours < 1.02 * theirs


def test_training_goes_on():
    signals, start = page.planted(10_000)
    first = signals[:256]
    atoms, model = spams.trainDL(first.T, D=start.T, lambda1=0.3, iter=1, return_model=True)
    learner = fa.DictionaryLearner(coder=fa.LassoCoder(0.3), init=start).partial_fit(first)
    before = min(page.best_objective(signals, each, 0.3) for each in (atoms.T, learner.components_))
    after = row("model=model", X=signals.T, D=atoms, model=model, learner=learner, a=0.3, n=100)
    theirs, ours = (page.best_objective(signals, each.T, 0.3) for each in after)
    assert ours == pytest.approx(theirs, rel=0.02)
    assert max(theirs, ours) < before
