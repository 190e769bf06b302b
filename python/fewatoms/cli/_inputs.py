"""Reading samples and labels from whatever the user names."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, open_memmap
from numpy.lib.npyio import NpzFile
from tqdm import tqdm

from .._validation import Array, as_real_array
from ..datasets._load import load_recognised
from . import _images


class Split(NamedTuple):
    X: Array
    y: Array | None = None  # "" for an image that lies beside the folders of the classes
    files: list[Path] | None = None


class Data(NamedTuple):
    """`train` and `test` are the same unless the source has its own split."""

    train: Split
    test: Split


# The names that an .npz file may give its samples and their labels, in lower case.
_TRAIN_NAMES = (
    ("x_train", "y_train"),
    ("x", "y"),
    ("images", "labels"),
    ("data", "target"),
    ("arr_0", "arr_1"),
)
_TEST_NAMES = (("x_test", "y_test"),)


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file by name, or that of a .npy file, memory-mapped, as "x"."""
    try:
        with path.open("rb") as file:
            if file.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX:
                return {"x": open_memmap(path, "r")}
            # Not np.load, which takes any other file for a pickle and advises loading it unsafely.
            with NpzFile(file) as content:
                return {name.lower(): np.asarray(content[name]) for name in content.files}
    except (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"cannot read {path} as a .npy or .npz file: {error}") from None


def read_array(path: Path) -> Array:
    arrays = read_arrays(path)
    if len(arrays) != 1:
        raise ValueError(f"{path} must hold one array, but has {len(arrays)}")
    return arrays.popitem()[1]


def _split(X: Array, y: Array | None, path: Path) -> Split:
    X = as_real_array(X, str(path))
    if X.ndim < 2 or X.size == 0:
        raise ValueError(
            f"{path} must hold one or more samples along its first axis, but has shape {X.shape}"
        )
    if y is not None and y.shape not in ((len(X),), (len(X), 1)):
        raise ValueError(f"{path} has {len(X)} samples, but their labels have shape {y.shape}")
    return Split(X, None if y is None else np.array(y.astype(str) if y.dtype.kind == "S" else y).ravel())


def _from_arrays(path: Path) -> Data:
    arrays = read_arrays(path)

    def find(names: tuple[tuple[str, str], ...]) -> Split | None:
        return next((_split(arrays[X], arrays.get(y), path) for X, y in names if X in arrays), None)

    train, test = find(_TRAIN_NAMES), find(_TEST_NAMES)
    either = train or test or (_split(arrays.popitem()[1], None, path) if len(arrays) == 1 else None)
    if either is None:
        raise ValueError(f"{path} has no array named X or X_train, only: {', '.join(arrays)}")
    return Data(either, test or either)


def _from_images(path: Path, shape: tuple[int, ...] | None, say: Callable[[str], None] | None) -> Split:
    files, others = _images.find_images(path) if path.is_dir() else ([path], [])
    if not files:
        raise ValueError(f"{path} holds no images, and is not an MNIST, CIFAR-10 or NORB folder")
    if others and say:
        say(f"files skipped as not images: {len(others)}, such as {others[0]}")
    height, width = shape[:2] if shape else _images.usual_size(files)
    X = np.empty((len(files), height, width, 3), np.uint8)
    for i, file in enumerate(
        tqdm(files, desc="reading images", unit="", disable=not say, delay=1, leave=False)
    ):
        X[i] = _images.read_small(file, (height, width))
    channels = shape[2] if shape and len(shape) == 3 else None
    if channels == 1 or (channels is None and all(map(_images.is_grey, X))):
        X = _images.to_grey(X)
    classes = [_images.class_of(file, path) for file in files] if path.is_dir() else []
    return Split(X, np.array(classes) if any(classes) else None, files)


def read_data(
    path: Path,
    labels: Path | None,
    shape: Callable[[], tuple[int, ...] | None],
    say: Callable[[str], None] | None,
) -> Data:
    """`shape()` is what image files become: (height, width), with 1 or 3 channels if those are fixed too."""
    if path.is_dir() and (found := load_recognised(path)):
        data = Data(_split(found.X_train, found.y_train, path), _split(found.X_test, found.y_test, path))
    elif path.is_dir() or path.suffix.lower() in _images.SUFFIXES:
        images = _from_images(path, shape(), say)
        data = Data(images, images)
    else:
        data = _from_arrays(path)
    if labels is None:
        return data
    if data.train is not data.test:
        raise ValueError(f"--labels does not apply to {path}, which has a training and a test split")
    labelled = _split(data.train.X, read_array(labels), path)._replace(files=data.train.files)
    return Data(labelled, labelled)
