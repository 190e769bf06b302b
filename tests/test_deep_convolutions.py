"""The convolutions in the head: what they add, when they are used, and their twin in NumPy."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from deep_networks import classifier, gratings, same_state
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics import log_loss

import fewatoms as fa
from fewatoms import reference
from fewatoms.reference.deep import first_map

LAYERS = [fa.Layer((2, 2), 6, fa.LassoCoder(0.1), pooling="mean", pool=(2, 3), readout=1, n_windows=1000)]


def pairs(count, seed=0):
    """A stroke in each half of an image. No sum of codes tells whether they are parallel."""
    rng = np.random.default_rng(seed)
    X, upright = rng.normal(0, 0.1, (count, 13, 12)), rng.random((count, 2)) < 0.5
    for image, kinds in zip(X, upright, strict=True):
        for row, is_upright in zip((3, 9), kinds, strict=True):
            down, across = (2, 0) if is_upright else (0, 2)
            col = rng.integers(3, 9)
            image[row - down : row + down + 1, col - across : col + across + 1] += 1
    return X, 1 * (upright[:, 0] == upright[:, 1])


TRAIN, TEST = pairs(240), pairs(200, seed=1)


@pytest.fixture(scope="module")
def model():
    return classifier(LAYERS, convolutions=True, mirror=True).fit(*TRAIN)


def test_they_learn_what_a_linear_head_cannot(model):
    X, y = TEST
    linear = clone(model).set_params(convolutions=False).fit(*TRAIN)
    assert linear.kernels_ == []
    assert np.array_equal(linear.features(X), model.features(X))
    assert linear.score(X, y) < 0.75
    assert model.score(X, y) > 0.95
    assert log_loss(y, model.predict_proba(X)) < 0.1


def test_a_regressor_uses_them_in_any_units():
    regressor = fa.DeepSparseRegressor(LAYERS, mirror=False, convolutions=True, random_state=0, n_threads=1)
    regressor.fit(TRAIN[0].astype(np.float32), 1e6 + 1e-3 * TRAIN[1])
    assert regressor.score(TEST[0].astype(np.float32), 1e6 + 1e-3 * TEST[1]) > 0.8


def test_they_get_no_share_where_they_do_not_help():
    X = np.random.default_rng(0).normal(size=(100, 12))
    layers = [fa.Layer((2,), 3, pool=4, levels=12, n_windows=200)]
    tried, plain = (
        fa.DeepSparseRegressor(layers, convolutions=flag, random_state=0).fit(X, X[:, 3])
        for flag in (True, False)
    )
    assert tried.kernels_ == []
    assert np.array_equal(tried.predict(X), plain.predict(X))


def test_given_layers_do_without_them_unless_asked():
    assert classifier(LAYERS).fit(*TRAIN).kernels_ == []
    with pytest.raises(ValueError, match="convolutions must be True, False or 'auto'"):
        classifier(convolutions="yes").fit(*gratings(6))


def test_the_scores_match_the_reference(model):
    X, layers = TEST[0][:5, ..., None], reference.deep_layers(model)
    outputs = [reference.deep_convolutions(first_map(x, layers), model.kernels_) for x in (X, X[:, :, ::-1])]
    scores = model.features(X) @ model.coef_.T + model.intercept_ + np.mean(outputs, axis=0)
    assert_allclose(model.decision_function(X), scores[:, 1] - scores[:, 0], atol=1e-8)


def test_training_and_the_gradient_match_the_reference():
    (X, y), (X_test, y_test) = gratings(120, noise=1), gratings(150, seed=1, noise=1)
    model = classifier(LAYERS, convolutions=True).fit(X, y)
    layers = reference.deep_layers(model)
    quick = [replace(layers[0], code=lambda X, D: fa.lasso(X, D, 0.1).toarray())]
    theirs = reference.deep_train_convolutions(first_map(X[:96], quick), np.eye(3)[y[:96]], n_epochs=6)
    expected, found = (
        np.mean(reference.deep_convolutions(first_map(X_test, quick), kernels).argmax(axis=1) == y_test)
        for kernels in (theirs, model.kernels_)
    )
    assert expected > 0.6
    assert found > expected - 0.1

    X, y = X_test[:4], y_test[:4]
    sharpness = np.ptp(np.log(model.predict_proba(X[:1]))) / np.ptp(model.decision_function(X[:1]))
    head = sharpness * model.coef_.T, sharpness * model.intercept_
    kernels = [*model.kernels_[:-1], sharpness * model.kernels_[-1]]
    expected_loss, [twin] = reference.deep_gradient(X, np.eye(3)[y], layers, head, kernels)
    loss, [gradient] = model.loss_gradient(X, y)
    assert loss == pytest.approx(expected_loss)
    assert_allclose(gradient, twin, atol=1e-7 * np.abs(twin).max())


def test_the_gradient_matches_finite_differences(model):
    X, y = TEST[0][:4], 1 - TEST[1][:4]
    step = np.random.default_rng(0).normal(0, 1e-8, model.dictionaries_[0].shape)

    def loss_after(step):
        state, moved = model._model.state(), copy.copy(model)
        moved._model = model._model.from_state(state | {"layer0.atoms": state["layer0.atoms"] + step})
        return moved.loss_gradient(X, y)[0]

    slope = (loss_after(step) - loss_after(-step)) / 2
    assert np.vdot(model.loss_gradient(X, y)[1][0], step) == pytest.approx(slope, rel=1e-4, abs=0)


def test_copies_threads_and_checkpoints_do_not_change_the_bits(tmp_path):
    X, y = pairs(100)
    weights = 1 + np.arange(100) % 2
    weighted = classifier(LAYERS, convolutions=True, mirror=True).fit(X, y, weights)
    assert weighted.kernels_
    for _ in range(2):
        again = clone(weighted).set_params(n_threads=2)
        again.fit(X.repeat(weights, 0), y.repeat(weights), checkpoint=tmp_path)
        assert same_state(weighted, again)


def test_they_follow_the_weights():
    X, y = TRAIN
    both = np.concatenate([X, X]), np.concatenate([y, 1 - y])
    model = classifier(LAYERS, convolutions=True).fit(*both, np.repeat([1, 30], len(y)))
    assert model.score(TEST[0], 1 - TEST[1]) > 0.9


def test_they_are_saved(model, tmp_path):
    fa.save(model, tmp_path / "model")
    loaded = fa.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(TEST[0]), model.predict_proba(TEST[0]))
    assert len(loaded.finetune(*TRAIN).history_["validation_loss"]) == 1
    state = model._model.state()
    with pytest.raises(ValueError, match="kernel2"):
        model._model.from_state(state | {"convolutions.kernel2": state["convolutions.kernel2"][1:]})


@pytest.mark.parametrize("rule", ["gradient", "putback"])
def test_finetuning_does_no_harm_and_follows_new_labels(model, rule):
    def tuned(X, y):
        return copy.copy(model).finetune(X, y, rule, n_epochs=1)

    assert np.array_equal(tuned(*TRAIN).predict_proba(TEST[0]), model.predict_proba(TEST[0]))
    assert tuned(TRAIN[0][:150], TRAIN[1][:150]).score(*TEST) > model.score(*TEST) - 0.01
    assert tuned(TRAIN[0], 1 - TRAIN[1]).score(TEST[0], 1 - TEST[1]) > 0.9


def test_balanced_weights_make_up_for_a_rare_class():
    X, y = pairs(700, seed=2)
    rows = np.r_[np.flatnonzero(y == 0)[:300], np.flatnonzero(y == 1)[:30]]
    plain, balanced = (
        classifier(LAYERS, convolutions=True, class_weight=weights).fit(X[rows], y[rows])
        for weights in (None, "balanced")
    )
    assert balanced.score(*TEST) > 0.85
    assert log_loss(TEST[1], balanced.predict_proba(TEST[0])) < log_loss(
        TEST[1], plain.predict_proba(TEST[0])
    )
