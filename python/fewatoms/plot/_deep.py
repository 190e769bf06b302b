"""A deep network's atoms, and the course of its fine-tuning."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.validation import Array, as_integer
from ._axes import as_count, axis_or_new
from ._curves import curves
from ._dictionary import atoms

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 6


def branch(model: Any, layer: int) -> slice:
    """The layers from the one that reads the input up to `layer`."""
    if not hasattr(type(model), "patterns_"):
        raise TypeError(f"model must be a fitted deep network, got {type(model).__name__}")
    layers = model.layers_
    if not 0 <= as_integer(layer, "layer") < len(layers):
        raise ValueError(f"layer must be from 0 to {len(layers) - 1}, got {layer}")
    return slice(max(n for n in range(layer + 1) if n == 0 or layers[n].from_input), layer + 1)


def with_few_channels(pieces: Array) -> Array:
    """Series or images, whose channels are averaged unless a picture can tell them apart."""
    is_clear = pieces.shape[-1] <= _MOST_CURVES if pieces.ndim == 3 else pieces.shape[-1] == 3
    return pieces if is_clear else pieces.mean(axis=-1, keepdims=True)


def _in_input_space(model: Any, chosen: slice, n_atoms: int) -> Array:
    """Each atom as the sum of the lower atoms that it is made of, each in its place, overlaps averaged."""
    layers, patterns = model.layers_[chosen], model.patterns_[chosen]
    patterns[-1] = patterns[-1][:n_atoms]
    pictures: Array = patterns[0]
    if (dilation := layers[0].dilation) > 1:
        pictures = pictures.repeat(dilation, axis=1)
    spacing = np.ones(pictures.ndim - 2, int)
    for below, weights in zip(layers, patterns[1:], strict=False):
        spacing *= np.multiply(below.stride, below.pool)
        part = pictures.shape[1:-1]
        size = (np.array(weights.shape[1:-1]) - 1) * spacing + part
        canvas = np.zeros((len(weights), *size, pictures.shape[-1]))
        coverage = np.zeros((*size, 1))
        for cell in np.ndindex(weights.shape[1:-1]):
            place = [slice(start, start + side) for start, side in zip(cell * spacing, part, strict=True)]
            coverage[*place] += 1
            canvas[:, *place] += np.tensordot(weights[:, *cell], pictures, 1)
        pictures = canvas / np.maximum(coverage, 1)
    return pictures


def layer_atoms(model: Any, layer: int = 0, *, n_atoms: int = 144, ax: "Axes | None" = None) -> "Axes":
    """Draw the atoms of one layer of a deep network, as pieces of the input.

    An upper atom is drawn as the sum of the lower atoms that it is made of. That is only a sketch, because
    pooling forgets where in a cell each of them was: :func:`layer_examples` shows what it responds to.
    Channels are averaged, but for the three of a colour image, or up to six of a series.

    Parameters
    ----------
    model : fitted DeepSparseEncoder, DeepSparseClassifier or DeepSparseRegressor
    layer : int
        From 0.
    n_atoms : int
        Draw at most this many.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> images = np.random.default_rng(0).normal(size=(20, 8, 8))
    >>> model = fa.DeepSparseEncoder([fa.Layer((3, 3), 4)]).fit(images)
    >>> layer_atoms(model).images[0].get_array().shape
    (7, 7)
    """
    pictures = _in_input_space(model, branch(model, layer), as_count(n_atoms, "n_atoms"))
    pictures = with_few_channels(pictures)
    if pictures.ndim == 3:
        return curves(pictures, ax=ax)
    return atoms(pictures.reshape(len(pictures), -1), pictures.shape[1:], ax=ax)


def finetuning_curve(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the training and validation loss of the latest fine-tuning, and mark the epoch that was kept.

    Parameters
    ----------
    model : fine-tuned DeepSparseClassifier or DeepSparseRegressor
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> series = np.random.default_rng(0).normal(size=(40, 12))
    >>> model = fa.DeepSparseRegressor([fa.Layer((3,), 4)]).fit(series, series[:, 0])
    >>> finetuning_curve(model.finetune(series, series[:, 0], n_epochs=2)).get_xlabel()
    'epoch'
    """
    if not hasattr(model, "finetune"):
        raise TypeError(f"model must be a deep classifier or regressor, got {type(model).__name__}")
    history = model.history_
    if len(history["training_loss"]) == 0:
        raise ValueError("model has not been fine-tuned")
    ax = axis_or_new(ax)
    for name in ("training", "validation"):
        ax.plot(history[f"{name}_loss"], marker=".", label=name)
    ax.axvline(model.best_epoch_, color="grey", linestyle=":", label="kept")
    ax.set(xlabel="epoch", ylabel="loss")
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax
