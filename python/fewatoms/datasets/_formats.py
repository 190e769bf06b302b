"""Parsers for the binary files that MNIST, NORB and CIFAR-10 come in."""

import gzip
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from .._input.validation import Array

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_NORB_TYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}
_MAX_RANK = 8
CIFAR_RECORD_BYTES = 1 + 3 * 32 * 32
_PIECE_BYTES = 2**22


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    """The file's content, unzipped if its name ends in .gz. Parsing errors gain the file's name."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            yield stream
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _take(stream: BufferedIOBase, dtype: str, count: int) -> Array:
    """The next `count` values. Memory grows only as they arrive, so a header that lies costs none."""
    size = count * np.dtype(dtype).itemsize
    data = bytearray()
    while len(data) < size:
        piece = stream.read(min(_PIECE_BYTES, size - len(data)))
        if not piece:
            raise ValueError(f"it is truncated: {size - len(data)} more bytes were expected")
        data += piece
    values = np.frombuffer(data, dtype)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _take_rest(stream: BufferedIOBase, dtype: str, shape: list[int]) -> Array:
    if any(size < 0 for size in shape):
        raise ValueError(f"its header gives the impossible shape {tuple(shape)}")
    values = _take(stream, dtype, math.prod(shape)).reshape(shape)
    if stream.read(1):
        raise ValueError(f"it is longer than its shape {tuple(shape)} allows")
    return values


def read_idx(path: Path) -> Array:
    with _opened(path) as stream:
        *zeros, code, rank = _take(stream, "u1", 4).tolist()
        if any(zeros) or code not in _IDX_TYPES or not 1 <= rank <= _MAX_RANK:
            raise ValueError("it is not an IDX file")
        return _take_rest(stream, _IDX_TYPES[code], _take(stream, ">u4", rank).tolist())


def read_norb_matrix(path: Path) -> Array:
    with _opened(path) as stream:
        magic, rank = _take(stream, "<i4", 2).tolist()
        if magic not in _NORB_TYPES or not 1 <= rank <= _MAX_RANK:
            raise ValueError("it is not a NORB matrix of bytes or integers")
        # The header has room for three sizes even when fewer are used.
        return _take_rest(stream, _NORB_TYPES[magic], _take(stream, "<i4", max(3, rank)).tolist()[:rank])


def read_cifar_batch(path: Path) -> tuple[Array, Array]:
    """Images of shape (n, 32, 32, 3), as a view, and their labels."""
    with _opened(path) as stream:
        data = np.frombuffer(stream.read(), np.uint8)
        if len(data) == 0 or len(data) % CIFAR_RECORD_BYTES != 0:
            raise ValueError(f"its {len(data)} bytes are not whole records of {CIFAR_RECORD_BYTES} bytes")
        records = data.reshape(-1, CIFAR_RECORD_BYTES)
        if records[:, 0].max() > 9:
            raise ValueError("it is not a binary CIFAR-10 batch: a label exceeds 9")
        return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
