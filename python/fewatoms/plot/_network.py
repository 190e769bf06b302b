"""The cells of a winner-take-all map or a bidirectional classifier."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._input.validation import Array, as_choice
from .._runtime.extras import import_extra
from .._runtime.seeds import RandomState
from ._axes import as_count, axis_or_new
from ._dictionary import atom_shape, atoms, common_shades, draw_tiles, own_shades

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_CLASSES = 20


def _require(model: Any, method: str, kind: str = "BidirectionalClassifier") -> None:
    if not hasattr(model, method):
        raise TypeError(f"model must be a fitted {kind}, got {type(model).__name__}")


def _as_picture(shape: Sequence[int]) -> tuple[int, ...]:
    """Planes that are not colours are stacked."""
    *leading, last = shape
    return tuple(shape) if len(leading) == 2 and last in (1, 3) else (math.prod(leading), last)


def _as_tiles(model: Any, rows: Array, shape: tuple[int, ...] | None) -> Array:
    """Cells or imagined inputs, for `draw_tiles`. The default `shape` is that of the training images."""
    if shape is None and len(model.input_shape_) > 1:
        shape = model.input_shape_
        if len(shape) == 3 and shape[0] == 3 < min(shape[1:]):  # The colours come first.
            rows = np.moveaxis(rows.reshape(-1, *shape), 1, -1).reshape(rows.shape)
            shape = (*shape[1:], 3)
        shape = _as_picture(shape)
    sizes = atom_shape(shape, rows.shape[1])
    lengths = np.linalg.norm(rows, axis=1)
    if np.allclose(lengths[lengths > 0], 1, atol=1e-3):  # They hold only directions.
        shades = own_shades(rows)
    else:
        # Cells that rivals have pushed away overshoot the data, and would leave all others grey.
        shades = common_shades(rows.clip(*getattr(model, "value_range_", (-np.inf, np.inf))))
    return rows[..., None] if len(sizes) == 1 else shades.reshape(-1, *sizes)


def cells(
    model: Any,
    shape: tuple[int, ...] | None = None,
    *,
    layer: int = 0,
    order: Literal["grid", "updates"] = "grid",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each cell's bottom-up weights or, above a local layer, the image that it stands for.

    Cells in the units of the input share one scale, within the range of the training values.

    Parameters
    ----------
    model : fitted WinnerTakeAllMap or BidirectionalClassifier
    shape : tuple of int, optional
        Of one tile, as for :func:`atoms`. By default that of the training images, or of the grid below.
    layer : int
    order : "grid" or "updates"
        As the cells lie, or row by row from the most updated to the least.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> cells(fa.WinnerTakeAllMap(grid=(2, 3)).fit(np.eye(16))).images[0].get_array().shape
    (9, 14)
    """
    _require(model, "update_counts", "WinnerTakeAllMap or BidirectionalClassifier")
    weights = model.weights(layer)
    if as_choice(order, "order", ("grid", "updates")) == "updates":
        weights = weights[np.argsort(-model.update_counts(layer).ravel(), kind="stable")]
    columns = model.grids_[layer][1]
    if layer > 0:
        return atoms(weights, shape or model.grids_[layer - 1], n_columns=columns, ax=ax)
    return draw_tiles(_as_tiles(model, weights, shape), columns, ax)


def local_filters(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the filters of a classifier's local layer, as they lie on their grid.

    Examples
    --------
    >>> images = np.random.default_rng(0).normal(size=(8, 16, 16))
    >>> model = fa.BidirectionalClassifier(local=True).fit(images, [0, 1] * 4)
    >>> local_filters(model).images[0].get_array().shape
    (47, 47)
    """
    _require(model, "local_features")
    if (filters := model.local_filters_) is None:
        raise ValueError("model has no local layer: it takes whole inputs")
    rows, columns, *window = filters.shape
    return atoms(filters.reshape(rows * columns, -1), _as_picture(window), n_columns=columns, ax=ax)


def class_map(model: Any, *, layer: int = 0, ax: "Axes | None" = None) -> "Axes":
    """Colour each cell of a classifier's `layer` by its class. Cells not yet in use stay blank.

    Examples
    --------
    >>> class_map(fa.BidirectionalClassifier([(2, 3)]).fit(np.eye(6), [0, 1] * 3)).images[0].get_array().shape
    (2, 3)
    """
    _require(model, "class_map")
    count = len(model.classes_)
    ax = axis_or_new(ax)
    palette = import_extra("matplotlib", "plot").colormaps["tab10" if count <= 10 else "turbo"]
    colours = import_extra("matplotlib.colors", "plot").ListedColormap(
        palette(np.arange(count) if count <= 10 else np.linspace(0, 1, count))
    )
    classes = np.ma.masked_less(model.class_map(layer), 0)
    image = ax.imshow(classes, cmap=colours, vmin=-0.5, vmax=count - 0.5, interpolation="nearest")
    bar = ax.figure.colorbar(image, ax=ax, label="class")
    named = range(0, count, math.ceil(count / _MOST_NAMED_CLASSES))
    bar.set_ticks(list(named), labels=[str(model.classes_[i]) for i in named], parse_math=False)
    ax.set(xticks=[], yticks=[])
    return ax


def entropy_map(model: Any, *, layer: int = 0, ax: "Axes | None" = None) -> "Axes":
    """Shade each cell of a classifier's `layer` by its entropy, from pure to evenly mixed.

    Examples
    --------
    >>> model = fa.BidirectionalClassifier([(2, 3)]).fit(np.eye(6), [0, 1] * 3)
    >>> entropy_map(model).images[0].get_array().shape
    (2, 3)
    """
    _require(model, "entropy_map")
    entropies = model.entropy_map(layer)
    ax = axis_or_new(ax)
    image = ax.imshow(entropies, vmin=0, vmax=math.log(max(len(model.classes_), 2)), interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="entropy (nats)")
    ax.set(xticks=[], yticks=[])
    return ax


def imagined(
    model: Any,
    shape: tuple[int, ...] | None = None,
    *,
    n_per_class: int = 10,
    random_state: RandomState = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw inputs that a classifier imagines, one row per class. `shape` is as for :func:`cells`.

    Examples
    --------
    >>> model = fa.BidirectionalClassifier().fit(np.eye(4), [0, 1, 0, 1])
    >>> imagined(model, n_per_class=3).images[0].get_array().shape
    (5, 8)
    """
    _require(model, "imagine")
    labels = np.repeat(model.classes_, as_count(n_per_class, "n_per_class"))
    rows = model.imagine(labels, random_state=random_state).reshape(len(labels), -1)
    return draw_tiles(_as_tiles(model, rows, shape), n_per_class, ax, list(model.classes_))
