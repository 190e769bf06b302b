"""A dictionary's atoms, and the course of its training."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.validation import Array, as_integer, as_rows
from .._runtime.extras import import_extra
from ._axes import as_atoms, as_count, axis_or_new, name_rows
from ._curves import curves, draw_lanes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A frame parts a bright tile from the white between tiles. Around small tiles it would hide too much.
_MOST_FRAMED_COLUMNS = 24


def atom_shape(shape: Sequence[int] | None, n_features: int) -> tuple[int, ...]:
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


def own_shades(rows: Array) -> Array:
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


def common_shades(values: Array) -> Array:
    """All values on one scale from 0 to 1. NaN stays."""
    low, high = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
    shades: Array = (values - low) / (high - low or 1)
    return shades


def draw_tiles(
    tiles: Array, n_columns: int, ax: "Axes | None", names: Sequence[object] | None = None
) -> "Axes":
    """Images (n, height, width, 1 or 3) in shades from 0 to 1, or series (n, time, channels) on one scale.

    `names` has one for each row. NaN is left blank.
    """
    ax = axis_or_new(ax)
    if tiles.ndim == 3:
        draw_lanes(tiles, np.arange(tiles.shape[1]), n_columns, ax, names, one_scale=True)
        return ax
    _, height, width, channels = tiles.shape
    image = _mosaic(np.nan_to_num(tiles, nan=1), math.ceil(len(tiles) / n_columns), n_columns)
    ax.imshow(image[..., 0] if channels == 1 else image, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    if n_columns <= _MOST_FRAMED_COLUMNS:
        down, across = np.divmod(np.flatnonzero(~np.isnan(tiles[:, 0, 0, 0])), n_columns)
        corners = np.c_[across * (width + 1), down * (height + 1)] - 0.5
        frames = import_extra("matplotlib.collections", "plot").PolyCollection(
            corners[:, None] + [(0, 0), (width, 0), (width, height), (0, height)],
            facecolors="none",
            edgecolors="0.3",
            linewidths=0.5,
            clip_on=False,
        )
        ax.add_collection(frames, autolim=False)
    ax.set(xticks=[], yticks=[], frame_on=False)
    if names is not None:
        name_rows(ax, np.arange(len(names)) * (height + 1) + (height - 1) / 2, names)
    return ax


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
        Of one atom: (height, width), (height, width, 3), or (time,) for :func:`curves`. By default a grey
        square if the size allows, else a colour square, else a curve.
    n_columns : int, optional
        By default the mosaic is about square.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> atoms(np.eye(16)).images[0].get_array().shape
    (19, 19)
    """
    rows = as_rows(as_atoms(dictionary), "dictionary")
    sizes = atom_shape(shape, rows.shape[1])
    if len(sizes) == 1:
        return curves(rows, n_columns=n_columns, ax=ax)
    columns = math.ceil(math.sqrt(len(rows))) if n_columns is None else as_count(n_columns, "n_columns")
    return draw_tiles(own_shades(rows).reshape(-1, *sizes), min(columns, len(rows)), ax)


def _trend(n_samples: Array, objectives: Array) -> Array:
    """Means over the samples within a factor of √2 of each point, which smooth more as the gains shrink."""
    totals = np.cumsum(np.r_[0, objectives * np.diff(n_samples, prepend=0)])
    counts = np.r_[0, n_samples]
    first, last = np.searchsorted(n_samples, [n_samples / math.sqrt(2), n_samples * math.sqrt(2)])
    trend: Array = (totals[last] - totals[first]) / (counts[last] - counts[first])
    return trend


def learning_curve(learner: Any, *, ax: "Axes | None" = None, **line_options: Any) -> "Axes":
    """Draw a dictionary learner's objective against the number of samples that it has seen.

    The dots are single stretches of training, and the line is their trend.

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
    n_samples, objectives = learner.history_["n_samples"], learner.history_["objective"]
    ax = axis_or_new(ax)
    (line,) = ax.plot(n_samples, _trend(n_samples, objectives), **{"linewidth": 2, **line_options})
    ax.scatter(n_samples, objectives, s=10, color=line.get_color(), alpha=0.25, linewidths=0)
    ax.set(xscale="log", xlabel="samples seen", ylabel="objective")
    return ax
