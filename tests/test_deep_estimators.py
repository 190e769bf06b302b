"""The deep estimators as users meet them: shapes, conventions, files, interruptions and bad input."""

import contextlib
import copy
import pickle

import numpy as np
import pytest
from deep_networks import ELABORATE, PUBLISHED, classifier, gratings, same_state
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import fewatoms as fa
from fewatoms._networks.deep.checkpoints import Store

X, y = gratings(60)


@pytest.fixture(scope="module")
def fitted():
    return classifier(ELABORATE).fit(X, y)


@pytest.mark.parametrize("estimator", [fa.DeepSparseEncoder, fa.DeepSparseClassifier, fa.DeepSparseRegressor])
def test_scikit_learn_conventions(estimator):
    check_estimator(estimator(n_threads=1), on_skip=None)


def test_the_default_reads_digits():
    digits = load_digits()
    model = fa.DeepSparseClassifier(random_state=0).fit(digits.images[:1200:2], digits.target[:1200:2])
    probabilities = model.predict_proba(digits.images[1200:])
    accuracy = np.mean(probabilities.argmax(axis=1) == digits.target[1200:])
    assert len(model.layers_) == 2
    assert not model.mirror_
    assert accuracy > 0.95
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize(
    "shape",
    [
        (1,),
        (7,),
        (33,),
        (900,),
        (1, 40, 3),
        (2, 2),
        (5, 19),
        (3, 50, 5),
        (90, 7, 3),
        (100, 6),
        (6, 6),
        (6, 40, 2),
        (20, 1, 2),
        (1, 16, 70),
    ],
)
def test_the_default_fits_any_shape(shape):
    samples = np.random.default_rng(0).integers(0, 256, (6, *shape), np.uint8)
    model = fa.DeepSparseEncoder(random_state=0).fit(samples)
    features = model.transform(samples)
    assert len(np.unique(features, axis=0)) == 6
    assert np.array_equal(clone(model).set_params(layers=model.layers_).fit_transform(samples), features)


@pytest.mark.parametrize(("coder", "first"), [("lars", fa.LassoCoder(0.05)), ("omp", fa.OMPCoder(86))])
def test_the_presets_have_the_published_sizes(coder, first):
    model = fa.DeepSparseEncoder.paper(coder, random_state=0)
    assert model.layers[0].coder == first
    images = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    for layer in model.layers:
        layer.n_windows = 20
    assert model.fit_transform(images).shape == (2, 3456)
    assert [atoms.shape for atoms in model.dictionaries_] == [(432, 108), (864, 432)]
    assert fa.reference.deep_layers(model)[0].cut(images).shape == (2, 144, 108)


def test_input_shape_confirms_many_channels():
    series = X[:6, None, :, :, 0]
    assert fa.DeepSparseEncoder(input_shape=(1, 12, 12)).fit(series).patterns_[0].shape[-1] == 12


def test_a_grid_search_reaches_into_a_layer():
    layers = [fa.Layer((3, 3), 8, pool=5), fa.Layer((1, 1), 6, pool=2)]
    grid = {"layers__0__coder__alpha": [0.2], "layers__1__n_atoms": [9]}
    best = GridSearchCV(classifier(layers), grid, cv=2).fit(X, y).best_estimator_
    assert (best.layers_[0].coder.alpha, best.layers_[1].n_atoms) == (0.2, 9)
    classifier(layers).set_params(layers__1__n_atoms=7)
    assert (layers[0].coder, layers[1].n_atoms) == (None, 6)
    for given, name, message in (None, "layers__0__pool", "is None"), (layers, "layers__2__pool", "0 to 1"):
        with pytest.raises(ValueError, match=message):
            classifier(given).set_params(**{name: 2})


def test_types_layouts_and_units_do_not_matter():
    pixels = np.clip(40 * X + 128, 0, 255).astype(np.uint8)
    expected = classifier().fit(pixels, y).decision_function(pixels)
    assert expected.dtype == np.float32
    for same in pixels.astype(np.float32), np.asfortranarray(pixels), pixels.astype(np.float32) / 256:
        assert_allclose(classifier().fit(same, y).decision_function(same), expected, atol=1e-3)
    rows = pixels.reshape(len(X), -1)
    flat = classifier(input_shape=X.shape[1:]).fit(rows, y)
    assert np.array_equal(flat.decision_function(rows), expected)
    assert np.array_equal(flat.decision_function(pixels), expected)
    assert flat.predict_proba(pixels[:0]).shape == (0, 3)


