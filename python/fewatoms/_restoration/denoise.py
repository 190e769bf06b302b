"""Image denoising in one call."""

from typing import Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from .._core import denoise as _core
from .._input.options import checked_options
from .._input.validation import Array, as_real_array, needs_float64
from .._runtime.calls import run_with_progress

_WRITTEN_BY_CORE = (np.uint8, np.uint16, np.float32, np.float64)


class _Options(TypedDict, total=False):
    patch_size: int | None
    stride: int
    refine: bool
    n_threads: int | None
    verbose: bool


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
    patch_size: int | None = None,
    stride: int = 2,
    refine: bool = True,
    return_sigma: bool = False,
    n_threads: int | None = None,
    verbose: bool = False,
) -> Array | tuple[Array, float]:
    """Remove Gaussian noise from an image, with a dictionary learned from the image itself.

    The work goes tile by tile, and the same call always gives the same result.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Of any integer or floating-point type, with up to 4 channels. The last of 2 or 4 channels is taken
        for opacity, and is left as it is. So are blank channels, and values far from all others, such as
        -9999, which stand for no data.
    sigma : float, optional
        The standard deviation of white noise in every channel, in the image's own units: 25 for uint8 is
        about 0.1 for values from 0 to 1. By default the noise is measured, and may differ between channels
        or have been smoothed by JPEG, demosaicing or enlarging.
    patch_size : int, optional
        From 2 to 16. By default 8 for grey and 6 for colour.
    stride : int
        The step between the patches that are coded. 1 is slower, and slightly better.
    refine : bool
        Follow sparse coding with a Wiener filter on groups of similar patches, which its result guides.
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
    array = as_real_array(image, "image")
    if array.ndim not in (2, 3) or array.size == 0 or array.shape[2:] > (4,):
        raise ValueError(
            f"image must have shape (height, width) or (height, width, up to 4 channels), got {array.shape}"
        )
    if array.dtype.kind == "b":
        raise ValueError("image must hold integers or floating-point numbers, not booleans")
    options = checked_options(denoise, locals())
    has_opacity = array.shape[2:] in ((2,), (4,))
    colours = array[..., :-1] if has_opacity else array
    lines = colours.reshape(len(array), -1)
    floating = np.float64 if needs_float64(array) else np.float32
    result = np.empty(lines.shape, array.dtype if array.dtype in _WRITTEN_BY_CORE else floating)
    with run_with_progress(n_threads, verbose) as run:
        used = _core.denoise(lines, lines.shape[1] // array.shape[1], options, result, run)
    if array.dtype.kind != result.dtype.kind == "f":
        # The largest 64-bit integers round up, to a float that their type cannot hold.
        np.rint(np.minimum(result, np.nextafter(float(np.iinfo(array.dtype).max), 0), out=result), out=result)
    cleaned: Array = result.astype(array.dtype, copy=False).reshape(colours.shape)
    if has_opacity:
        cleaned = np.concatenate([cleaned, array[..., -1:]], axis=2)
    return (cleaned, used) if return_sigma else cleaned
