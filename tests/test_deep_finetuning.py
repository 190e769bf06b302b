"""Fine-tuning never leaves a network clearly worse, and follows data that have changed."""

import copy

import numpy as np
import pytest
from deep_networks import classifier, gratings, same_state
from sklearn.datasets import load_digits

import fewatoms as fa
from fewatoms._networks.deep.checkpoints import Store

each_rule = pytest.mark.parametrize("rule", ["gradient", "putback"])

ORDER = np.random.default_rng(0).permutation(1797)
IMAGES, DIGITS = load_digits().images[ORDER].astype(np.float32), load_digits().target[ORDER]
OLD, NEW, TEST = ((IMAGES[part], DIGITS[part]) for part in (slice(600), slice(600, 1400), slice(1400, None)))


def tones(count, seed, lowest=300):
    rng = np.random.default_rng(seed)
    hertz = rng.uniform(lowest, 1000, count)
    waves = np.sin(hertz[:, None] / 1000 * np.arange(24) + rng.uniform(0, 7, (count, 1)))
    return rng.normal(waves, 0.2), hertz


def mixed_up(X, y, share):
    rng = np.random.default_rng(0)
    return X, np.where(rng.random(len(y)) < share, rng.permutation(y), y)


def rows(data, which):
    return data[0][which], data[1][which]


def tuned(model, data, rule, **options):
    return copy.copy(model).finetune(*data, rule, **options)


@pytest.fixture(scope="module")
def reader():
    layer = fa.Layer((3, 3), 16, fa.LassoCoder(0.2, positive=True), pool=2, sqrt=True, n_windows=2000)
    return classifier([layer]).fit(*OLD)


@pytest.fixture(scope="module")
def tuner():
    layers = [fa.Layer((12,), 16, pool=13, n_windows=2000)]
    return fa.DeepSparseRegressor(layers, mirror=False, random_state=0, n_threads=1).fit(*tones(400, 0))


MISLEADING_DIGITS = {
    "two samples": rows(NEW, slice(2)),
    "few samples": rows(NEW, slice(50)),
    "few of the fit's samples": rows(OLD, slice(120)),
    "one class": rows(NEW, NEW[1] == 8),
    "three classes": rows(NEW, np.isin(NEW[1], [3, 8, 9])),
    "mostly two classes": rows(NEW, np.isin(NEW[1], [1, 8]) | (np.arange(800) < 20)),
    "noisy labels": mixed_up(*NEW, 0.4),
    "random labels": mixed_up(*rows(NEW, slice(300)), 1),
    "the fit's samples": OLD,
    "the fit's inputs with noisy labels": mixed_up(*OLD, 0.4),
}

MISLEADING_TONES = {
    "few samples": tones(30, 1),
    "part of the range": tones(400, 1, lowest=850),
    "some wrong targets": mixed_up(*tones(600, 1), 0.3),
    "random targets": mixed_up(*tones(600, 1), 1),
    "the fit's samples": tones(400, 0),
    "the fit's inputs with random targets": mixed_up(*tones(400, 0), 1),
}


@each_rule
@pytest.mark.parametrize("data", MISLEADING_DIGITS.values(), ids=MISLEADING_DIGITS)
def test_a_classifier_gets_no_worse(reader, data, rule):
    assert tuned(tuned(reader, data, rule), data, rule).score(*TEST) > reader.score(*TEST) - 0.01


@each_rule
@pytest.mark.parametrize("data", MISLEADING_TONES.values(), ids=MISLEADING_TONES)
def test_a_regressor_gets_no_worse(tuner, data, rule):
    test = tones(400, 2)
    assert tuned(tuned(tuner, data, rule), data, rule).score(*test) > tuner.score(*test) - 0.01


@each_rule
def test_the_start_is_the_network_as_it_is(reader, rule):
    X, y = rows(NEW, slice(50))
    model = tuned(reader, (X, y), rule, n_epochs=1)
    loss = 0.9 * model.history_["training_loss"][0] + 0.1 * model.history_["validation_loss"][0]
    assert loss == pytest.approx(reader.loss_gradient(X, y)[0], rel=1e-4)
    assert model.best_epoch_ == 0
    assert np.array_equal(model.predict_proba(X), reader.predict_proba(X))


@each_rule
def test_changed_data_are_followed(reader, tuner, rule):
    def turned(X, y):
        return X.swapaxes(1, 2), y

    assert reader.score(*turned(*TEST)) < 0.4
    assert tuned(reader, turned(*rows(NEW, slice(400))), rule).score(*turned(*TEST)) > 0.9

    assert tuned(reader, turned(*rows(NEW, slice(100))), rule).score(*turned(*TEST)) > 0.7

    def recalibrated(X, y):
        return X, y / 2 + 900

    model = tuned(tuner, recalibrated(*tones(300, 1)), rule)
    assert model.score(*recalibrated(*tones(400, 2))) > tuner.score(*tones(400, 2)) - 0.03


def test_flips_and_shifts_are_chosen_where_the_labels_survive_them(reader):
    assert tuned(reader, OLD, "gradient", n_epochs=1).augmentation_ == {"flip": False, "shift": 0}
    assert tuned(reader, OLD, "gradient", n_epochs=1, flip=True, shift=2).augmentation_ == {
        "flip": True,
        "shift": 2,
    }
    X, y = gratings(400, noise=0.4)
    layers = [fa.Layer((3, 3), 12, fa.OMPCoder(1, positive=True), pooling="mean", pool=10, n_windows=2000)]
    # A mirror turns class 0 into class 2, and leaves class 1 as it is.
    for labels, flip in (y, False), (y == 1, True):
        model = classifier(layers).fit(X, labels).finetune(X, labels, n_epochs=1)
        assert model.augmentation_ == {"flip": flip, "shift": 1}


@each_rule
@pytest.mark.parametrize("offset", [0, 1], ids=["stays", "moves"])
def test_new_samples_resume_from_checkpoints(reader, rule, offset, tmp_path, monkeypatch):
    data = NEW[0][:200], (NEW[1][:200] + offset) % 10
    expected, save = tuned(reader, data, rule, n_epochs=2), Store.save
    assert (expected.best_epoch_ > 0) == bool(offset)

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Store, "save", save_and_stop)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            tuned(reader, data, rule, n_epochs=2, checkpoint=tmp_path)
    assert same_state(tuned(reader, data, rule, n_epochs=2, checkpoint=tmp_path), expected)
