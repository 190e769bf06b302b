"""Decoding and encoding. Pillow holds colour in 8 bits, so deeper files go to their format's library."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._input.validation import Array
from .._runtime.extras import import_extra
from . import _tiff
from ._picture import (
    DEEP_WHITE,
    LOSSY_SUFFIXES,
    NETPBM_SUFFIXES,
    NO_FIXED_RANGE,
    ORIENTATION_TAG,
    SIDEWAYS,
    TIFF_SUFFIXES,
    Picture,
    require_decodable,
    stretched,
    upright,
)

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
_PNG_DEPTH_AT, _PNG_HEADER_END = 24, 33
_GREY_MODES = ("1", "L", "LA")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    pillow = import_extra("PIL.Image", "images")
    # Pillow would judge a JPEG by its full size. `require_decodable` judges the size that is decoded.
    limit, pillow.MAX_IMAGE_PIXELS = pillow.MAX_IMAGE_PIXELS, None
    try:
        yield
    except pillow.UnidentifiedImageError:
        raise ValueError(f"cannot read the image {path}: it is in no known format") from None
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Decoders raise errors of every class on a damaged file.
        raise ValueError(f"cannot read the image {path}: {error}") from None
    finally:
        pillow.MAX_IMAGE_PIXELS = limit


def _start(path: Path, count: int) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    # Given a path, Pillow maps an uncompressed TIFF into memory, and garbles it if it is to be turned.
    with path.open("rb") as file, import_extra("PIL.Image", "images").open(file, formats=_FORMATS) as image:
        yield image


def _orientation(image: "Image") -> object:
    if image.format == "PNG":  # Its EXIF block may follow the pixels.
        require_decodable(image.height, image.width)
        image.load()
    try:
        return image.getexif().get(ORIENTATION_TAG)
    except (SyntaxError, ValueError, struct.error):  # A viewer shows an image whose EXIF block is broken.
        return None


def upright_size(path: Path) -> tuple[int, int]:
    with _reading(path):
        if _start(path, 4) in _tiff.SIGNATURES:
            return _tiff.upright_size(path)
        with _opened(path) as image:
            return image.size if _orientation(image) in SIDEWAYS else image.size[::-1]


def _deep_pixels(path: Path, image: "Image") -> Array | None:
    """None if the file has at most 8 bits."""
    if image.format == "PNG" and _start(path, _PNG_HEADER_END)[_PNG_DEPTH_AT] == 16:
        return stretched(import_extra("imagecodecs", "images").png_decode(path.read_bytes()), DEEP_WHITE)
    if image.format == "PPM":
        with import_extra("netpbmfile", "images").NetpbmFile(path) as file:
            if file.maxval > 255:
                frames = file.asarray().reshape(-1, image.height, image.width, file.depth)
                return stretched(frames[0], file.maxval)
    if image.format == "AVIF":
        content = path.read_bytes()
        # No decoder tells the depth. It is in the flags high_bitdepth and twelve_bit of the codec's box.
        flags = content[content.index(b"av1C") + 6]
        if flags & 0x40:
            values = import_extra("imagecodecs", "images").avif_decode(content, index=0)
            return stretched(values, 4095 if flags & 0x20 else 1023)
    return None


def read(path: Path, least_side: int | None = None) -> Picture:
    """The first frame, upright. With `least_side`, a large JPEG is decoded at a fraction of its size."""
    with _reading(path):
        if _start(path, 4) in _tiff.SIGNATURES and not _tiff.needs_rendering(path):
            return _tiff.read(path)
        with _opened(path) as image:
            if image.mode == "F":
                raise ValueError(NO_FIXED_RANGE)
            if least_side:
                image.draft(None, (least_side, least_side))
            require_decodable(image.height, image.width)
            # A camera's JPEG (MPO) may carry a preview as its second frame.
            n_frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            pixels = _deep_pixels(path, image)
            if pixels is None:
                mode = ("L" if image.mode in _GREY_MODES else "RGB") + "A" * image.has_transparency_data
                pixels = np.asarray(image if image.mode == mode else image.convert(mode))
            # Asked last, since Pillow turns a TIFF while it decodes it, and then drops the tag.
            pixels = upright(np.atleast_3d(pixels), _orientation(image))
            return Picture(pixels, image.info.get("icc_profile"), n_frames)


def _write_deep_png(path: Path, pixels: Array, profile: bytes | None) -> None:
    content = import_extra("imagecodecs", "images").png_encode(np.ascontiguousarray(pixels))
    chunk = io.BytesIO()
    if profile:
        import_extra("PIL.PngImagePlugin", "images").putchunk(
            chunk, b"iCCP", b"ICC\0\0", zlib.compress(profile)
        )
    path.write_bytes(content[:_PNG_HEADER_END] + chunk.getvalue() + content[_PNG_HEADER_END:])


def write(path: Path, picture: Picture) -> None:
    """The format follows the suffix. One that would lose the opacity or the depth is refused."""
    pixels, suffix = picture.squeezed, path.suffix
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"no image file holds {pixels.dtype} values: write a .npy file")
    if suffix in TIFF_SUFFIXES:
        _tiff.write(path, picture)
    elif picture.is_deep and suffix == ".png":
        _write_deep_png(path, pixels, picture.profile)
    elif picture.is_deep and suffix in NETPBM_SUFFIXES and not picture.has_alpha:
        kind = "P5" if pixels.ndim == 2 else "P6"
        import_extra("netpbmfile", "images").imwrite(path, pixels, magicnumber=kind, maxval=DEEP_WHITE)
    elif (picture.is_deep or picture.has_alpha) and suffix != ".png":
        raise ValueError(f"the image has 16 bits or transparency: write .png or .tif, not {suffix}")
    else:
        options = {"quality": 95} if suffix in LOSSY_SUFFIXES else {}
        import_extra("PIL.Image", "images").fromarray(pixels).save(
            path, icc_profile=picture.profile, **options
        )
