"""A dictionary's atoms, and the course of its training."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.validation import Array, as_integer, as_rows
from ._axes import axis_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _atom_shape(shape: Sequence[int] | None, n_features: int) -> tuple[int, ...]:
    if shape is None:
        for channels in (1, 3):
            side = math.isqrt(n_features // channels)
            if side * side * channels == n_features:
                return side, side, channels
        return (n_features,)
    sizes = tuple(as_integer(size, "shape") for size in shape)
    if math.prod(sizes) != n_features or min(sizes, default=0) < 1 or sizes[2:] not in ((), (1,), (3,)):
        raise ValueError(
            f"shape must be (time,) or (height, width[, 3]) with {n_features} values, got {shape}"
        )
    return (*sizes, 1) if len(sizes) == 2 else sizes


def _shades(rows: Array) -> Array:
    """Each row on its own scale from 0 to 1, with zero in the middle unless no value is negative."""
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    scaled: Array = rows / np.where(peaks > 0, peaks, 1)
    return (scaled + 1) / 2 if (rows < 0).any() else scaled


def _mosaic(tiles: Array, n_rows: int, n_columns: int) -> Array:
    """Tiles of shape (n, height, width, channels) side by side, with white lines between them."""
    padding = (0, n_rows * n_columns - len(tiles)), (0, 1), (0, 1), (0, 0)
    padded = np.pad(tiles, padding, constant_values=1)
    _, height, width, channels = padded.shape
    image = padded.reshape(n_rows, n_columns, height, width, channels).swapaxes(1, 2)
    return image.reshape(n_rows * height, n_columns * width, channels)[:-1, :-1]


def atoms(
    dictionary: Any,
    shape: Sequence[int] | None = None,
    *,
    n_columns: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw atoms as a mosaic, row by row, each scaled to its own largest value.

    Parameters
    ----------
    dictionary : array of shape (n_atoms, n_features), or a fitted model with ``components_``
    shape : tuple of int, optional
        Of one atom: (height, width), (height, width, 3), or (time,) to draw curves. By default a grey square
        if the size allows, else a colour square, else a curve.
    n_columns : int, optional
        By default the mosaic is about square.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> atoms(np.eye(16)).images[0].get_array().shape
    (19, 19)
    """
    rows = as_rows(dictionary.components_ if hasattr(dictionary, "fit") else dictionary, "dictionary").astype(
        float
    )
    if rows.size == 0 or not np.isfinite(rows).all():
        raise ValueError("dictionary must have at least one atom, and no NaN or infinity")
    sizes = _atom_shape(shape, rows.shape[1])
    columns = math.ceil(math.sqrt(len(rows))) if n_columns is None else as_integer(n_columns, "n_columns")
    if columns < 1:
        raise ValueError(f"n_columns must be at least 1, got {columns}")
    columns = min(columns, len(rows))
    ax = axis_or_new(ax)
    if len(sizes) == 1:
        down, across = np.divmod(np.arange(len(rows)), columns)
        x, y = across + np.linspace(0, 0.9, sizes[0])[:, None], 0.9 * _shades(rows).T - down
        ax.plot(x, y, color="C0", linewidth=1)
    else:
        image = _mosaic(_shades(rows).reshape(-1, *sizes), math.ceil(len(rows) / columns), columns)
        ax.imshow(
            image[..., 0] if sizes[2] == 1 else image, cmap="gray", vmin=0, vmax=1, interpolation="nearest"
        )
    ax.set_axis_off()
    return ax


def learning_curve(learner: Any, *, ax: "Axes | None" = None, **line_options: Any) -> "Axes":
    """Draw a dictionary learner's objective against the number of samples that it has seen.

    Parameters
    ----------
    learner : fitted DictionaryLearner
    ax : matplotlib.axes.Axes, optional
    **line_options
        Passed to ``ax.plot``, such as ``label``.

    Examples
    --------
    >>> from fewatoms import DictionaryLearner
    >>> learning_curve(DictionaryLearner(4).fit(np.eye(8))).get_ylabel()
    'objective'
    """
    if not hasattr(type(learner), "objective_history_"):
        raise TypeError(f"learner must be a fitted DictionaryLearner, got {type(learner).__name__}")
    history = learner.history_
    ax = axis_or_new(ax)
    ax.plot(history["n_samples"], history["objective"], **{"marker": ".", **line_options})
    ax.set(xlabel="samples seen", ylabel="objective")
    return ax
