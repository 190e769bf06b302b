"""The deep network against its reference and against finite differences."""

import copy

import numpy as np
import pytest
from deep_networks import ELABORATE, GREEDY, NETWORKS, classifier, gratings, same_state
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fewatoms as fa
from fewatoms import reference
from fewatoms._runtime.calls import run_on

each_network = pytest.mark.parametrize("layers", NETWORKS.values(), ids=NETWORKS)


@each_network
@pytest.mark.parametrize("mirror", [False, True])
def test_features_match_the_reference(layers, mirror):
    X, _ = gratings(40)
    model = fa.DeepSparseEncoder(layers, mirror=mirror, random_state=0).fit(X)
    expected = reference.deep_features(X[:5], reference.deep_layers(model), mirror)
    assert expected.any()
    assert_allclose(model.transform(X[:5]), expected, atol=1e-9)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.data())
def test_any_geometry_matches_the_reference(data):
    def pair(low, high):
        return data.draw(st.tuples(st.integers(low, high), st.integers(low, high)))

    X = np.random.default_rng(0).normal(size=(12, *pair(6, 17), data.draw(st.integers(2, 3))))
    pooling = data.draw(st.sampled_from(["max", "mean", "bilinear"]))
    layer = fa.Layer(
        pair(1, 3),
        5,
        fa.OMPCoder(1),
        stride=pair(1, 4),
        blocks=pair(1, 2),
        pool=pair(1, 6),
        pooling=pooling,
        n_windows=50,
    )
    model = fa.DeepSparseEncoder([layer], random_state=0).fit(X)
    assert_allclose(
        model.transform(X[:2]), reference.deep_features(X[:2], reference.deep_layers(model)), atol=1e-9
    )


def test_a_long_series_matches_the_reference():
    X = np.random.default_rng(0).normal(size=(6, 500, 2))
    model = fa.DeepSparseEncoder(
        [fa.Layer((4,), 10, pool=7), fa.Layer((3,), 12, pool=9)], random_state=0
    ).fit(X)
    expected = reference.deep_features(X[:1, None], reference.deep_layers(model))
    assert_allclose(model.transform(X[:1]), expected, atol=1e-9)


def test_the_default_for_series_matches_the_reference():
    X = np.random.default_rng(0).normal(size=(6, 90, 2)) * [1, 50] + [3, 0]
    model = fa.DeepSparseEncoder(random_state=0).fit(X)
    assert [layer.dilation for layer in model.layers_] == [1, 1, 2, 2, 4, 4, 8, 8]
    ours = reference.deep_layers(model)
    assert_allclose(model.transform(X[:1]), reference.deep_features(X[:1, None], ours), atol=1e-9)
    theirs = reference.deep_pretrain(X[:, None], model.layers_[:1], n_epochs=1)[0]
    assert_allclose(ours[0].levels(X[:, None]), theirs.levels(X[:, None]), atol=1e-9)


def test_pretraining_is_as_good_as_the_reference():
    X, _ = gratings(10)
    ours = reference.deep_layers(fa.DeepSparseEncoder(GREEDY, random_state=0).fit(X))[0]
    theirs = reference.deep_pretrain(X, GREEDY, n_epochs=3)[0]
    assert_allclose(ours.signals(X), theirs.signals(X), atol=1e-8)

    def objective(layer):
        return np.square(layer.encode(X) @ layer.atoms - layer.signals(X)).sum()

    assert objective(ours) < 1.02 * objective(theirs)


@pytest.mark.parametrize("ridge", [None, 3.0])
@pytest.mark.parametrize("count", [45, 300])
def test_the_head_solves_least_squares(ridge, count):
    X, y = gratings(count)
    model = classifier(ridge=ridge).fit(X, y)
    features = model.features(X)
    weights, bias = reference.deep_head(features, np.eye(3)[y], model.ridge_)
    assert_allclose(model.decision_function(X), features @ weights + bias, atol=1e-4)
    assert_allclose(model.decision_function(X), features @ model.coef_.T + model.intercept_, atol=1e-9)


def with_fast_coders(layers):
    """The reference's own coders are checked above, and would take most of the time here."""
    for layer in layers:
        layer.code = lambda X, D, coder=layer.options.coder: (
            fa.SparseEncoder(D, coder).fit_transform(X).toarray()
        )
    return layers


def held_out_row(model, X, y, head_without):
    """The one row that fine-tuning holds out, known by its loss under the head that the epochs start from."""
    tuned = copy.copy(model).finetune(X, y, "putback", n_epochs=1, validation_fraction=0.01)
    features = model.features(X)
    losses = []
    for row in range(len(X)):
        (weights, bias), spread = head_without(np.delete(features, row, 0), np.delete(y, row, 0))
        losses.append(np.square((features[row] @ weights + bias - y[row]) / spread).mean() / 2)
    row = np.abs(np.array(losses) - tuned.history_["validation_loss"][0]).argmin()
    assert losses[row] == pytest.approx(tuned.history_["validation_loss"][0], rel=1e-3)
    return row


