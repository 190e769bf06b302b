"""Cutting images, time series and volumes into patches, and putting them together again.

The window says which they are. Two numbers (or one integer, for a square) mean images: (n, height, width),
(n, height, width, channels), or one grey image (height, width). One number, such as ``(50,)``, means series,
and three mean volumes, shaped likewise.

``channel_axis`` names the axis of the channels, or is None if there is none. One image with channels needs
it, as its shape could also be that of many narrow grey ones.

Each patch is one row, in the order of its axes with the channels last. Results are float32 unless the input
needs float64.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._core import patches as _core
from ._input.channels import MOST_COLOURS, ChannelAxis, given_axis, is_auto
from ._input.validation import Array, as_flag, as_integer, as_number, as_real_array, as_rows, needs_float64
from ._runtime.calls import run_on
from ._runtime.seeds import RandomState, seed_from

__all__ = ["extract", "normalize_contrast", "rebuild", "sample"]

Extent: TypeAlias = int | Sequence[int]


def _integers(value: Extent, name: str, length: int) -> list[int]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    return [
        as_integer(item, name) for item in (items if isinstance(items, tuple | list) else [items] * length)
    ]


def _refuse_one_colour_image(shape: tuple[int, ...], window: list[int]) -> None:
    """One axis more than the window has counts the images, unless it looks like the channels of one."""
    count, *_, channels = shape
    if channels > MOST_COLOURS:
        return
    kind = "image" if len(window) == 2 else "volume"
    many = f"{count} grey {kind}s of {' x '.join(map(str, shape[1:]))} pixels"
    advice = f"pass channel_axis=-1, or one colour {kind} as {kind}[None]"
    if window[-1] > channels:
        raise ValueError(f"window {tuple(window)} does not fit {many}: {advice}")
    # Where the colour image would itself be a thin strip, as for (n, 4, 4), it is not the likelier reading.
    if min(shape[:-1]) > max(channels, 3) and window[0] <= count:
        raise ValueError(
            f"shape {shape} may be one colour {kind} or {many}: {advice}; "
            "for grey ones pass channel_axis=None"
        )


class _Layout(NamedTuple):
    n_images: int
    grid: _core.VolumeGrid
    channel_axis: int  # To be moved to the end.

    def rows(self, array: Array) -> Array:
        return np.moveaxis(array, self.channel_axis, -1).reshape(self.n_images, self.grid.image_size)

    def array(self, rows: Array, shape: list[int]) -> Array:
        moved = list(shape)
        moved.append(moved.pop(self.channel_axis))
        return np.moveaxis(rows.reshape(moved), -1, self.channel_axis)


def _layout(
    shape: Sequence[int], window: Extent, stride: Extent, flush: bool, channel_axis: ChannelAxis
) -> _Layout:
    sizes = list(shape)
    axis = None if is_auto(channel_axis) else given_axis(channel_axis, len(sizes))
    channels = 1 if axis is None else sizes.pop(axis)
    windows = _integers(window, "window", 1 if len(sizes) == 1 else 2)
    n_axes = len(windows)
    strides = _integers(stride, "stride", n_axes)
    if n_axes not in (1, 2, 3):
        raise ValueError(
            f"window must have one entry for series, two for images or three for volumes, got {window!r}"
        )
    if len(strides) != n_axes:
        raise ValueError(f"stride must have as many entries as the window, got {stride!r}")
    if is_auto(channel_axis) and len(sizes) == n_axes + 1 > 2:
        _refuse_one_colour_image(tuple(sizes), windows)
    if is_auto(channel_axis) and len(sizes) == n_axes + 2:
        channels = sizes.pop()
    if not n_axes <= len(sizes) <= n_axes + 1:
        raise ValueError(
            f"window {window!r} needs {n_axes} or {n_axes + 1} dimensions besides the channels, "
            f"got shape {tuple(shape)}"
        )

    def three(values: list[int]) -> list[int]:
        """Time goes down the lines of an image, and an image is a volume of one slice."""
        return [1, *values, 1][:3] if n_axes < 3 else values

    grid = _core.VolumeGrid(
        three(sizes[-n_axes:]), three(windows), three(strides), channels, as_flag(flush, "flush")
    )
    return _Layout(math.prod(sizes[:-n_axes]), grid, -1 if axis is None else axis)


def _result(rows: int, cols: int, source: Array) -> Array:
    return np.empty((rows, cols), np.float64 if needs_float64(source) else np.float32)


def extract(
    images: ArrayLike,
    window: Extent,
    stride: Extent = 1,
    *,
    flush: bool = False,
    channel_axis: ChannelAxis = "auto",
    n_threads: int | None = None,
) -> Array:
    """Cut out every patch, image by image and row by row.

    Parameters
    ----------
    images : array
        Images, series or volumes, shaped as the module describes.
    window, stride : int or tuple of int
        The size of a patch, and the step from one to the next.
    flush : bool
        Add a last window flush with the edge, where the stride would leave a remainder.
    channel_axis : int, None or "auto"
        "auto" takes the last axis, if there are two more than the window has.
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
    count, grid, _ = layout = _layout(array.shape, window, stride, flush, channel_axis)
    patches = _result(count * grid.n_patches, grid.patch_size, array)
    _core.extract(layout.rows(array), grid, patches, run_on(n_threads))
    return patches


def sample(
    images: ArrayLike,
    window: Extent,
    n_patches: int,
    stride: Extent = 1,
    *,
    flush: bool = False,
    channel_axis: ChannelAxis = "auto",
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Array:
    """Draw patches at random, without replacement. Only the drawn pixels are read.

    Parameters
    ----------
    images, window, stride, flush, channel_axis, n_threads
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
    count, grid, _ = layout = _layout(array.shape, window, stride, flush, channel_axis)
    if not 0 <= as_integer(n_patches, "n_patches") <= count * grid.n_patches:
        raise ValueError(
            f"n_patches must be from 0 to the {count * grid.n_patches} that exist, got {n_patches}"
        )
    patches = _result(n_patches, grid.patch_size, array)
    _core.sample(layout.rows(array), grid, seed_from(random_state), patches, run_on(n_threads))
    return patches


def rebuild(
    patches: ArrayLike,
    shape: Sequence[int],
    window: Extent,
    stride: Extent = 1,
    *,
    flush: bool = False,
    channel_axis: ChannelAxis = "auto",
    fill: float | None = None,
    n_threads: int | None = None,
) -> Array:
    """Undo :func:`extract`, averaging where patches overlap. Unchanged patches rebuild their images exactly.

    Parameters
    ----------
    patches : array of shape (n_patches, patch_size)
    shape : tuple of int
        Of the array that the patches came from.
    window, stride, flush, channel_axis, n_threads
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
    count, grid, _ = layout = _layout(sizes, window, stride, flush, channel_axis)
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
    return layout.array(images, sizes)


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
