"""An image in memory, whatever file it came from."""

from typing import NamedTuple

import numpy as np

from .._input.validation import Array

LOSSY_SUFFIXES = {".avif", ".jfif", ".jpeg", ".jpg", ".webp"}
TIFF_SUFFIXES = {".tif", ".tiff"}
NETPBM_SUFFIXES = {".pgm", ".ppm"}
SUFFIXES = {".bmp", ".gif", ".png", *LOSSY_SUFFIXES, *TIFF_SUFFIXES, *NETPBM_SUFFIXES}

DEEP_WHITE = 65535
ORIENTATION_TAG = 0x0112
SIDEWAYS = (5, 6, 7, 8)
NO_FIXED_RANGE = "its values have no fixed range: save it with 8 or 16 unsigned bits, or as .npy"
# A small file can claim any size. This is more than any camera takes, and a few gigabytes once decoded.
_MAX_PIXELS = 2**29


class Picture(NamedTuple):
    # uint8 or uint16, with white as the type's largest value, of shape (height, width, channels).
    # The channels are grey or RGB, and then perhaps opacity.
    pixels: Array
    profile: bytes | None = None  # ICC
    n_frames: int = 1  # in the file, of which these pixels are the first

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] in (2, 4)

    @property
    def is_deep(self) -> bool:
        return bool(self.pixels.dtype == np.uint16)

    @property
    def squeezed(self) -> Array:
        """The pixels, without the last axis if they are plain grey."""
        return self.pixels[..., 0] if self.pixels.shape[2] == 1 else self.pixels

    @property
    def colours(self) -> Array:
        return self.pixels[..., :-1] if self.has_alpha else self.pixels


def require_decodable(height: int, width: int) -> None:
    if height * width > _MAX_PIXELS:
        raise ValueError(
            f"its {height} x {width} pixels are more than {_MAX_PIXELS:,}: shrink it or cut it up"
        )


def stretched(values: Array, white: int) -> Array:
    """Values from 0 to `white`, over the whole range of uint8 if they fit it, and else of uint16."""
    dtype = np.uint8 if white < 256 else np.uint16
    if white == (full := np.iinfo(dtype).max):
        return values.astype(dtype, copy=False)
    levels: Array = np.rint(np.linspace(0, full, white + 1)).astype(dtype)
    return levels[np.minimum(values, white)]


def upright(pixels: Array, orientation: object) -> Array:
    """Undo an EXIF or TIFF orientation. As in a viewer, a meaningless one changes nothing."""
    if orientation in SIDEWAYS:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
