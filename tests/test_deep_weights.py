"""The head on few samples, and on samples that count unequally."""

import numpy as np
import pytest
from deep_networks import classifier, gratings, same_state
from numpy.testing import assert_allclose
from sklearn.metrics import balanced_accuracy_score

import fewatoms as fa
from fewatoms.reference.deep import feature_gains

LAYERS = [fa.Layer((3, 3), 12, fa.OMPCoder(1, positive=True), pooling="mean", pool=5, n_windows=1000)]


def weighted_fit(z, y, weights, ridge):
    """The function that ridge regression gives."""
    mean, bias = np.average(z, 0, weights), np.average(y, 0, weights)
    weighted = (z - mean).T * weights
    solution = np.linalg.solve(weighted @ (z - mean) + ridge * np.eye(len(mean)), weighted @ (y - bias))
    return lambda rows: (rows - mean) @ solution + bias


def weighted_problem(count, layers=LAYERS):
    X, labels = gratings(count)
    y, weights = labels.astype(float), np.random.default_rng(0).integers(1, 5, count)
    model = fa.DeepSparseRegressor(layers, mirror=False, random_state=0).fit(X, y, weights)
    features = model.features(X)
    return model, X, features * feature_gains(features.repeat(weights, 0)), y, weights


@pytest.mark.parametrize("count", [30, 70], ids=["fewer rows than features", "more"])
def test_the_penalty_is_the_best_when_each_sample_is_left_out(count):
    model, X, z, y, weights = weighted_problem(count)

    def error(ridge):
        others = ~np.eye(count, dtype=bool)
        guesses = [weighted_fit(z[k], y[k], weights[k], ridge)(z[~k])[0] for k in others]
        return weights @ np.square(guesses - y)

    assert np.argmin([error(model.ridge_ * factor) for factor in (0.25, 0.5, 1, 2, 4)]) == 2
    assert_allclose(model.predict(X), weighted_fit(z, y, weights, model.ridge_)(z), atol=1e-5)


def test_many_weighted_samples_are_solved_too():
    layers = [fa.Layer((3, 3), 20, fa.OMPCoder(1, positive=True), pooling="mean", pool=2, n_windows=1000)]
    model, X, z, y, weights = weighted_problem(1100, layers)
    assert np.square(model.predict(X) - weighted_fit(z, y, weights, model.ridge_)(z)).mean() < 1e-3 * y.var()


def test_a_weight_is_a_number_of_copies():
    X, y = gratings(60)
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(y))
    copies = rng.permutation(np.arange(len(y)).repeat(weights))
    weighted = classifier(LAYERS).fit(X, y, weights).finetune(X, y, sample_weight=weights, n_epochs=1)
    repeated = classifier(LAYERS).fit(X[copies], y[copies]).finetune(X[copies], y[copies], n_epochs=1)
    assert same_state(weighted, repeated)
    by_class = classifier(LAYERS, class_weight={1: 3}).fit(X, y, weights)
    assert same_state(by_class, classifier(LAYERS).fit(X, y, weights * np.where(y == 1, 3, 1)))


def test_balanced_classes_are_recalled_and_calibrated():
    X, y = gratings(900, noise=1.2)
    kept = (y == 0) | (np.arange(900) < 60)
    X_test, y_test = gratings(600, seed=1, noise=1.2)
    plain, balanced = (classifier(LAYERS, class_weight=w).fit(X[kept], y[kept]) for w in (None, "balanced"))
    accuracy = balanced.score(X_test, y_test)
    assert accuracy > balanced_accuracy_score(y_test, plain.predict(X_test)) + 0.1
    assert balanced.predict_proba(X_test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_class_weights_act_where_least_squares_fits_every_sample():
    rng = np.random.default_rng(0)
    y = 1 * (np.arange(400) >= 90) * (np.arange(400) < 250)
    X = rng.normal(size=(400, 100)) + 0.3 * y[:, None] * rng.choice([-1, 1], 100)
    model = fa.DeepSparseClassifier(class_weight="balanced", random_state=0, n_threads=1)
    model.fit(X[:100], y[:100])
    assert model.score(X[100:250], y[100:250]) > 0.7
    assert model.score(X[250:], y[250:]) > 0.6
    state = model._model.state()
    assert np.array_equal(model._model.from_state(state).state()["head.lifts"], state["head.lifts"])


@pytest.mark.parametrize(
    ("sample_weight", "class_weight", "message"),
    [
        ([1, 2], None, "6 samples"),
        ([1, 1, 1, 1, 1, -1], None, "at least 0"),
        (np.nan, None, "finite"),
        (0, None, "weight of zero"),
        (None, "equal", "class_weight must be None"),
        (None, {0: -1}, "class_weight must be finite"),
        (None, {7: 2}, "not in class_weight"),
    ],
)
def test_bad_weights_are_refused(sample_weight, class_weight, message):
    with pytest.raises(ValueError, match=message):
        classifier(LAYERS, class_weight=class_weight).fit(*gratings(6), sample_weight)
