"""Image files as the models and the denoiser take them."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._input.validation import Array
from .._runtime.extras import import_extra
from . import _image_files
from ._picture import DEEP_WHITE, Picture

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_DEFAULT_SIDE = 64
_PROFILE_SPACE = slice(16, 20)


def usual_size(paths: list[Path]) -> tuple[int, int]:
    """The commonest (height, width), shrunk if need be: the networks are for small images."""
    counts = Counter(map(_image_files.upright_size, paths))
    height, width = max(counts, key=lambda size: (counts[size], size))
    scale = min(1, _MAX_DEFAULT_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def read_small(path: Path, size: tuple[int, int]) -> Array:
    """RGB from 0 to 255, of shape (*size, 3), as a viewer shows it on white.

    It is uint8, or float32 if the file has more than 8 bits.
    """
    picture = _image_files.read(path, least_side=2 * max(size))
    pillow = import_extra("PIL.Image", "images")

    def resized(image: "Image") -> "Image":
        return image.resize(size[::-1], pillow.Resampling.BICUBIC)

    if not picture.is_deep:
        image = pillow.fromarray(picture.squeezed)
        if picture.has_alpha:
            image = pillow.alpha_composite(pillow.new("RGBA", image.size, "white"), image.convert("RGBA"))
            image = image.convert("RGB")
        return np.asarray(resized(image).convert("RGB"))
    planes = []
    for plane in np.moveaxis(picture.colours, 2, 0):
        if picture.has_alpha:
            plane = DEEP_WHITE - ~plane * (picture.pixels[..., -1] / np.float32(DEEP_WHITE))
        planes.append(np.asarray(resized(pillow.fromarray(plane / np.float32(DEEP_WHITE / 255)))))
    return np.broadcast_to(np.dstack(planes).clip(0, 255), (*size, 3))


def is_grey(image: Array) -> bool:
    return bool((image == image[..., :1]).all())


def to_grey(images: Array) -> Array:
    """RGB images, in the last axis, by the usual weights (ITU-R 601)."""
    grey = np.empty(images.shape[:-1], images.dtype)
    for i, image in enumerate(images):
        values = image @ [0.299, 0.587, 0.114]
        grey[i] = np.rint(values) if images.dtype == np.uint8 else values
    return grey


def read_whole(path: Path) -> Picture:
    """The file's one image, without channels that say nothing."""
    picture = _image_files.read(path)
    if picture.n_frames > 1:
        raise ValueError(
            f"cannot read the image {path}: it has {picture.n_frames} frames or layers: "
            "save each in a file of its own"
        )
    colours, pixels = picture.colours, picture.pixels
    channels = [0] if is_grey(colours) else [0, 1, 2]
    if picture.has_alpha and pixels[..., -1].min() < np.iinfo(pixels.dtype).max:
        channels.append(-1)
    return picture._replace(pixels=pixels if len(channels) == pixels.shape[2] else pixels[..., channels])


def write_whole(path: Path, picture: Picture) -> None:
    """A colour profile goes only with pixels of its own space."""
    space = (picture.profile or b"")[_PROFILE_SPACE]
    grey = picture.colours.shape[2] == 1
    if space == b"RGB " and grey:
        picture = picture._replace(pixels=picture.pixels[..., [0, 0, *range(picture.pixels.shape[2])]])
    elif space != (b"GRAY" if grey else b"RGB "):
        picture = picture._replace(profile=None)
    _image_files.write(path, picture)
