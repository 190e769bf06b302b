"""The core's sparse codes as SciPy arrays."""

import copy
import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from .._dask.blocks import is_dask_array
from .._input.validation import Array, as_rows

# values, atoms, row starts, n_atoms, and the number of signals that needed repair
RawCodes: TypeAlias = tuple[Array, Array, Array, int, int]

_INT32_MAX = 2**31 - 1
_FEW_ROWS = 256


def to_csr(codes: RawCodes) -> csr_array:
    """Wrap the core's arrays, with int32 indices whenever they fit."""
    values, atoms, starts, n_atoms, _ = codes
    if max(len(values), len(starts)) <= _INT32_MAX:
        starts = starts.astype(np.int32)
    else:
        atoms = atoms.astype(np.int64)
    shape = (len(starts) - 1, n_atoms)
    if shape[0] > _FEW_ROWS:
        return csr_array((values, atoms, starts), shape=shape)
    # The constructor's checks take several times as long as coding a signal, and the core's arrays need none.
    result = copy.copy(_empty(shape))
    result.data, result.indices, result.indptr = values, atoms, starts
    return result


_empty = functools.lru_cache(maxsize=64)(csr_array)


def decode(codes: csr_array | ArrayLike, atoms: Array) -> Array:
    """The signals that sparse or dense `codes` stand for."""
    rows: Any = codes
    if is_dask_array(rows):
        rows = rows.compute()  # Sparse blocks stay sparse.
    if not issparse(rows):
        rows = as_rows(rows, "codes")
    if rows.ndim != 2 or rows.shape[1] != len(atoms):
        raise ValueError(f"codes has shape {rows.shape}, but there are {len(atoms)} atoms")
    signals = np.asarray(rows @ atoms)
    if not np.isfinite(signals).all():
        raise ValueError("codes contains NaN or infinity, or values too large to decode")
    return signals
