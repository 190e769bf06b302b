"""Cutting images and time series into patches, and putting them together again.

A window of two numbers (or one integer, for a square) means images: (n, height, width), (n, height, width,
channels), or one grey image (height, width). A window of one number, such as ``(50,)``, means series:
(n, time), (n, time, channels), or one series (time,).

Three axes that end in at most 4 may be one colour image or many narrow grey ones, and are refused: pass the
first as ``image[None]``, and the second as ``images[..., None]``.

Each patch is one row, in the order (height, width, channels). Results are float32 unless the input needs
float64.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._core import patches as _core
from ._input.validation import Array, as_flag, as_integer, as_number, as_real_array, as_rows, needs_float64
from ._runtime.calls import run_on
from ._runtime.seeds import RandomState, seed_from

__all__ = ["extract", "normalize_contrast", "rebuild", "sample"]

Extent: TypeAlias = int | Sequence[int]

_MAX_CHANNELS = 4


def _integers(value: Extent, name: str, length: int) -> list[int]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    return [
        as_integer(item, name) for item in (items if isinstance(items, tuple | list) else [items] * length)
    ]


def _refuse_one_colour_image(shape: tuple[int, ...], window: list[int]) -> None:
    """Three axes stand for (n, height, width), unless they look like (height, width, channels)."""
    height, width, channels = shape
    if channels > _MAX_CHANNELS:
        return
    advice = f"pass one colour image as image[None], of shape {(1, *shape)}"
    if window[1] > channels:
        raise ValueError(
            f"window {tuple(window)} does not fit {height} images of {width} x {channels} pixels: {advice}"
        )
    # Where the colour image would itself be a thin strip, as for (n, 4, 4), it is not the likelier reading.
    if min(height, width) > max(channels, 3) and window[0] <= height:
        raise ValueError(
            f"shape {shape} may be one colour image or {height} grey images of {width} x {channels} pixels: "
            f"{advice}, or grey ones as images[..., None], of shape {(*shape, 1)}"
        )


def _layout(shape: Sequence[int], window: Extent, stride: Extent, flush: bool) -> tuple[int, _core.PatchGrid]:
    """The number of images in an array of this shape, and the grid of patches on each."""
    windows = _integers(window, "window", 1 if len(shape) == 1 else 2)
    n_axes = len(windows)
    strides = _integers(stride, "stride", n_axes)
    if n_axes not in (1, 2):
        raise ValueError(f"window must have one entry for series or two for images, got {window!r}")
    if len(strides) != n_axes:
        raise ValueError(f"stride must have as many entries as the window, got {stride!r}")
    if not n_axes <= len(shape) <= n_axes + 2:
        raise ValueError(
            f"window {window!r} needs {n_axes} to {n_axes + 2} dimensions, got shape {tuple(shape)}"
        )
    if len(shape) == 3 and n_axes == 2:
        _refuse_one_colour_image(tuple(shape), windows)
    count, *axes = (1, *shape) if len(shape) == n_axes else shape
    across = [1] * (2 - n_axes)
    size, channels = axes[:n_axes], math.prod(axes[n_axes:])
    return count, _core.PatchGrid(
        size + across, windows + across, strides + across, channels, as_flag(flush, "flush")
    )


def _result(rows: int, cols: int, source: Array) -> Array:
    return np.empty((rows, cols), np.float64 if needs_float64(source) else np.float32)


def extract(
    images: ArrayLike,
    window: Extent,
    stride: Extent = 1,
    *,
    flush: bool = False,
    n_threads: int | None = None,
) -> Array:
    """Cut out every patch, image by image and row by row.

    Parameters
    ----------
    images : array
        Images or series, shaped as the module describes.
    window, stride : int or tuple of int
        The size of a patch, and the step from one to the next.
    flush : bool
        Add a last window flush with the edge, where the stride would leave a remainder.
    n_threads : int, optional

    Returns
    -------
    array of shape (n_patches, patch_size)

    Examples
    --------
    >>> extract([0, 1, 2, 3, 4], (3,), stride=2)
    array([[0., 1., 2.],
           [2., 3., 4.]])
    """
    array = as_real_array(images, "images")
    count, grid = _layout(array.shape, window, stride, flush)
    patches = _result(count * grid.n_patches, grid.patch_size, array)
    _core.extract(array.reshape(count, grid.image_size), grid, patches, run_on(n_threads))
    return patches


def sample(
    images: ArrayLike,
    window: Extent,
    n_patches: int,
    stride: Extent = 1,
    *,
    flush: bool = False,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Array:
    """Draw patches at random, without replacement. Only the drawn pixels are read.

    Parameters
    ----------
    images, window, stride, flush, n_threads
        As for :func:`extract`, whose patches these are drawn from.
    n_patches : int
        At most as many as there are.
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    array of shape (n_patches, patch_size)

    Examples
    --------
    >>> sample(np.zeros((10, 32, 32, 3)), (6, 6), 500, random_state=0).shape
    (500, 108)
    """
    array = as_real_array(images, "images")
    count, grid = _layout(array.shape, window, stride, flush)
    if not 0 <= as_integer(n_patches, "n_patches") <= count * grid.n_patches:
        raise ValueError(
            f"n_patches must be from 0 to the {count * grid.n_patches} that exist, got {n_patches}"
        )
    patches = _result(n_patches, grid.patch_size, array)
    _core.sample(
        array.reshape(count, grid.image_size), grid, seed_from(random_state), patches, run_on(n_threads)
    )
    return patches


def rebuild(
    patches: ArrayLike,
    shape: Sequence[int],
    window: Extent,
    stride: Extent = 1,
    *,
    flush: bool = False,
    fill: float | None = None,
    n_threads: int | None = None,
) -> Array:
    """Undo :func:`extract`, averaging where patches overlap. Unchanged patches rebuild their images exactly.

    Parameters
    ----------
    patches : array of shape (n_patches, patch_size)
    shape : tuple of int
        Of the array that the patches came from.
    window, stride, flush, n_threads
        As they were for :func:`extract`.
    fill : float, optional
        The value, such as NaN, for pixels that no patch covers. Without it, such pixels are an error.

    Returns
    -------
    array of the given shape

    Examples
    --------
    >>> rebuild([[0, 1, 2], [4, 3, 4]], (5,), (3,), stride=2)
    array([0., 1., 3., 3., 4.])
    """
    rows = as_rows(patches, "patches")
    sizes = _integers(shape, "shape", 1)
    count, grid = _layout(sizes, window, stride, flush)
    if rows.shape != (expected := (count * grid.n_patches, grid.patch_size)):
        raise ValueError(f"patches has shape {rows.shape}, but this shape, window and stride give {expected}")
    if grid.n_uncovered and fill is None:
        raise ValueError(
            f"no patch covers {grid.n_uncovered} pixel(s) of each image: "
            "use flush=True and a stride within the window, or give them a value with fill"
        )
    images = _result(count, grid.image_size, rows)
    _core.rebuild(rows, grid, images, run_on(n_threads))
    if grid.n_uncovered:
        images[np.isnan(images)] = as_number(fill, "fill")
    return images.reshape(sizes)


def normalize_contrast(patches: ArrayLike, epsilon: float = 0.0, *, n_threads: int | None = None) -> Array:
    """Subtract each patch's mean, and divide by √(its variance + epsilon). A constant patch becomes zero.

    Parameters
    ----------
    patches : array of shape (n_patches, patch_size)
    epsilon : float
        Keeps the noise in flat patches from being amplified. 10 is usual for values from 0 to 255.
    n_threads : int, optional

    Returns
    -------
    array of shape (n_patches, patch_size)

    Examples
    --------
    >>> normalize_contrast([[1, 5], [7, 7]])
    array([[-1.,  1.],
           [ 0.,  0.]])
    """
    rows = as_rows(patches, "patches")
    result = _result(len(rows), rows.shape[1], rows)
    _core.normalize(rows, as_number(epsilon, "epsilon"), result, run_on(n_threads))
    return result
