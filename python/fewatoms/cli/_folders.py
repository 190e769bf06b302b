"""Finding the images in folders."""

import os
import unicodedata
from itertools import filterfalse
from pathlib import Path

from ._picture import SUFFIXES

# The names of the folders that a collection of images may be split into, the preferred one first.
_TRAIN_FOLDERS = ("train", "training")
_TEST_FOLDERS = ("test", "testing", "val", "valid", "validation")


def _is_hidden(name: str) -> bool:
    # Archives from macOS and network drives come with such folders, full of files named like images.
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def _subfolders(folder: Path) -> list[Path]:
    return [child for child in folder.iterdir() if child.is_dir() and not _is_hidden(child.name)]


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def find_images(folder: Path) -> tuple[list[Path], list[Path]]:
    """The images at any depth, in order, and the other files. Links are followed unless they lead back up."""
    files: list[Path] = []
    for root, folders, names in os.walk(folder, followlinks=True):
        way = Path(root).relative_to(folder)
        above = [(folder / part).resolve() for part in (way, *way.parents)]
        folders[:] = [
            name
            for name in filterfalse(_is_hidden, folders)
            if not any(place.is_relative_to((above[0] / name).resolve()) for place in above)
        ]
        files += (Path(root, name) for name in filterfalse(_is_hidden, names))
    files.sort()
    return list(filter(is_image, files)), list(filterfalse(is_image, files))


def class_of(path: Path, folder: Path) -> str:
    """The name of the first subfolder, if any. macOS spells an accented letter in two characters."""
    parts = path.relative_to(folder).parts
    return unicodedata.normalize("NFC", parts[0]) if len(parts) > 1 else ""


def split_folders(folder: Path) -> tuple[Path, Path]:
    """The folders of the training and the test images. They are `folder` itself unless it has a split."""
    parts = {child.name.lower(): child for child in _subfolders(folder)}
    train = next((parts[name] for name in _TRAIN_FOLDERS if name in parts), None)
    # Among classes, "train" is a vehicle.
    if train is None or set(parts) - {*_TRAIN_FOLDERS, *_TEST_FOLDERS} or not _subfolders(train):
        return folder, folder
    return train, next((parts[name] for name in _TEST_FOLDERS if name in parts), train)
