"""TIFF files, through tifffile."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._input.validation import Array
from .._runtime.extras import import_extra
from ._picture import (
    NO_FIXED_RANGE,
    ORIENTATION_TAG,
    SIDEWAYS,
    Picture,
    require_decodable,
    stretched,
    upright,
)

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# The values of the tags PhotometricInterpretation and ExtraSamples.
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _PALETTE, _CMYK = 0, 1, 2, 3, 5
_N_COLOURS = {_WHITE_IS_ZERO: 1, _BLACK_IS_ZERO: 1, _RGB: 3, _PALETTE: 1, _CMYK: 4}
_UNSPECIFIED, _PREMULTIPLIED = 0, 1

# tifffile logs every odd tag. What keeps it from reading the pixels is raised as well.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def _pages(path: Path) -> Iterator[list[Any]]:
    """The file's images, without their previews."""
    with import_extra("tifffile", "images").TiffFile(path) as file:
        pages = [page for page in file.pages if not page.is_reduced] or list(file.pages)
        if not pages:
            raise ValueError("it is truncated, or holds no image")
        yield pages


def upright_size(path: Path) -> tuple[int, int]:
    with _pages(path) as (page, *_):
        size = page.imagelength, page.imagewidth
        return size[::-1] if page.tags.valueof(ORIENTATION_TAG) in SIDEWAYS else size


def needs_rendering(path: Path) -> bool:
    """Whether it is a fax, a palette or another colour space of at most 8 bits, which Pillow knows best."""
    with _pages(path) as (page, *_):
        bits = np.max(page.bitspersample)
        plain = page.photometric in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB)
        return bool(bits < 8 or (bits == 8 and not plain))


def _shown(values: Array, page: Any) -> Array:
    """Grey or RGB, with black as zero."""
    if page.photometric == _PALETTE:
        colours: Array = page.colormap.T[values[..., 0]]
        return colours
    values = stretched(values, 2**page.bitspersample - 1)
    if page.photometric == _CMYK:
        paper = ~values[..., 3:] / np.float32(np.iinfo(values.dtype).max)
        colours = np.rint(~values[..., :3] * paper).astype(values.dtype)
        return colours
    return ~values if page.photometric == _WHITE_IS_ZERO else values


def read(path: Path) -> Picture:
    with _pages(path) as pages:
        page = pages[0]
        if page.dtype not in (np.uint8, np.uint16) or page.sampleformat != 1:
            raise ValueError(NO_FIXED_RANGE)
        if page.photometric not in _N_COLOURS:
            space = getattr(page.photometric, "name", page.photometric)
            raise ValueError(f"its colour space is {space}: save it as grey or RGB")
        require_decodable(page.imagelength * page.imagedepth, page.imagewidth)
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (planes, height, width, interleaved)
        samples = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
        n_colours = _N_COLOURS[page.photometric]
        pixels, extra = _shown(samples[..., :n_colours], page), samples[..., n_colours:]
        has_alpha = extra.size > 0 and page.extrasamples[:1] != (_UNSPECIFIED,)
        if has_alpha:
            alpha = stretched(extra[..., :1], 2**page.bitspersample - 1)
            if page.extrasamples[:1] == (_PREMULTIPLIED,):
                white = np.iinfo(alpha.dtype).max
                pixels = np.rint(np.minimum(pixels * (white / np.maximum(alpha, 1)), white))
            pixels = np.dstack([pixels.astype(alpha.dtype, copy=False), alpha])
        return Picture(
            upright(pixels, page.tags.valueof(ORIENTATION_TAG)),
            page.tags.valueof("InterColorProfile"),
            len(pages) * page.imagedepth + extra.shape[2] - has_alpha,
        )


def write(path: Path, picture: Picture) -> None:
    pixels = picture.pixels
    import_extra("tifffile", "images").imwrite(
        path,
        picture.squeezed,
        photometric="rgb" if pixels.shape[2] >= 3 else "minisblack",
        planarconfig="contig" if pixels.shape[2] > 1 else None,
        extrasamples=["unassalpha"] if picture.has_alpha else None,
        iccprofile=picture.profile,
        metadata=None,
    )