# The reference fits a new head without the groups that levels need.
@pytest.mark.parametrize(
    ("network", "samples"),
    [
        (name, samples)
        for name in NETWORKS
        for samples in ("own", "new")
        if (name, samples) != ("branched", "own")
    ],
)
def test_putback_matches_the_reference_step_for_step(network, samples, tmp_path):
    layers = NETWORKS[network]
    X, labels = gratings(16)
    y = np.eye(3)[labels]
    model = fa.DeepSparseRegressor(layers, mirror=False, ridge=20.0, random_state=0).fit(X, y)
    rates = {"learning_rate": 0.1, "head_rate": 0.7}
    given = None
    if samples == "new":
        given = (model.coef_.T, model.intercept_), model._model.state()["head.gain"]
        X, _ = gratings(16, seed=1)

    def first_head(features, targets):
        if given:
            return given[0], y.std(axis=0)
        return reference.deep_head(features, targets, 20.0), targets.std(axis=0)

    kept = np.arange(len(X)) != held_out_row(model, X, y, first_head)
    expected = with_fast_coders(reference.deep_layers(model))
    head, _ = first_head(reference.deep_features(X[kept], expected), y[kept])
    for n_epochs in (1, 2, 3):
        expected, head = reference.deep_putback(X[kept], y[kept], expected, head, 20.0, **rates, given=given)
        # The checkpoint holds the latest round, whether or not it was the best.
        folder = tmp_path / str(n_epochs)
        copy.copy(model).finetune(
            X, y, "putback", n_epochs=n_epochs, validation_fraction=0.01, checkpoint=folder, **rates
        )
        state = fa._core.model_file.read_state(next(folder.glob("*/epoch.*")), run_on(1))
        for number, layer in enumerate(expected):
            assert np.abs(layer.atoms - model.dictionaries_[number]).max() > 0.01
            assert_allclose(state[f"latest.layer{number}.atoms"], layer.atoms, atol=2e-5)
        weights = state["latest.head.gain"][:, None] * state["latest.head.weights"]
        assert_allclose(weights * state["latest.head.spread"], head[0], atol=1e-4)
        bias = state["latest.head.bias"] - state["latest.head.mean"] @ weights
        assert_allclose(bias * state["latest.head.spread"], head[1], atol=1e-3)


@each_network
@pytest.mark.parametrize(
    ("estimator", "mirror"), [(fa.DeepSparseClassifier, False), (fa.DeepSparseRegressor, True)]
)
def test_the_gradient_matches_finite_differences(layers, estimator, mirror):
    model = estimator(layers, mirror=mirror, ridge=50.0, random_state=0).fit(*gratings(45))
    X, y = gratings(4, seed=1)
    _, gradients = model.loss_gradient(X, y)

    def loss_after(number, step):
        state, moved = model._model.state(), copy.copy(model)
        state[f"layer{number}.atoms"] = state[f"layer{number}.atoms"] + step
        moved._model = model._model.from_state(state)
        return moved.loss_gradient(X, y)[0]

    rng = np.random.default_rng(0)
    for number, gradient in enumerate(gradients):
        for step in rng.normal(0, 1e-8, (3, *gradient.shape)):
            slope = (loss_after(number, step) - loss_after(number, -step)) / 2
            assert slope != 0
            assert np.vdot(gradient, step) == pytest.approx(slope, rel=1e-4, abs=0)


@each_network
def test_the_gradient_matches_the_reference(layers):
    model = classifier(layers).fit(*gratings(45))
    X, y = gratings(4, seed=1)
    sharpness = np.ptp(np.log(model.predict_proba(X[:1]))) / np.ptp(model.decision_function(X[:1]))
    head = sharpness * model.coef_.T, sharpness * model.intercept_
    expected_loss, expected = reference.deep_gradient(X, np.eye(3)[y], reference.deep_layers(model), head)
    loss, gradients = model.loss_gradient(X, y)
    assert loss == pytest.approx(expected_loss)
    for gradient, twin in zip(gradients, expected, strict=True):
        assert_allclose(gradient, twin, atol=1e-7 * np.abs(twin).max())


def test_the_gradient_rule_beats_frozen_dictionaries():
    (X, y), test = gratings(600, noise=1.5), gratings(600, seed=1, noise=1.5)
    start = classifier().fit(X, y)
    tuned = copy.copy(start).finetune(X, y, shift=1, learning_rate=0.05)
    frozen = copy.copy(start).finetune(X, y, shift=1, learning_rate=0)
    assert tuned.score(*test) > max(frozen.score(*test), start.score(*test)) + 0.05
    assert all(map(np.array_equal, frozen.dictionaries_, start.dictionaries_))
    assert_allclose(np.linalg.norm(tuned.dictionaries_[1], axis=1), 1)
    assert tuned.best_epoch_ > 0
    assert (
        tuned.history_["validation_accuracy"][tuned.best_epoch_]
        == tuned.history_["validation_accuracy"].max()
    )


def test_the_start_is_kept_when_no_epoch_beats_it():
    X, y = gratings(150, noise=0.3)
    model = classifier().fit(X, y)
    before = model.decision_function(X)
    model.finetune(X, y, n_epochs=2, learning_rate=30, head_rate=0, validation_fraction=0.3)
    assert model.best_epoch_ == 0
    assert len(model.history_["validation_loss"]) == 3
    assert np.array_equal(model.decision_function(X), before)


@pytest.mark.parametrize("options", [{"rule": "putback"}, {"flip": True, "shift": 2}])
def test_threads_do_not_change_the_bits(options):
    X, y = gratings(90)
    one, three = (
        classifier(ELABORATE, mirror=True, n_threads=count).fit(X, y).finetune(X, y, n_epochs=2, **options)
        for count in (1, 3)
    )
    assert same_state(one, three)


def test_mirroring_is_chosen_only_where_it_helps():
    X, y = gratings(300)
    layers = [fa.Layer((3, 3), 12, fa.LassoCoder(0.2, positive=True), pooling="mean", pool=10)]
    # A mirror turns class 0 into class 2, and leaves class 1 as it is.
    assert not classifier(layers, mirror="auto").fit(X, y).mirror_
    symmetric = classifier(layers, mirror="auto").fit(X, y == 1)
    assert symmetric.mirror_
    assert np.array_equal(symmetric.features(X[:5]), symmetric.features(X[:5, :, ::-1]))
