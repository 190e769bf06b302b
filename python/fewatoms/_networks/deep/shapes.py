"""The shapes in which images and series arrive, and those in which the core takes them."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..._input.validation import Array, as_real_array, as_stored_array

Shape: TypeAlias = tuple[int, ...]


class Series(NamedTuple):
    """Series of any lengths, end to end."""

    steps: Array
    starts: Array


Inputs: TypeAlias = Array | Series


def unequal_samples(X: Any) -> list[Array] | None:
    """The samples of a list, or of an array of arrays, if they differ in shape."""
    if not (isinstance(X, list | tuple) or (getattr(X, "dtype", None) == "O" and X.ndim == 1)):
        return None
    if len({np.shape(sample) for sample in X}) < 2:
        return None
    return [as_real_array(sample, f"X[{number}]") for number, sample in enumerate(X)]


def joined(samples: list[Array], time_last: bool) -> Series:
    """Samples of shape (time,) or (time, channels), or with `time_last` (channels, time)."""
    series = [sample.T if time_last else sample for sample in samples]
    for number, steps in enumerate(series):
        if steps.ndim not in (1, 2) or steps.shape[1:] != series[0].shape[1:]:
            raise ValueError(
                "the samples of X may differ only in the length of a series, but "
                f"X[0] is {samples[0].shape} and X[{number}] is {samples[number].shape}"
            )
    steps = np.concatenate(series)
    return Series(steps[:, None] if steps.ndim == 1 else steps, np.cumsum([0, *map(len, series)]))


def usual_shape(series: Series, like: Array, time_last: bool) -> Shape:
    """The shape of sample that the layers are laid out for. One very long series does not set it."""
    lengths = np.diff(series.starts)
    shape = (int(min(lengths.max(), 2 * lengths.mean())), series.steps.shape[1])[: like.ndim]
    return shape[::-1] if time_last else shape


def flattened(X: Any) -> tuple[ArrayLike, Shape | None]:
    """X with one row per sample, and the shape of a sample if it was not a row already."""
    if hasattr(X, "columns"):
        return X, None
    array = as_stored_array(list(X) if _holds_arrays(X) else X, "X")
    if array.ndim <= 2:
        return array, None
    return array.reshape(len(array), math.prod(array.shape[1:])), array.shape[1:]


def _holds_arrays(X: Any) -> bool:
    return getattr(X, "dtype", None) == "O" and X.ndim == 1 and any(map(np.ndim, X))


def map_shape(shape: Shape, n_axes: int) -> Shape:
    """(height, width, channels), where a series has height 1."""
    if n_axes == 1 and len(shape) == 3 and 1 in shape[:2]:
        return 1, shape[0] * shape[1], shape[2]
    if len(shape) - n_axes not in (0, 1):
        wanted = (
            "(time,) or (time, channels)" if n_axes == 1 else "(height, width) or (height, width, channels)"
        )
        raise ValueError(
            f"each sample of X must be {wanted} for these layers, got {shape}. Flat rows need input_shape."
        )
    return ((1,) * (2 - n_axes) + shape + (1,))[:3]


def refuse_channels_first(shape: Shape) -> None:
    # One line of several channels is a series, so only a square one is taken for a grey image.
    if len(shape) == 3 and min(shape[1:]) >= 8 and (shape[0] in (3, 4) or shape == (1, shape[1], shape[1])):
        raise ValueError(
            f"the samples of X are {shape}, like (channels, height, width), but channels come last: "
            f"pass np.moveaxis(X, 1, -1). If there really are {shape[2]} channels, set input_shape={shape}."
        )