def test_regression_on_series_gains_from_fine_tuning():
    rng = np.random.default_rng(0)
    pitch = rng.uniform(0.3, 1.0, 500)
    tones = np.sin(pitch[:, None] * np.arange(40) + rng.uniform(0, 7, (500, 1))) + rng.normal(
        0, 0.3, (500, 40)
    )
    hertz = 1000 * pitch
    model = fa.DeepSparseRegressor([fa.Layer((12,), 4, pool=29)], mirror=False, random_state=0)
    before = model.fit(tones[:400], hertz[:400]).score(tones[400:], hertz[400:])
    after = model.finetune(tones[:400], hertz[:400], n_epochs=10).score(tones[400:], hertz[400:])
    assert 1 - after < 0.9 * (1 - before)


def test_the_units_of_each_output_do_not_matter():
    pixels, targets = X.astype(np.float32), np.c_[y, y == 1]
    scales, offsets = np.array([2.0**-20, 2.0**20]), np.array([0, 2.0**50])
    model = fa.DeepSparseRegressor(PUBLISHED, mirror=False, random_state=0)
    plain, converted = (
        clone(model).fit(pixels, values).finetune(pixels, values, n_epochs=1)
        for values in (targets, targets * scales + offsets)
    )
    assert_allclose(converted.history_["validation_loss"], plain.history_["validation_loss"], rtol=0.01)
    assert_allclose((converted.predict(pixels) - offsets) / scales, plain.predict(pixels), atol=0.02)


def test_a_saved_model_goes_on_as_the_original(fitted, tmp_path):
    names = np.array(["a", "b", "c"])[y]
    model = clone(fitted).fit(X, names).finetune(X, names, n_epochs=1)
    fa.save(model, tmp_path / "model")
    twins = fa.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    model.finetune(X, names, n_epochs=1)
    for twin in twins:
        assert same_state(twin.finetune(X, names, n_epochs=1), model)
        assert np.array_equal(twin.predict(X), model.predict(X))


def test_a_damaged_state_is_refused_or_harmless(fitted):
    state = fitted._model.state()
    for name, value in state.items():
        if isinstance(value, np.ndarray):
            with pytest.raises(ValueError, match="saved model"):
                fitted._model.from_state(state | {name: value[None]})
            for damaged in np.zeros_like(value), np.full_like(value, 100):
                with contextlib.suppress(ValueError):
                    fitted._model.from_state(state | {name: damaged}).scores(X[:1].reshape(1, -1), (1, None))


@pytest.mark.parametrize("rule", [None, "gradient", "putback"])
def test_an_interrupted_call_changes_nothing_and_resumes(rule, fitted, tmp_path, monkeypatch):
    def train(model, **options):
        return (
            model.fit(X, y, **options) if rule is None else model.finetune(X, y, rule, n_epochs=3, **options)
        )

    saves, save = [], Store.save

    def save_and_stop(store, name, entries):
        save(store, name, entries)
        saves.append(name)
        raise KeyboardInterrupt

    model = copy.copy(fitted).set_params(mirror="auto", random_state=1)
    expected = train(copy.copy(model))
    monkeypatch.setattr(Store, "save", save_and_stop)
    stages = ["epoch"] * 4 if rule else ["seed", "layer0", "layer1", "layer2", "features0", "mirrored0"]
    for _ in stages:
        with pytest.raises(KeyboardInterrupt):
            train(model, checkpoint=tmp_path)
        assert same_state(model, fitted)
    assert saves == stages
    assert same_state(train(model, checkpoint=tmp_path), expected)


def test_checkpoints_serve_only_their_own_call(tmp_path):
    first, again = (classifier(random_state=None).fit(X, y, checkpoint=tmp_path) for _ in range(2))
    assert same_state(first, again)
    for model, data in (classifier(), X), (classifier(), X[::-1]), (classifier(PUBLISHED[:1]), X):
        assert same_state(clone(model).fit(data, y, checkpoint=tmp_path), model.fit(data, y))


def spoiled(value):
    result = X.copy()
    result[-1, 3, 4, 1] = value
    return result


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"layers": []}, X, "at least one Layer"),
        ({"layers": [fa.Layer(3)]}, X, r"layers\[0\]: window must be"),
        ({"layers": [fa.Layer((13, 3))]}, X, "does not fit its input, 12 x 12"),
        ({"layers": [fa.Layer((3, 3), pool=5), fa.Layer((3, 3))]}, X, r"layers\[1\].*2 x 2"),
        ({"layers": [fa.Layer((3, 3)), fa.Layer((3,))]}, X, r"layers\[1\]: window must have 2"),
        ({"layers": [fa.Layer((3, 3), stride=0)]}, X, "stride"),
        ({"layers": [fa.Layer((3, 3), readout=11)]}, X, "readout"),
        ({"layers": [fa.Layer((3, 3), n_components=4)]}, X, "n_components needs whiten"),
        ({"layers": [fa.Layer((3, 3), whiten="pca", n_components=19)]}, X, "n_components"),
        ({"layers": [fa.Layer((3, 3), pooling="sum")]}, X, "pooling"),
        ({"layers": [fa.Layer((3, 3), 10**9)]}, X, "n_atoms"),
        ({"layers": [fa.Layer((3, 3), 4, fa.LassoCoder(50)), fa.Layer()]}, X, r"layers\[0\].*code empty"),
        ({"layers": [fa.Layer((3,))]}, X, r"must be \(time,\)"),
        ({}, X.reshape(len(X), -1), "input_shape"),
        ({"input_shape": (2, 12, 12)}, X, "input_shape"),
        ({}, np.ones((60, 3, 12, 10)), "channels come last"),
        ({"layers": None}, X[:, None, :, :, 0], "channels come last"),
        ({"ridge": 0}, X, "ridge"),
        ({"mirror": "yes"}, X, "mirror"),
        ({}, spoiled(np.nan), "NaN"),
        ({}, spoiled(np.inf), "inf"),
        ({}, 0 * X, "do not vary"),
        ({}, X[1:], "y has 60 rows, but X has 59"),
    ],
)
def test_a_bad_fit_is_refused_and_changes_nothing(fitted, params, data, message):
    model = copy.copy(fitted).set_params(**params)
    with pytest.raises(ValueError, match=message):
        model.fit(data, y)
    assert np.array_equal(model.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "adam"}, "rule"),
        ({"n_epochs": 0}, "n_epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"shift": -1}, "shift"),
        ({"learning_rate": np.nan}, "learning_rate"),
        ({"validation_fraction": 1}, "validation_fraction"),
        ({"rule": "putback", "flip": True}, "gradient rule"),
        ({"y": y + 1}, "did not see"),
        ({"X": X.reshape(60, 24, 6, 2)}, "was fitted on"),
        ({"X": X[:1], "y": y[:1]}, "at least 2"),
        ({"X": spoiled(np.nan)}, "NaN"),
    ],
)
def test_bad_fine_tuning_is_refused(fitted, options, message):
    with pytest.raises(ValueError, match=message):
        fitted.finetune(**{"X": X, "y": y} | options)


def test_fine_tuning_needs_a_fit():
    with pytest.raises(NotFittedError):
        classifier().finetune(X, y)


def test_plots(fitted):
    from matplotlib.figure import Figure

    for layer, (side, across, count) in enumerate([(2, 3, 4), (4, 5, 4), (6, 7, 4)]):
        picture = fa.plot.layer_atoms(fitted, layer, n_atoms=count, ax=Figure().subplots()).images[0]
        assert picture.get_array().shape == (2 * side + 1, 2 * across + 1)
    series = fa.DeepSparseEncoder([fa.Layer((3,), 4, pool=2), fa.Layer((2,), 5)]).fit(X[..., 0])
    assert len(fa.plot.layer_atoms(series, 1, ax=Figure().subplots()).lines) == 5
    with pytest.raises(ValueError, match="not been fine-tuned"):
        fa.plot.finetuning_curve(fitted)
    tuned = copy.copy(fitted).finetune(X, y, n_epochs=2)
    lines = fa.plot.finetuning_curve(tuned, ax=Figure().subplots()).lines
    assert np.array_equal(lines[1].get_ydata(), tuned.history_["validation_loss"])
