"""Reading the data sets from folders on disk."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._input.validation import Array
from ._formats import read_cifar_batch, read_idx, read_norb_matrix

CIFAR_BATCHES = (*(f"data_batch_{i}.bin" for i in range(1, 6)), "test_batch.bin")


class Dataset(NamedTuple):
    """A data set in its official split."""

    X_train: Array
    y_train: Array
    X_test: Array
    y_test: Array


def _matches(folder: Path, pattern: str) -> list[Path]:
    """The plain files that match, or else the gzipped ones. Hidden files, which macOS adds, do not count."""
    for name in (pattern, f"{pattern}.gz"):
        if found := sorted(p for p in folder.glob(name) if p.is_file() and not p.name.startswith(".")):
            return found
    return []


def _find(folder: str | os.PathLike[str], pattern: str) -> Path:
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder")
    found = _matches(root, pattern)
    if not found:
        raise FileNotFoundError(f"{root} has no file named {pattern} or {pattern}.gz")
    if len(found) > 1:
        raise ValueError(f"{root} has several files named {pattern}: {', '.join(p.name for p in found)}")
    return found[0]


def _paired(images: Array, labels: Array, rank: int, path: Path) -> tuple[Array, Array]:
    if images.ndim != rank or images.dtype != np.uint8:
        raise ValueError(f"{path} holds {images.dtype} values of shape {images.shape}, not images")
    if labels.shape != images.shape[:1] or labels.dtype.kind not in "iu":
        raise ValueError(
            f"{path} holds {len(images)} images, but their labels are {labels.dtype} of shape {labels.shape}"
        )
    return images, labels.astype(np.int64)


def load_mnist(folder: str | os.PathLike[str]) -> Dataset:
    """Read MNIST, or a data set in its layout such as Fashion-MNIST.

    Parameters
    ----------
    folder : path
        Holds the four IDX files ``{train,t10k}-{images-idx3,labels-idx1}-ubyte``, plain or as ``.gz``.

    Returns
    -------
    Dataset
        ``(X_train, y_train, X_test, y_test)``, with uint8 images of shape (n, height, width).

    Examples
    --------
    >>> X_train, y_train, X_test, y_test = fa.datasets.load_mnist("data/mnist")  # doctest: +SKIP
    """

    def split(name: str) -> tuple[Array, Array]:
        # Some unzipping tools restore the original names, which have a dot before "idx".
        images = _find(folder, f"{name}-images[-.]idx3-ubyte")
        labels = _find(folder, f"{name}-labels[-.]idx1-ubyte")
        return _paired(read_idx(images), read_idx(labels), 3, images)

    return Dataset(*split("train"), *split("t10k"))


def load_cifar10(folder: str | os.PathLike[str]) -> Dataset:
    """Read the binary version of CIFAR-10.

    Parameters
    ----------
    folder : path
        Holds ``data_batch_1.bin`` to ``data_batch_5.bin`` and ``test_batch.bin``.

    Returns
    -------
    Dataset
        ``(X_train, y_train, X_test, y_test)``, with uint8 RGB images of shape (n, 32, 32, 3).

    Examples
    --------
    >>> data = fa.datasets.load_cifar10("data/cifar-10-batches-bin")  # doctest: +SKIP
    """

    def split(*names: str) -> tuple[Array, Array]:
        images, labels = zip(*(read_cifar_batch(_find(folder, name)) for name in names), strict=True)
        # concatenate would otherwise keep the files' plane-by-plane order in memory.
        joined = np.empty((sum(map(len, images)), 32, 32, 3), np.uint8)
        return np.concatenate(images, out=joined), np.concatenate(labels, dtype=np.int64)

    return Dataset(*split(*CIFAR_BATCHES[:-1]), *split(CIFAR_BATCHES[-1]))


def load_norb(folder: str | os.PathLike[str]) -> Dataset:
    """Read small NORB.

    Parameters
    ----------
    folder : path
        Holds the four files ``*{training,testing}-{dat,cat}.mat``, plain or as ``.gz``.

    Returns
    -------
    Dataset
        ``(X_train, y_train, X_test, y_test)``, with uint8 images of shape (n, 96, 96, 2). The channels are
        the two cameras.

    Examples
    --------
    >>> data = fa.datasets.load_norb("data/smallnorb")  # doctest: +SKIP
    """

    def split(name: str) -> tuple[Array, Array]:
        path = _find(folder, f"*{name}-dat.mat")
        labels = read_norb_matrix(_find(folder, f"*{name}-cat.mat"))
        images, labels = _paired(read_norb_matrix(path), labels, 4, path)
        return np.ascontiguousarray(images.transpose(0, 2, 3, 1)), labels

    return Dataset(*split("training"), *split("testing"))


# Each data set's reader, the file by which it is known, and a pattern for all of its files.
_RECOGNizED = [
    (load_mnist, "train-images[-.]idx3-ubyte", "*[-.]idx[13]-ubyte"),
    (load_cifar10, CIFAR_BATCHES[0], "*_batch*.bin"),
    (load_norb, "*training-dat.mat", "*-[cd]at.mat"),
]


def load_recognized(folder: Path) -> Dataset | None:
    """The data set in `folder`, if the names of its files are those of one of the three."""
    return next((load(folder) for load, first, _ in _RECOGNizED if _matches(folder, first)), None)


def recognized_files(folder: Path) -> list[Path]:
    """The files in `folder` that are named as parts of a data set, plain or gzipped."""
    return [path for *_, name in _RECOGNizED for end in ("", ".gz") for path in folder.glob(name + end)]
