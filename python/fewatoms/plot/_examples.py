"""The pieces of real inputs that excite a deep network's atoms."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._coding.encoder import SparseEncoder
from .._input.validation import Array
from .._networks.deep.shapes import Series, map_shape
from ..reference import deep_layers
from ._axes import as_count
from ._deep import branch, with_few_channels
from ._dictionary import common_shades, draw_tiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _samples(model: Any, X: ArrayLike) -> list[Array]:
    """Each as (height, width, channels), where a series has height 1."""
    inputs = model._inputs(X)
    if isinstance(inputs, Series):
        return [steps[None] for steps in np.split(inputs.steps, inputs.starts[1:-1])]
    shape = model.input_shape_[:: -1 if model.layout_ == "time_last" else 1]
    return list(inputs.reshape(len(inputs), *map_shape(shape, 2 if model.layout_ == "image" else 1)))


def _field(layers: Sequence[Any]) -> Array:
    """The height and width of the input that one window of the last layer sees."""
    first = layers[0]
    field = (np.array(first.window) - 1) * first.dilation + (first.dilation if first.smooth else 1)
    spacing = np.array(first.stride)
    for below, above in pairwise(layers):
        field += spacing * (np.multiply(below.pool, above.window) - 1)
        spacing *= np.multiply(below.pool, above.stride)
    return np.append(1, field)[-2:]


def _codes_in_place(layers: Sequence[Any], sample: Array) -> tuple[Array, Array] | None:
    """The last layer's code of each window, and where in the sample its centre lies. None if none fits."""
    maps = sample[None].astype(float)
    places = np.indices(sample.shape[:2]).transpose(1, 2, 0)
    for layer in layers:
        windows = layer.indices((*places.shape[:2], 1))
        if windows.size == 0:
            return None
        centres = places.reshape(-1, 2)[windows.reshape(-1, windows.shape[2])].mean(axis=1)
        centres[:, 1] += layer.options.smooth * (layer.options.dilation - 1) / 2
        codes = layer.encode(maps)
        if layer is not layers[-1]:
            shares = layer.shares(maps.shape[1:], readout=False)
            maps = layer.activate(layer.pool(codes, shares))
            places = shares @ centres / shares.sum(axis=2, keepdims=True)
    return codes[0], centres


def layer_examples(
    model: Any,
    X: ArrayLike,
    layer: int = 0,
    *,
    n_atoms: int = 10,
    n_examples: int = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the pieces of X that excite a deep network's atoms most: a row per atom, the strongest first.

    A piece is the part of a sample that one window of the layer sees, and a sample gives at most one to each
    row. The atoms are those that reach the largest coefficients.

    Parameters
    ----------
    model : fitted DeepSparseEncoder, DeepSparseClassifier or DeepSparseRegressor
    X : array
        Samples, as for ``predict`` or ``transform``. A few hundred are enough.
    layer : int
        From 0.
    n_atoms, n_examples : int
        The most rows, and the columns.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> images = np.random.default_rng(0).normal(size=(20, 8, 8))
    >>> model = fa.DeepSparseEncoder([fa.Layer((3, 3), 4)]).fit(images)
    >>> layer_examples(model, images, n_examples=5).images[0].get_array().shape
    (15, 19)
    """
    chosen = branch(model, layer)
    n_atoms, n_examples = as_count(n_atoms, "n_atoms"), as_count(n_examples, "n_examples")
    # The core keeps no codes of single windows, so the reference cuts and pools, and the core only codes.
    layers = deep_layers(model)[chosen]
    for step in layers:
        encode = SparseEncoder(step.atoms, step.options.coder, n_threads=model.n_threads).transform
        step.code = lambda signals, _, encode=encode: encode(signals).toarray()  # type: ignore[misc]

    samples, peaks, centres = [], [], []
    for sample in _samples(model, X):
        if (found := _codes_in_place(layers, sample)) is not None:
            samples.append(sample)
            peaks.append(found[0].max(axis=0))
            centres.append(found[1][found[0].argmax(axis=0)])
    if not samples:
        raise ValueError(f"X has no sample that holds a window of layer {layer}")

    best = np.argsort(-np.array(peaks), axis=0, kind="stable")[:n_examples]
    strengths = np.take_along_axis(np.array(peaks), best, axis=0)
    shown = np.argsort(-strengths.sum(axis=0), kind="stable")[:n_atoms]
    size = np.minimum(_field(model.layers_[chosen]), np.min([sample.shape[:2] for sample in samples], axis=0))
    pieces = np.full((len(shown), n_examples, *size, samples[0].shape[2]), np.nan)
    for row, column in np.argwhere(strengths[:, shown].T > 0):
        number = best[column, shown[row]]
        corner = np.round(centres[number][shown[row]] - (size - 1) / 2).astype(int)
        top, left = corner.clip(0, samples[number].shape[:2] - size)
        pieces[row, column] = samples[number][top : top + size[0], left : left + size[1]]

    tiles = pieces.reshape(-1, *pieces.shape[2:])
    tiles = (
        common_shades(with_few_channels(tiles))
        if model.layout_ == "image"
        else with_few_channels(tiles[:, 0])
    )
    ax = draw_tiles(tiles, n_examples, ax, list(shown))
    ax.set_ylabel("atom")
    return ax
