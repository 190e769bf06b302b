"""The default network reads series and images in any layout, units and length."""

import copy

import numpy as np
import pytest
from deep_networks import classifier
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score

import fewatoms as fa


def default(**params):
    return fa.DeepSparseClassifier(random_state=0, n_threads=1, **params)


def score_on_second_half(X, y, model=None):
    half = len(y) // 2
    return (model or default()).fit(X[:half], y[:half]).score(X[half:], y[half:])


def tones(count=120, length=100, channels=3, pitches=(0.3, 0.5, 0.8), noise=0.6):
    """Channels of noise. The first also holds one of the tones."""
    rng = np.random.default_rng(0)
    y, X = np.arange(count) % len(pitches), rng.normal(0, noise, (count, length, channels))
    X[..., 0] += np.sin(np.take(pitches, y)[:, None] * np.arange(length) + rng.uniform(0, 7, (count, 1)))
    return X.astype(np.float32), y


def walks(*shape, axes):
    values = np.random.default_rng(0).normal(size=(30, *shape))
    for axis in axes:
        values = values.cumsum(axis)
    return values


@pytest.mark.parametrize(
    ("X", "layout"),
    [
        (walks(20, 12, axes=[1]), "time_first"),
        (walks(20, 12, axes=[1]) * np.logspace(-6, 6, 12), "time_first"),
        (walks(10, 30, axes=[1]), "time_first"),
        (walks(20, 20, axes=[1]), "time_first"),
        (walks(12, 20, axes=[2]), "time_last"),
        (walks(40, 3, axes=[]), "time_first"),
        (walks(3, 40, axes=[]), "time_last"),
        (walks(50, 9, axes=[1, 2]), "time_first"),
        (walks(9, 22, axes=[1, 2]), "image"),
        (walks(9, 12, axes=[]), "image"),
        (load_digits().images[:3], "image"),
    ],
)
def test_the_layout_follows_from_the_data(X, layout):
    model = fa.DeepSparseEncoder(random_state=0).fit(X)
    assert model.layout_ == layout
    again = clone(model).set_params(layers=model.layers_).fit(X)
    assert np.array_equal(again.transform(X[:2]), model.transform(X[:2]))


def test_the_layout_and_units_of_channels_do_not_matter():
    X, y = tones()
    model = default().fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.95
    expected = model.decision_function(X[60:])
    for same in X.swapaxes(1, 2), X[:, None], X[:, :, None], X * np.float32([2**-9, 2**12, 1]):
        assert_allclose(default().fit(same[:60], y[:60]).decision_function(same[60:]), expected, atol=1e-5)
    assert score_on_second_half(X + np.float32([0, 1000, -50]), y) > 0.95


def test_a_tone_is_found_among_many_channels():
    assert score_on_second_half(*tones(channels=20)) > 0.9


@pytest.mark.parametrize("layout", ["time_first", "time_last"])
def test_a_square_series_is_known_through_its_noise(layout):
    X, _ = tones(length=24, channels=24)
    assert fa.DeepSparseEncoder().fit(X if layout == "time_first" else X.swapaxes(1, 2)).layout_ == layout


def test_slow_waves_are_found_in_long_noisy_series():
    X, y = tones(60, 800, 1, pitches=(0.02, 0.03, 0.045), noise=2)
    assert score_on_second_half(X, y) > 0.9


def unequal_tones():
    X, y = tones(channels=2)
    lengths = np.random.default_rng(0).integers(40, 100, len(X))
    return [series[:length] for series, length in zip(X, lengths, strict=True)], y


@pytest.mark.parametrize("form", [lambda x: x, lambda x: x.T, lambda x: x[:, 0].tolist()])
def test_series_may_differ_in_length(form, tmp_path):
    X, y = unequal_tones()
    X = list(map(form, X))
    fa.save(default().fit(X[:60], y[:60]), tmp_path / "model")
    model = fa.load(tmp_path / "model")
    assert model.score(X[60:], y[60:]) > 0.9
    assert np.array_equal(model.features(X[3:4]), model.features(X[:5])[3:4])
    longer, labels = tones(12, 400, channels=2)
    assert model.score(np.array(list(map(form, longer))), labels) > 0.9
    assert np.isfinite(model.features([form(longer[0, :1])])).all()


