"""A map's distances and hits, with the samples' labels laid over them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.validation import Array
from ._axes import axis_or_new
from ._network import _require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Light enough for black text.
_COLOURS = (
    *("#8dd3c7", "#ffed6f", "#bebada", "#fb8072", "#80b1d3"),
    *("#fdb462", "#b3de69", "#fccde5", "#bc80bd", "#e5c494"),
)
_POINTS_PER_INCH = 72
_LARGEST_FONT = 11
_LETTER_WIDTH = 0.65  # Of the font's size.


def _commonest(model: Any, X: ArrayLike, labels: ArrayLike) -> tuple[list[str], dict[int, int]]:
    """The labels' names, and the number of the commonest in each cell that wins a sample."""
    cells, counted = model._located(X)
    if np.shape(labels) != cells.shape:
        raise ValueError(
            f"labels must have one label for each of {len(cells)} samples, got {np.shape(labels)}"
        )
    names, numbers = np.unique(np.asarray(labels).astype(str), return_inverse=True)
    pairs, counts = np.unique(np.c_[cells, numbers][counted], axis=0, return_counts=True)
    return names.tolist(), dict(pairs[np.argsort(counts, kind="stable")].tolist())


def _draw(
    model: Any, values: Array, title: str, X: ArrayLike | None, labels: ArrayLike | None, ax: "Axes | None"
) -> "Axes":
    names, commonest = ([], {}) if X is None or labels is None else _commonest(model, X, labels)
    ax = axis_or_new(ax)
    image = ax.imshow(values, cmap="Greys", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label=title)
    ax.set(xticks=[], yticks=[])
    rows, columns = values.shape
    side = min(ax.bbox.height / rows, ax.bbox.width / columns) * _POINTS_PER_INCH / ax.figure.dpi
    for cell, number in commonest.items():
        name, colour = names[number], _COLOURS[number] if len(names) <= len(_COLOURS) else "white"
        ax.text(
            cell % columns,
            cell // columns,
            name,
            size=max(min(_LARGEST_FONT, side / 2, 0.95 * side / (_LETTER_WIDTH * len(name) + 0.3)), 1),
            ha="center",
            va="center",
            color="black",
            parse_math=False,
            bbox={"boxstyle": "round,pad=0.15", "facecolor": colour, "linewidth": 0},
        )
    return ax


def u_matrix(
    model: Any, X: ArrayLike | None = None, labels: ArrayLike | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Shade each cell of a map by its distance to those around it. Dark ridges part the clusters.

    Parameters
    ----------
    model : fitted WinnerTakeAllMap
    X, labels : optional
        Samples, and a class or a name for each. A cell shows the commonest among those that it wins.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> model = fa.WinnerTakeAllMap((4, 5), random_state=0).fit(np.eye(3))
    >>> sorted(text.get_text() for text in u_matrix(model, np.eye(3), ["x", "y", "z"]).texts)
    ['x', 'y', 'z']
    """
    _require(model, "u_matrix", "WinnerTakeAllMap")
    if (X is None) != (labels is None):
        raise ValueError("X and labels must be given together")
    return _draw(model, model.u_matrix(), "distance to neighbours", X, labels, ax)


def hits(model: Any, X: ArrayLike, labels: ArrayLike | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Shade each cell of a map by how many of the samples X it wins. `labels` is as for :func:`u_matrix`.

    Examples
    --------
    >>> int(hits(fa.WinnerTakeAllMap((4, 5)).fit(np.eye(3)), np.eye(3)).images[0].get_array().sum())
    3
    """
    _require(model, "hits", "WinnerTakeAllMap")
    return _draw(model, model.hits(X), "samples", X, labels, ax)
