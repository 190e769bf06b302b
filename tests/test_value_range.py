"""A model refuses pixels on another scale than it was trained on, and nothing else."""

import numpy as np
import pytest
from fitted_models import LABELS, NAMES, ROWS, fitted, targets, unfitted
from sklearn.datasets import load_breast_cancer

import fewatoms as fa

BYTES = ROWS
UNIT = ROWS / np.float32(255)
WORDS = ROWS.astype(np.uint16) * 257
SCALES = {"unit": UNIT, "bytes": BYTES, "words": WORDS}
SENSITIVE = ["online", "whitener", "contrastive", "deep_encoder", "deep_classifier", "deep_regressor"]


def trained_on(X, name="contrastive"):
    model = unfitted(name)
    if name == "online":
        model.set_params(coder__alpha=X.max() / 12)
    return model.fit(X, targets(model)[: len(X)])


def answer(model, X):
    return (getattr(model, "predict", None) or model.transform)(X)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "encoder"])
def test_the_range_is_recorded_widened_saved_and_reset(name, tmp_path):
    model = fitted(name)
    assert model.value_range_ == (ROWS[:64].min(), ROWS[:64].max())
    if go_on := getattr(model, "partial_fit", None) or getattr(model, "finetune", None):
        go_on(ROWS * 1.5 - 3, targets(model))
        assert model.value_range_ == (-3, ROWS.max() * 1.5 - 3)
    fa.save(model, tmp_path / "model")
    assert fa.load(tmp_path / "model").value_range_ == model.value_range_
    assert model.fit(ROWS + 1.0, targets(model)).value_range_ == (1, ROWS.max() + 1)


@pytest.mark.parametrize("name", SENSITIVE)
@pytest.mark.parametrize(
    ("trained", "given", "fix"),
    [
        ("bytes", "unit", r"X \* 255"),
        ("unit", "bytes", "X / 255"),
        ("bytes", "words", "X / 257"),
        ("words", "bytes", r"X \* 257"),
        ("unit", "words", "X / 65535"),
        ("words", "unit", r"X \* 65535"),
    ],
)
def test_another_scale_is_refused_with_the_fix(name, trained, given, fix):
    model = trained_on(SCALES[trained], name)
    for X in (SCALES[given], SCALES[given][:1]):
        with pytest.raises(ValueError, match=f"another scale.*{fix}"):
            answer(model, X)


@pytest.mark.parametrize("name", ["online", "ksvd", "whitener", "contrastive", "deep_classifier"])
def test_training_does_not_go_on_at_another_scale(name):
    model = trained_on(BYTES, name)
    with pytest.raises(ValueError, match="another scale"):
        (getattr(model, "partial_fit", None) or model.finetune)(UNIT, LABELS)
    assert model.value_range_ == (0, BYTES.max())


def test_resampled_and_binary_pixels_are_recognized_too():
    blurred = (UNIT + np.roll(UNIT, 1, axis=1) * 0.37) / 1.37
    for trained, given in [(BYTES, blurred), (blurred * 255, UNIT), (blurred, (BYTES > 99) * 255)]:
        with pytest.raises(ValueError, match="another scale"):
            trained_on(trained).predict(given)


@pytest.mark.parametrize("name", ["ksvd", "map", "paper"])
def test_models_for_which_scale_does_not_matter_take_any(name):
    assert answer(trained_on(BYTES, name), UNIT).shape[0] == len(UNIT)


@pytest.mark.parametrize("scale", SCALES)
def test_dark_blank_and_outlying_input_is_taken(scale):
    X = SCALES[scale]
    model = trained_on(X)
    spiked, missing = X.astype(float), X[:1].astype(float)
    spiked[:, 3] = 200 * spiked[:, 3]
    missing[:, :30] = 9999
    dark = [X[:1] * 0.003, X[:1] / 100, X[:1] // 200, X // 200, 0 * X, 0 * X + 1, X[:0]]
    for ordinary in (*dark, spiked, missing, X[:1] * 101.3, np.vstack([X, X[:9] * 200.0]), X * 3.0):
        assert len(model.predict(ordinary)) == len(ordinary)


def test_tables_take_small_rows_and_survive_an_outlier_in_training():
    table = load_breast_cancer().data[:96]
    small = np.random.default_rng(0).random((96, 30))
    assert len(trained_on(table).predict(small[:1].round(1))) == 1
    assert len(trained_on(np.vstack([small[1:], 250 * small[:1]])).predict(small)) == 96


@pytest.mark.parametrize(
    "stream",
    [
        [BYTES * 0.7**step for step in range(25)],
        [UNIT * 2.0**step for step in range(18)],
        [UNIT, UNIT + 100, UNIT + 5000],
        [BYTES // 200, BYTES],
        [0 * BYTES, BYTES[:1] // 200 * 1.0, BYTES],
    ],
    ids=["fading", "growing", "shifting", "after dark frames", "after blank frames"],
)
def test_a_drifting_stream_is_taken(stream):
    model = fa.Whitener()
    for batch in stream:
        model.partial_fit(batch)
    assert model.value_range_ == (0, max(batch.max() for batch in stream))


@pytest.mark.parametrize("name", ["online", "whitener"])
def test_a_fit_on_a_dask_array_forgets_the_earlier_scale(name):
    da = pytest.importorskip("dask.array")
    model = trained_on(UNIT, name).fit(da.from_array(BYTES, chunks=(48, -1)))
    assert model.transform(BYTES).shape[0] == len(BYTES)
