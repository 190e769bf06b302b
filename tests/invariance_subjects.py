"""Each estimator and function on small data, under a Change: the rows of the table in test_invariance.py.

A subject undoes the change in what it returns, so that the outcomes of any two changes can be compared.
"""

from typing import NamedTuple

import numpy as np
from fitted_models import dense
from sklearn.base import clone
from sklearn.datasets import load_digits, load_sample_image, load_wine
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import minmax_scale

import fewatoms as fa


class Outcome(NamedTuple):
    answers: np.ndarray
    score: float | None = None


class Data(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def _bytes(values):
    return np.rint(values).clip(0, 255)


def _split(X, y, n_train):
    train, test = np.split(np.random.default_rng(0).permutation(len(X)), [n_train])
    return Data(_bytes(X[train]), y[train], _bytes(X[test]), y[test])


def _series(n):
    """Three channels, of which only the first has the class: its pitch."""
    random = np.random.default_rng(0)
    classes = np.arange(n) % 3
    pitches = np.column_stack([0.4 + 0.3 * classes, random.uniform(0.4, 1, (n, 2))])
    waves = np.sin(np.arange(32)[:, None] * pitches[:, None] + random.uniform(0, 7, (n, 1, 3)))
    return 128 + 70 * waves + random.normal(0, 15, waves.shape), classes


_PHOTOGRAPH = load_sample_image("china.jpg").astype(float)
_patches = fa.patches.sample(_PHOTOGRAPH[100:, :320, 1], 6, 2000, random_state=0)
_digits, _wine = load_digits(), load_wine()

PATCHES = _split(_patches, (_patches.mean(axis=1) // 26).astype(int), 1500)
SIGNALS, BRIGHTNESS, ATOMS = PATCHES.X[:60], PATCHES.y[:60], PATCHES.X_test[:80]
DIGITS = _split(15 * _digits.images, _digits.target, 600)
FEW_DIGITS = Data(DIGITS.X[:150], DIGITS.y[:150], DIGITS.X_test[:200], DIGITS.y_test[:200])
WINE = _split(255 * minmax_scale(_wine.data), _wine.target, 100)
SERIES = _split(*_series(300), 150)
ONE_CHANNEL = Data(SERIES.X[:60, :, 0], SERIES.y[:60], SERIES.X_test[:60, :, 0], SERIES.y_test[:60])
CLEAN = _PHOTOGRAPH[150:198, 150:198]
NOISY = _bytes(CLEAN + np.random.default_rng(0).normal(0, 20, CLEAN.shape))


def _trained(model, change, data, targets=None):
    model = clone(model).set_params(n_threads=1)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    X, picks = change.rows(data.X, data.y), change.picks(data.y)
    y = np.array(change.names)[data.y] if targets is None else targets
    y = y[np.where(picks < 0, np.arange(len(picks)) % len(y), picks)]  # Blank rows come in every class.
    if change.cuts is None:
        return model.fit(X, y)
    for part in np.split(np.arange(len(X)), [cut for cut in change.cuts if cut < len(X)]):
        model.partial_fit(X[part], y[part])
    return model


def _squared_errors(change, X, codes, atoms):
    return ((change.values(X) - codes.astype(float) @ atoms.astype(float)) ** 2).sum(axis=1) / change.unit**2


def coder(code, alpha=0):
    """`code` takes signals, atoms and alpha. The score is the objective."""

    def run(change):
        atoms = change.values(ATOMS)
        codes = dense(code(change.rows(SIGNALS, BRIGHTNESS), atoms, alpha * change.unit**2))
        codes = change.in_given_order(codes, BRIGHTNESS)
        errors = _squared_errors(change, SIGNALS, codes, atoms)
        return Outcome(codes, errors.mean() / 2 + alpha * np.abs(codes).sum(axis=1).mean())

    return run


def ends_of_paths(X, D, alpha):
    return np.vstack([fa.lasso_path(x, D, alpha)[1].toarray()[-1] for x in X])


def learner(model):
    """The score is the squared error of held-out patches."""

    def run(change):
        fitted = _trained(model, change, PATCHES)
        codes = fitted.transform(change.values(PATCHES.X_test))
        return Outcome(
            fitted.components_, _squared_errors(change, PATCHES.X_test, codes, fitted.components_).mean()
        )

    return run


def whitener(model):
    """Whitening is defined up to a rotation, so the answers are the products of held-out rows."""

    def run(change):
        white = _trained(model, change, WINE).transform(change.values(WINE.X_test)).astype(float)
        return Outcome(white @ white.T)

    return run


def cell_map(model):
    """The score is the quantization error."""

    def run(change):
        fitted = _trained(model, change, DIGITS)
        return Outcome(fitted.components_, fitted.quantization_error(change.values(DIGITS.X_test)))

    return run


def euclidean_map(model):
    """As cell_map, in the original units."""

    def run(change):
        fitted = _trained(model, change, DIGITS)
        error = fitted.quantization_error(change.values(DIGITS.X_test))
        return Outcome(change.original(fitted.components_), error / change.unit)

    return run


def classifier(model, data, finetune=False):
    """The answers are probabilities, and the score is the accuracy."""

    def run(change):
        fitted, names = _trained(model, change, data), np.array(change.names)[: data.y.max() + 1]
        if finetune:
            fitted.finetune(change.values(data.X), names[data.y], n_epochs=2)
        probabilities = fitted.predict_proba(change.values(data.X_test))
        accuracy = np.mean(fitted.classes_[probabilities.argmax(axis=1)] == names[data.y_test])
        return Outcome(probabilities[:, np.searchsorted(fitted.classes_, names)], accuracy)

    return run


def regressor(model, data):
    """The targets change their units and offset along with X. The score is R²."""

    def run(change):
        fitted = _trained(model, change, data, data.y * change.unit + change.offset)
        values = (fitted.predict(change.values(data.X_test)) - change.offset) / change.unit
        return Outcome(values, 1 - np.mean((values - data.y_test) ** 2) / data.y_test.var())

    return run


def encoder(model, data):
    """The score is the accuracy of a linear classifier on the features."""

    def run(change):
        fitted = _trained(model, change, data)
        train, test = (fitted.transform(change.values(X)).astype(float) for X in (data.X, data.X_test))
        return Outcome(test, RidgeClassifier().fit(train, data.y).score(test, data.y_test))

    return run


def denoised(change):
    """Blank rows are a black band above the picture. The score is the squared error."""
    band = change.blanks * len(NOISY) // 2
    result = fa.denoise(change.values(np.pad(NOISY, ((band, 0), (0, 0), (0, 0)))), n_threads=1)
    picture = change.original(result[band:])
    return Outcome(picture, np.mean((picture - CLEAN) ** 2))


def inpainted(change):
    """The score is the squared error."""
    known = np.random.default_rng(0).random(CLEAN.shape[:2]) < 0.6
    picture = change.original(fa.inpaint(change.values(CLEAN), known, n_threads=1))
    return Outcome(picture, np.mean((picture.astype(float) - CLEAN) ** 2))


def _by_image(change, results, shape):
    return Outcome(change.in_given_order(change.original(results.reshape(-1, *shape)), FEW_DIGITS.y))


def extracted(change):
    patches = fa.patches.extract(change.rows(FEW_DIGITS.X, FEW_DIGITS.y), (3, 8), 2)
    return _by_image(change, patches, (9, 8))


def sampled(change):
    patches = fa.patches.sample(change.values(FEW_DIGITS.X), (3, 8), 50, random_state=0)
    return Outcome(change.original(patches.reshape(-1, 8)))


def rebuilt(change):
    """Each digit's 8 lines stand for the overlapping patches of a series."""
    lines = change.rows(FEW_DIGITS.X, FEW_DIGITS.y)
    series = fa.patches.rebuild(change.layout(lines.reshape(-1, 8)), (len(lines), 22), (8,), 2)
    return _by_image(change, series, (22,))


def normalized(change):
    return Outcome(
        change.in_given_order(fa.patches.normalize_contrast(change.rows(SIGNALS, BRIGHTNESS)), BRIGHTNESS)
    )
