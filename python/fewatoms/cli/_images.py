"""Image files as people save them."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .._extras import import_extra
from .._validation import Array

if TYPE_CHECKING:
    from PIL.Image import Image

_LOSSY_SUFFIXES = {".avif", ".jfif", ".jpeg", ".jpg", ".webp"}
SUFFIXES = {".bmp", ".gif", ".pgm", ".png", ".ppm", ".tif", ".tiff", *_LOSSY_SUFFIXES}
_MAX_DEFAULT_SIDE = 64
_ORIENTATION_TAG = 0x0112
_WIDE_LEVELS_PER_LEVEL = 257  # 65535 / 255


def _is_hidden(path: Path) -> bool:
    # Archives from macOS and network drives come with such folders, full of files named like images.
    return any(part.startswith(".") or part in ("__MACOSX", "@eaDir") for part in path.parts)


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def subfolders(folder: Path) -> list[Path]:
    return [child for child in folder.iterdir() if child.is_dir() and not _is_hidden(Path(child.name))]


def find_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images at any depth, in order, and the other files. Classes may be links to folders."""
    below = [path for child in folder.iterdir() for path in (child, *child.rglob("*"))]
    files = sorted(path for path in below if not _is_hidden(path.relative_to(folder)) and not path.is_dir())
    return list(filter(is_image, files)), list(filterfalse(is_image, files))


def class_of(path: Path, folder: Path) -> str:
    """The name of the first subfolder, if any. macOS spells an accented letter in two characters."""
    parts = path.relative_to(folder).parts
    return unicodedata.normalize("NFC", parts[0]) if len(parts) > 1 else ""


@contextmanager
def _opened(path: Path) -> Iterator["Image"]:
    pillow = import_extra("PIL.Image", "images")
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and garbles it if it is to be turned.
        with path.open("rb") as file, pillow.open(file) as image:
            yield image
    except pillow.UnidentifiedImageError:
        raise ValueError(f"cannot read the image {path}: it is in no known format") from None
    except (OSError, ValueError, SyntaxError, pillow.DecompressionBombError) as error:
        raise ValueError(f"cannot read the image {path}: {error}") from None


def _upright_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        # Pillow itself turns the size of a TIFF.
        turned = image.format != "TIFF" and image.getexif().get(_ORIENTATION_TAG) in (5, 6, 7, 8)
        return (image.width, image.height) if turned else (image.height, image.width)


def usual_size(paths: list[Path]) -> tuple[int, int]:
    """The commonest (height, width), shrunk if need be: the networks are for small images."""
    counts = Counter(map(_upright_size, paths))
    height, width = max(counts, key=lambda size: (counts[size], size))
    scale = min(1, _MAX_DEFAULT_SIDE / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _upright(image: "Image") -> "Image":
    from PIL.ImageOps import exif_transpose

    exif_transpose(image, in_place=True)
    return image


def _is_wide(image: "Image") -> bool:
    """Whether it is grey with more than 8 bits, which Pillow's conversions would clip."""
    if image.mode == "F" or (image.mode == "I" and image.format != "PPM" and image.format != "PNG"):
        raise ValueError("its values have no fixed range: save it with 8 or 16 bits, or as .npy")
    return image.mode.startswith("I")


def read_small(path: Path, size: tuple[int, int]) -> Array:
    """uint8 RGB of shape (*size, 3), as a viewer shows it: upright, and on white where it is transparent."""
    with _opened(path) as file:
        from PIL import Image

        file.draft(None, (2 * max(size),) * 2)  # A large JPEG decodes far faster at a fraction of its size.
        image = _upright(file)
        if _is_wide(image):
            image = Image.fromarray(np.rint(np.asarray(image) / _WIDE_LEVELS_PER_LEVEL).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.asarray(image.convert("RGB").resize(size[::-1], Image.Resampling.BICUBIC))


def is_grey(image: Array) -> bool:
    return bool((image == image[..., :1]).all())


def to_grey(images: Array) -> Array:
    """RGB images, in the last axis, by the usual weights (ITU-R 601)."""
    return np.stack([np.rint(image @ [0.299, 0.587, 0.114]).astype(np.uint8) for image in images])


def read_whole(path: Path) -> tuple[Array, Array | None]:
    """The upright grey or RGB values, as uint8 or uint16, and the alpha channel if there is one."""
    with _opened(path) as file:
        # A camera's JPEG (MPO) may carry a preview as its second frame.
        if file.format != "MPO" and (n_frames := getattr(file, "n_frames", 1)) > 1:
            raise ValueError(f"it has {n_frames} frames: save each in a file of its own")
        image = _upright(file)
        if _is_wide(image):
            return np.asarray(image).astype(np.uint16), None
        pixels = np.asarray(image.convert("RGBA"))
    values, alpha = pixels[..., :3], pixels[..., 3]
    return values[..., 0] if is_grey(values) else values, None if (alpha == 255).all() else alpha


def write_whole(path: Path, values: Array, alpha: Array | None) -> None:
    """The format follows the suffix. One that would lose the alpha channel or the depth is refused."""
    if values.dtype not in (np.uint8, np.uint16) or (values.dtype == np.uint16 and values.ndim != 2):
        raise ValueError(f"no image file holds {values.dtype} values of this shape: write a .npy file")
    if (alpha is not None or values.dtype == np.uint16) and path.suffix not in (".png", ".tif", ".tiff"):
        raise ValueError(f"the image has 16 bits or transparency: write .png or .tif, not {path.suffix}")
    pixels = values if alpha is None else np.dstack([values, alpha])
    options = {"quality": 95} if path.suffix in _LOSSY_SUFFIXES else {}
    import_extra("PIL.Image", "images").fromarray(pixels).save(path, **options)
