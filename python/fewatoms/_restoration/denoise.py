"""Denoising in one call."""

from typing import Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from .._core import restoration as _core
from .._input.channels import ChannelAxis, is_auto
from .._input.options import checked_options
from .._input.validation import Array
from .._runtime.calls import run_with_progress
from .layout import Layout, as_image, in_type_of, result_for


class _Options(TypedDict, total=False):
    channel_axis: ChannelAxis
    patch_size: int | None
    stride: int
    refine: bool
    n_threads: int | None
    verbose: bool


def _is_opacity(plane: Array) -> bool:
    """Bytes are taken for a picture's. Other types often hold one more measurement, which is seldom plain."""
    if plane.dtype == np.uint8:
        return True
    return any(2 * np.count_nonzero(p[1:] == p[:-1]) > p[1:].size for p in (plane, plane.T))


@overload
def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    return_sigma: Literal[False] = False,
    **options: Unpack[_Options],
) -> Array: ...
@overload
def denoise(
    image: ArrayLike, sigma: float | None = None, *, return_sigma: Literal[True], **options: Unpack[_Options]
) -> tuple[Array, float]: ...
def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    channel_axis: ChannelAxis = "auto",
    patch_size: int | None = None,
    stride: int = 2,
    refine: bool = True,
    return_sigma: bool = False,
    n_threads: int | None = None,
    verbose: bool = False,
) -> Array | tuple[Array, float]:
    """Remove noise from a signal, an image or a volume, with a dictionary learned from the data itself.

    The work goes tile by tile, and the same call always gives the same result.

    Parameters
    ----------
    image : array
        Of any integer or floating-point type, with one to three axes and up to 16 channels. Blank channels
        are left as they are. So are NaN, masked entries and values far from all others, such as -9999,
        which stand for no data.
    sigma : float, optional
        The standard deviation of white noise in every channel, in the image's own units: 25 for uint8 is
        about 0.1 for values from 0 to 1. By default the noise is measured, and may differ between channels,
        grow with brightness, or have been smoothed by JPEG, demosaicing or enlarging.
    channel_axis : int, None or "auto"
        The axis of the channels, or None if there is none. "auto" takes one axis for a signal, two for a grey
        image and three for a volume. But a few long rows or columns are the channels of a signal, and three
        axes that end in at most 4 are a colour image, in which the last of 2 or 4 is copied as opacity
        if it is of uint8 or mostly plain.
    patch_size : int, optional
        The side of the patches that are coded: up to 256 in a signal, 16 in an image and 8 in a volume. By
        default 48, 8 and 4, or with several channels 32, 6 and 4.
    stride : int
        The step between the patches that are coded. 1 is slower, and slightly better.
    refine : bool
        Follow sparse coding with ridge regressions among like patches, which take most of the time.
    return_sigma : bool
        Also return the sigma that was given, or the measured noise's root mean square over the channels.
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Returns
    -------
    array
        Of the image's shape and type, and within its range.

    Examples
    --------
    >>> clean = np.kron([[50, 200], [200, 50]], np.ones((32, 32)))
    >>> noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    >>> bool(np.std(denoise(noisy) - clean) < 7)
    True
    """
    array = as_image(image)
    layout = Layout.of(array.shape, channel_axis)
    options = checked_options(denoise, locals())
    may_have_opacity = is_auto(channel_axis) and array.ndim == 3 and layout.channels in (2, 4)
    has_opacity = may_have_opacity and _is_opacity(array[..., -1])
    if has_opacity:
        layout = layout._replace(channels=layout.channels - 1)
    hidden = np.ma.getmask(image) if isinstance(image, np.ma.MaskedArray) else np.False_
    values = np.where(hidden, np.nan, array.astype(np.float64, copy=False)) if hidden.any() else array
    lines = layout.lines(values[..., :-1] if has_opacity else values)
    result = result_for(lines)
    with run_with_progress(n_threads, verbose) as run:
        used = _core.denoise(lines, layout.channels, layout.slices, options, result, run)
    if hidden.any():
        np.nan_to_num(result, copy=False)  # Integers have no NaN, and the hidden values are put back below.
    cleaned = layout.image(result, array.dtype)
    if has_opacity:
        cleaned = np.concatenate([cleaned, array[..., -1:]], axis=2)
    if hidden.any():
        np.copyto(cleaned, array, where=hidden | np.isnan(array))
    cleaned = in_type_of(image, cleaned)
    if isinstance(image, np.ma.MaskedArray):
        cleaned = np.ma.MaskedArray(cleaned, hidden.copy(), fill_value=image.fill_value)
    return (cleaned, used) if return_sigma else cleaned
