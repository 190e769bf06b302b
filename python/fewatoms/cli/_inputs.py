"""Reading samples and labels from whatever the user names."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from .._input.validation import Array, as_real_array
from ..datasets._load import load_recognized, recognized_files
from . import _folders, _images, _tables
from ._arrays import open_arrays, read_array


class Split(NamedTuple):
    X: Array
    y: Array | None = None  # "" for an image that lies beside the folders of the classes
    files: list[Path] | None = None
    table: _tables.Table | None = None


class Data(NamedTuple):
    """`train` and `test` are the same unless the source has its own split."""

    train: Split
    test: Split


# The names that an .npz file may give its samples, and their labels, in lower case.
_TRAIN_NAMES = (
    ("x_train", "train_x", "train_images", "x", "images", "data", "arr_0"),
    ("y_train", "train_y", "train_labels", "y", "labels", "target", "arr_1"),
)
_TEST_NAMES = (("x_test", "test_x", "test_images"), ("y_test", "test_y", "test_labels"))

_Shape = tuple[int, ...] | None
_Say = Callable[[str], None] | None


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
    with open_arrays(path) as arrays:
        present = list(arrays)

        def find(sample_names: Sequence[str], label_names: Sequence[str]) -> Split | None:
            for X, usual in zip(sample_names, label_names, strict=True):
                if X in present:
                    y = next((arrays[name] for name in (usual, *label_names) if name in present), None)
                    return _split(arrays[X], y, path)
            return None

        train, test = find(*_TRAIN_NAMES), find(*_TEST_NAMES)
        either = train or test or (_split(arrays[present[0]], None, path) if len(present) == 1 else None)
    if either is None:
        raise ValueError(f"{path} has no array named X or X_train, only: {', '.join(present)}")
    return Data(either, test or either)


def _from_files(files: list[Path], shape: _Shape, say: _Say) -> Split:
    height, width = shape[:2] if shape else _images.usual_size(files)
    X = np.empty((len(files), height, width, 3), np.uint8)
    for i, file in enumerate(
        tqdm(files, desc="reading images", unit="", disable=None if say else True, delay=1, leave=False)
    ):
        image = _images.read_small(file, (height, width))
        X = X.astype(np.promote_types(X.dtype, image.dtype), copy=False)
        X[i] = image
    channels = shape[2] if shape and len(shape) == 3 else None
    if channels == 1 or (channels is None and all(map(_images.is_grey, X))):
        X = _images.to_grey(X)
    return Split(X, None, files)


def _from_folder(folder: Path, shape: Callable[[], _Shape], say: _Say) -> Split:
    files, others = _folders.find_images(folder)
    if not files:
        example = f"; it has files such as {others[0]}" if others else ""
        raise ValueError(
            f"{folder} holds no images, and is not an MNIST, binary CIFAR-10 or NORB folder{example}"
        )
    if others and say:
        say(f"files skipped as not images: {len(others)}, such as {others[0]}")
    classes = [_folders.class_of(file, folder) for file in files]
    return _from_files(files, shape(), say)._replace(y=np.array(classes) if any(classes) else None)


def _from_folders(folder: Path, shape: Callable[[], _Shape], say: _Say, training: bool) -> Data:
    train, test = _folders.split_folders(folder)
    used = train if training else test
    if say and used != folder:
        say(f"using the images in {used}")
    first = _from_folder(used, shape, say)
    if used == test:
        return Data(first, first)
    return Data(first, _from_folder(test, lambda: (*first.X.shape[1:], 1)[:3], say))


def input_files(*paths: Path | None) -> Iterator[Path]:
    """The files named, and the data in the folders named, whichever split it belongs to."""
    for path in filter(None, paths):
        if path.is_dir():
            yield from recognized_files(path)
            yield from _folders.find_images(path)[0]
        else:
            yield path


def read_data(
    paths: list[Path],
    labels: Path | None,
    shape: Callable[[], _Shape],
    say: _Say,
    *,
    training: bool,
    options: _tables.TableOptions,
    features: list[str] | None = None,
    categories: _tables.Categories | None = None,
    labelled: bool = False,
) -> Data:
    """`shape()` is what image files become: (height, width), with 1 or 3 channels if those are fixed too.

    Unless `training`, only the result's test split is of use. The last four are as for `read_table`.
    """
    path = paths[0]
    others = [each for each in paths if each.is_dir() or not _folders.is_image(each)]
    is_table = path.suffix.lower() in _tables.SUFFIXES and not path.is_dir()
    if options.given() and not is_table:
        raise ValueError(
            f"{options.given()[0]} applies to tables, such as .csv and .xlsx files, not to {path}"
        )
    if labels and options.label:
        raise ValueError("pass --label or --labels, not both")
    if not others:
        images = _from_files(paths, shape(), say)
        data = Data(images, images)
    elif len(paths) > 1:
        raise ValueError(f"several inputs must all be image files, and {others[0]} is not one")
    elif is_table:
        table = _tables.read_table(
            path, options, features, labelled=labelled and labels is None, categories=categories
        )
        rows = Split(table.X, table.y, table=table)
        data = Data(rows, rows)
    elif not path.is_dir():
        data = _from_arrays(path)
    elif found := load_recognized(path):
        data = Data(_split(found.X_train, found.y_train, path), _split(found.X_test, found.y_test, path))
    else:
        data = _from_folders(path, shape, say, training)
    if labels is None:
        return data
    if data.train is not data.test:
        raise ValueError(f"--labels does not apply to {path}, which has a training and a test split")
    whole = data.train._replace(y=_split(data.train.X, read_array(labels), path).y)
    return Data(whole, whole)
