"""Inpainting in one call."""

import numpy as np
from numpy.typing import ArrayLike

from .._core import restoration as _core
from .._input.channels import ChannelAxis
from .._input.validation import Array, as_real_array
from .._runtime.calls import run_with_progress
from .layout import Layout, as_image, in_type_of, result_for


def inpaint(
    image: ArrayLike,
    known: ArrayLike | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    n_threads: int | None = None,
    verbose: bool = False,
) -> Array:
    """Fill in the missing values of a signal, an image or a volume, from what the rest of it looks like.

    Parameters
    ----------
    image : array
        Of any integer or floating-point type. Values that are not known are ignored, and may be NaN.
    known : bool array, optional
        True where a value was observed, which is the opposite of scikit-image's mask. It has the image's
        shape, with or without the channels. By default all is known but NaN and masked entries.
    channel_axis : int, None or "auto"
        As for :func:`denoise`. Opacity is filled like any other channel.
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Returns
    -------
    array
        Of the image's shape and type. Known values are copied, and the others lie within their range.

    Examples
    --------
    >>> stripes = np.tile(np.sin(np.arange(64)), (64, 1))
    >>> known = np.random.default_rng(0).random(stripes.shape) < 0.5
    >>> bool(np.std(inpaint(stripes * known, known) - stripes) < 0.05)
    True
    """
    array = as_image(image)
    hidden = np.ma.getmask(image) if isinstance(image, np.ma.MaskedArray) else np.False_
    layout = Layout.of(array.shape, channel_axis)
    if known is None and array.dtype.kind != "f" and not isinstance(image, np.ma.MaskedArray):
        raise ValueError(
            "known is required for an image of integers, which has no NaN to mark what is missing"
        )
    mask = ~(np.isnan(array) | hidden) if known is None else as_real_array(known, "known")
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise ValueError("known must hold only True and False, or ones and zeros")
    per_pixel = tuple(1 if axis == layout.axis else size for axis, size in enumerate(array.shape))
    if mask.shape == layout.shape:
        mask = mask.reshape(per_pixel)
    if mask.shape not in (array.shape, per_pixel):
        raise ValueError(f"known has shape {mask.shape}, but the image has shape {array.shape}")
    mask = mask.astype(bool, copy=False)
    if hidden.any() and (hidden & mask).any():
        raise ValueError("image has masked entries where it is known")
    lines = layout.lines(array)
    result = result_for(lines)
    with run_with_progress(n_threads, verbose) as run:
        _core.inpaint(lines, layout.channels, layout.slices, layout.lines(mask), result, run)
    filled = in_type_of(image, layout.image(result, array.dtype))
    # The floating point in which the core works cannot hold every 64-bit integer or long double.
    np.copyto(filled, array if filled.dtype == array.dtype else np.asarray(image), where=mask)
    return filled
