"""NumPy's files."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, open_memmap
from numpy.lib.npyio import NpzFile

from .._input.validation import Array

_ZIP_PREFIX = b"PK"


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        # NumPy's own words for this would advise loading the file unsafely.
        objects = "it holds Python objects: save it as .astype(str) or .astype(float)"
        raise ValueError(
            f"cannot read {what}: {objects if 'object' in str(error).lower() else error}"
        ) from None


class _Archive(Mapping[str, Array]):
    """The arrays of an .npz file by their names in lower case. Only those asked for are read."""

    def __init__(self, content: NpzFile, path: Path) -> None:
        self._content, self._path = content, path
        self._names = {name.lower(): name for name in content.files}

    def __getitem__(self, name: str) -> Array:
        with _reading(f"{self._names[name]} in {self._path}"):
            return np.asarray(self._content[self._names[name]])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, Array]]:
    """The arrays of an .npz file by name, or that of a .npy file, memory-mapped, as "x"."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        start = file.read(len(MAGIC_PREFIX))
        if start != MAGIC_PREFIX and not start.startswith(_ZIP_PREFIX):
            raise ValueError(
                f"cannot read {path} as a .npy or .npz file: save it with numpy.save, or as a .csv table"
            )
        arrays: Mapping[str, Array]
        with _reading(str(path)):
            if start == MAGIC_PREFIX:
                arrays = {"x": open_memmap(path, "r")}
            else:
                content = stack.enter_context(NpzFile(file))
                if content.zip and not any(name.endswith(".npy") for name in content.zip.namelist()):
                    raise ValueError(
                        "it is an archive without arrays: unpack it, or save them with numpy.savez"
                    )
                arrays = _Archive(content, path)
        if {"format", "shape"} <= set(arrays):
            raise ValueError(f"{path} holds a sparse matrix: save its .toarray() with numpy.save")
        yield arrays


def read_array(path: Path) -> Array:
    with open_arrays(path) as arrays:
        if len(arrays) != 1:
            raise ValueError(f"{path} must hold one array, but has {len(arrays)}")
        return arrays[next(iter(arrays))]
