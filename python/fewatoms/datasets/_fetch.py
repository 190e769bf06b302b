"""Downloading the data sets, on request, through pooch."""

import os
import shutil
import tarfile
from pathlib import Path
from typing import NamedTuple

from .._io.files import replacing
from .._runtime.extras import import_extra
from ._formats import CIFAR_RECORD_BYTES
from ._load import CIFAR_BATCHES, Dataset, load_cifar10, load_mnist, load_norb


class _Source(NamedTuple):
    url: str
    sha256: dict[str, str]


_CIFAR_ARCHIVE = "cifar-10-binary.tar.gz"

# The checksums are those that TensorFlow Datasets publishes for these addresses.
_SOURCES = {
    "mnist": _Source(
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        {
            "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        },
    ),
    "cifar10": _Source(
        "https://www.cs.toronto.edu/~kriz/",
        {_CIFAR_ARCHIVE: "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    ),
    "norb": _Source(
        "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/",
        {
            "smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat.gz": (
                "5ffd6272a07d32695ee1082a26a41a93a37aab8c28da047f8c34ed348d214873"
            ),
            "smallnorb-5x46789x9x18x6x2x96x96-training-cat.mat.gz": (
                "2784e542c1922060691090952b6cd6278879a216c90f81476f0f00256d42cdaa"
            ),
            "smallnorb-5x01235x9x18x6x2x96x96-testing-dat.mat.gz": (
                "cf7104eed3e51174d2f65b66d1e5878b9da233b886f161b0d88f4510ba2c7474"
            ),
            "smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat.gz": (
                "ecaf6d5bb8c3bc5eab9cf0258f6d2198dd474e016e374836fc097f2e5ff509ff"
            ),
        },
    ),
}

_CIFAR_FOLDER = "cifar-10-batches-bin"
_CIFAR_BATCH_BYTES = 10_000 * CIFAR_RECORD_BYTES


def _download(name: str, folder: str | os.PathLike[str] | None, mirror: str | None, verbose: bool) -> Path:
    """The folder that holds the checked files. Only missing or changed ones are downloaded."""
    pooch = import_extra("pooch", "fetch")
    source = _SOURCES[name]
    root = Path(pooch.os_cache("fewatoms") / name if folder is None else folder).expanduser().absolute()
    for file, digest in source.sha256.items():
        url = f"{(mirror or source.url).rstrip('/')}/{file}"
        pooch.retrieve(url, f"sha256:{digest}", file, root, progressbar=verbose)
    return root


def _unpack_cifar10(root: Path) -> Path:
    """The folder of the batches. Any that are missing or cut are unpacked, each whole or not at all."""
    folder = root / _CIFAR_FOLDER
    wanted = {
        f"{_CIFAR_FOLDER}/{path.name}"
        for path in map(folder.joinpath, CIFAR_BATCHES)
        if not path.is_file() or path.stat().st_size != _CIFAR_BATCH_BYTES
    }
    if wanted:
        folder.mkdir(exist_ok=True)
        with tarfile.open(root / _CIFAR_ARCHIVE) as archive:
            for member in archive:
                if member.name in wanted and (source := archive.extractfile(member)):
                    with replacing(root / member.name) as path, path.open("wb") as target:
                        shutil.copyfileobj(source, target)
    return folder


def fetch_mnist(
    folder: str | os.PathLike[str] | None = None, *, mirror: str | None = None, verbose: bool = False
) -> Dataset:
    """Download MNIST (LeCun, Cortes and Burges; 12 MB) unless it is there already, and read it.

    Needs the ``fetch`` extra. Files are checked against their published SHA-256 sums.

    Parameters
    ----------
    folder : path, optional
        Where the files are kept. By default, in the user's cache folder.
    mirror : str, optional
        The address of a folder with the same files, in place of the usual one.
    verbose : bool
        Draw progress bars on standard error.

    Returns
    -------
    Dataset
        As :func:`load_mnist`.

    Examples
    --------
    >>> X_train, y_train, X_test, y_test = fa.datasets.fetch_mnist()  # doctest: +SKIP
    """
    return load_mnist(_download("mnist", folder, mirror, verbose))


def fetch_cifar10(
    folder: str | os.PathLike[str] | None = None, *, mirror: str | None = None, verbose: bool = False
) -> Dataset:
    """Download CIFAR-10 (Krizhevsky, Nair and Hinton; 170 MB) unless it is there already, and read it.

    The parameters are those of :func:`fetch_mnist`, and the result is that of :func:`load_cifar10`.
    """
    return load_cifar10(_unpack_cifar10(_download("cifar10", folder, mirror, verbose)))


def fetch_norb(
    folder: str | os.PathLike[str] | None = None, *, mirror: str | None = None, verbose: bool = False
) -> Dataset:
    """Download small NORB (LeCun, Huang and Bottou; 263 MB) unless it is there already, and read it.

    The parameters are those of :func:`fetch_mnist`, and the result is that of :func:`load_norb`.
    """
    return load_norb(_download("norb", folder, mirror, verbose))