def test_unequal_series_are_split_and_fine_tuned():
    X, y = unequal_tones()
    assert cross_val_score(default(), np.array(X, object), y, cv=2).min() > 0.9
    model, moved = default().fit(X[:60], y[:60]), (y + 1) % 3
    for rule in "gradient", "putback":
        assert copy.copy(model).finetune(X[60:], moved[60:], rule, n_epochs=1).score(X[:60], moved[:60]) > 0.7


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        ([np.ones((9, 2)), np.ones((8, 3))], {}, r"X\[1\] is \(8, 3\)"),
        ([np.ones((9, 9, 3)), np.ones((8, 9, 3))], {}, "only in the length of a series"),
        ([np.arange(9), []], {}, "series 1 of X is empty"),
        ([np.arange(9), [1, np.nan]], {}, "series 1 of X contains NaN"),
        ([np.arange(9), np.ma.masked_less([1, 2], 2)], {}, "masked"),
        ([np.eye(9), np.eye(9)[1:]], {"layers": [fa.Layer((2, 2))]}, "must be series"),
    ],
)
def test_other_unequal_samples_are_refused(X, params, message):
    with pytest.raises(ValueError, match=message):
        default(**params).fit(X, [0, 1])


GRADES = np.arange(120) % 4
NOISE = np.random.default_rng(0).normal(size=(120, 16, 16, 3)).astype(np.float32)


@pytest.mark.parametrize(
    "X",
    [
        NOISE[..., 0] + GRADES[:, None, None],
        NOISE[..., 0] * 1.5 ** GRADES[:, None, None],
        NOISE + np.eye(4, 3)[GRADES, None, None] / 2,
        NOISE[:, :1, :1, 0] / 10 + np.ones((16, 16)) * GRADES[:, None, None],
        NOISE[:, :4, :, 0].reshape(120, -1) + GRADES[:, None],
    ],
    ids=["level", "scale", "colour", "flat", "series"],
)
def test_what_contrast_normalization_removes_reaches_the_head(X):
    assert score_on_second_half(X.astype(np.float32), GRADES, default(mirror=False)) > 0.93


def test_classes_that_lie_far_apart_are_told_with_confidence():
    X, y = NOISE[..., 0] + 4 * (GRADES[:, None, None] % 2), GRADES % 2
    doubts = default(mirror=False).fit(X[:40], y[:40]).predict_proba(X[40:])[np.arange(80), 1 - y[40:]]
    assert 1e-5 < doubts.mean() < 2e-3


def test_a_linear_target_is_learned_as_well_as_by_ridge_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 40))
    y = X @ rng.normal(size=40) + rng.normal(0, 0.5, 300)
    ours = score_on_second_half(X, y, fa.DeepSparseRegressor(random_state=0))
    assert ours > score_on_second_half(X, y, RidgeCV()) - 0.01


@pytest.mark.parametrize("noise", [0, 0.02])
def test_blank_windows_are_not_learned_from(noise):
    rng, digits = np.random.default_rng(0), load_digits().images[:60]
    layers = [fa.Layer((3, 3), 8, contrast_floor=0.1, whiten="zca", pool=50, n_windows=3000)]
    near, far = (
        fa.DeepSparseEncoder(layers, random_state=0).fit(
            rng.normal(np.pad(digits, [(0, 0), (n, n), (n, n)]), noise)
        )
        for n in (2, 40)
    )
    for name in "epsilon", "scale":
        assert far.preprocessing_[0][name] == pytest.approx(near.preprocessing_[0][name], rel=0.1)


def test_the_default_does_without_layers_that_have_nothing_to_learn():
    sizes = np.arange(1.0, 21)
    X = sizes[:, None] * (-1) ** np.arange(64)  # The mean of two steps is 0.
    model = fa.DeepSparseRegressor(random_state=0).fit(X, sizes)
    assert {layer.dilation for layer in model.layers_ if layer.smooth} == {1}
    assert model.score(X, sizes) > 0.99


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ([fa.Layer((3,), 4), fa.Layer((3,), 4, dilation=2)], r"layers\[1\]: dilation"),
        ([fa.Layer((3, 3), 4, dilation=2)], "read a series"),
        ([fa.Layer((3,), 4, dilation=50)], "does not fit"),
        ([fa.Layer((3,), 4), fa.Layer((3,), 4, levels=2)], "only the first"),
        ([fa.Layer((3,), 4, levels=101)], "more cells than the input"),
    ],
)
def test_options_that_do_not_suit_a_layer_are_refused(layers, message):
    with pytest.raises(ValueError, match=message):
        classifier(layers).fit(*tones(6))
