"""SciPy's sparse matrices and arrays as rows for the core. Their index arrays are not trusted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, dia_array


@dataclass(frozen=True)
class SparseRows:
    """Compressed rows, with those attributes of an array that describe it. The core checks the columns."""

    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, int]
    ndim = 2

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def itemsize(self) -> int:
        return self.data.itemsize

    def packed(self, step: int) -> NDArray[Any]:
        """The values of every `step`-th row, moved to the left. One column of zeros stands for all others."""
        starts, lengths = self.indptr[:-1:step], np.diff(self.indptr)[::step]
        places = np.arange(lengths.max() + (lengths.max() < self.shape[1]))
        stored = places < lengths[:, None]
        rows = np.zeros(stored.shape, self.dtype)
        rows[stored] = self.data[(starts[:, None] + places)[stored]]
        return rows


def compressed_rows(matrix: Any, name: str) -> SparseRows:
    """A view of a 2-D CSR matrix, or a CSR copy of one in another format."""
    try:
        rows = matrix if matrix.format == "csr" else _safe_to_convert(matrix).tocsr()
        _check_starts(rows, rows.shape[0])
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from None
    count = rows.indptr[-1]
    data = np.ascontiguousarray(rows.data[:count])
    return SparseRows(data, _as_indices(rows.indices[:count]), _as_indices(rows.indptr), rows.shape)


def _as_indices(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values, np.int32 if values.dtype == np.int32 else np.int64)


def _safe_to_convert(matrix: Any) -> Any:
    """SciPy's conversions follow indices unchecked. Only its constructors of COO and DIA check them."""
    if matrix.format == "coo":
        return coo_array((matrix.data, (matrix.row, matrix.col)), matrix.shape)
    if matrix.format == "dia":
        return dia_array((matrix.data, matrix.offsets), matrix.shape)
    if matrix.format == "lil":
        lengths = list(map(len, matrix.rows))
        if len(lengths) != matrix.shape[0] or lengths != list(map(len, matrix.data)):
            raise ValueError("its lists of columns and of values differ in length")
    elif matrix.format in ("csc", "bsr"):
        shape = matrix.shape[::-1] if matrix.format == "csc" else np.divide(matrix.shape, matrix.blocksize)
        _check_starts(matrix, shape[0])
        indices = matrix.indices[: matrix.indptr[-1]]
        if indices.size and not 0 <= indices.min() <= indices.max() < shape[1]:
            raise ValueError("some of its indices lie outside it")
    return matrix


def _check_starts(matrix: Any, count: int) -> None:
    starts, indices = matrix.indptr, matrix.indices
    if starts.dtype.kind not in "iu" or indices.dtype.kind not in "iu":
        raise ValueError("its indices are not integers")
    if starts.shape != (count + 1,) or indices.shape != matrix.data.shape[:1]:
        raise ValueError("the lengths of data, indices and indptr do not fit")
    if starts[0] != 0 or starts[-1] > len(indices) or (starts[1:] < starts[:-1]).any():
        raise ValueError("indptr must rise from 0 to at most the number of entries")
