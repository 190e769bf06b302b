"""What `train` and `predict` share: fitting data to an estimator, and judging its answers."""

from pathlib import Path
from typing import Any

import numpy as np

import fewatoms as fa

from .._core.model_file import read_state, write_state
from .._input.validation import Array
from .._io.files import replacing
from .._runtime.calls import run_on

# The metadata that marks a model trained on image files. Dark ones look like arrays with another white.
_FROM_FILES = "trained_on_image_files"


def image_shape(shape: Any) -> tuple[int, ...]:
    """A model's input as (height, width, channels)."""
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)):
        raise ValueError(f"the model takes samples of shape {shape}, not grey or RGB images")
    return (*shape, 1)[:3]


def shaped(estimator: Any, X: Array) -> Array:
    """X as the estimator takes it: the networks take images, and the others rows."""
    if isinstance(estimator, fa.DictionaryLearner | fa.SparseEncoder | fa.Whitener):
        return X.reshape(len(X), -1)
    return X[..., None] if getattr(estimator, "input_shape_", None) == (*X.shape[1:], 1) else X


def save(estimator: Any, output: Path, *, from_files: bool) -> None:
    with replacing(output) as path:
        fa.save(estimator, path)
        if from_files:
            write_state(read_state(path, run_on(1)) | {_FROM_FILES: "yes"}, path, run_on(1))


def on_trained_scale(estimator: Any, model: Path, pixels: Array) -> Array:
    """Images from 0 to 255, with the white of the values that the estimator in `model` was fitted on."""
    lowest, highest = getattr(estimator, "value_range_", (0, 255))
    # Masks and small counts are stored in files as they are.
    as_stored = pixels.dtype == np.uint8 and lowest >= 0 and pixels.max() <= highest <= 255
    if as_stored or _FROM_FILES in read_state(model, run_on(1)):
        return pixels
    white = 1 if highest < 2 else 255
    if lowest < -white / 2 or highest > 2 * white or 2 <= highest < 32:
        raise ValueError(
            f"the model was trained on values from {lowest:.3g} to {highest:.3g}, which are not pixels "
            "from 0 to 1 or to 255: convert the images in the same way, and pass them as a .npy file"
        )
    return pixels if white == 255 else pixels / np.float32(255)


def accuracy_of(classifier: Any, predicted: Array, y: Array | None) -> str | None:
    """None unless y has labels that the classifier knows. A folder gives numbers as text."""
    if y is None:
        return None
    classes = classifier.classes_
    if y.dtype.kind == "U" or classes.dtype.kind in "OU":
        y, predicted, classes = (labels.astype(str) for labels in (y, predicted, classes))
        predicted, y = predicted[y != ""], y[y != ""]
    return f"{np.mean(predicted == y):.2%} of {len(y)} samples" if np.isin(y, classes).any() else None
