"""What `train` and `predict` share: fitting data to an estimator."""

from typing import Any

import numpy as np

import fewatoms as fa

from .._input.validation import Array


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


def on_trained_scale(estimator: Any, pixels: Array) -> Array:
    """Images from 0 to 255, with the white of the values that the estimator was fitted on."""
    lowest, highest = getattr(estimator, "value_range_", (0, 255))
    # Masks and small counts are stored in files as they are.
    as_stored = pixels.dtype == np.uint8 and lowest >= 0 and pixels.max() <= highest <= 255
    if as_stored or estimator._from_image_files:  # Dark files look like arrays with another white.
        return pixels
    white = 1 if highest < 2 else 255
    if lowest < -white / 2 or highest > 2 * white or 2 <= highest < 32:
        raise ValueError(
            f"the model was trained on values from {lowest:.3g} to {highest:.3g}, which are not pixels "
            "from 0 to 1 or to 255: convert the images in the same way, and pass them as a .npy file"
        )
    return pixels if white == 255 else pixels / np.float32(255)
