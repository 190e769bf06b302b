"""The core's sparse codes as SciPy arrays."""

from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from ._validation import Array

# values, atoms, row starts, n_atoms, and the number of signals that needed repair
RawCodes: TypeAlias = tuple[Array, Array, Array, int, int]

_INT32_MAX = 2**31 - 1


def to_csr(codes: RawCodes) -> csr_array:
    """Wrap the core's arrays, with int32 indices whenever they fit."""
    values, atoms, starts, n_atoms, _ = codes
    if max(len(values), len(starts)) <= _INT32_MAX:
        starts = starts.astype(np.int32)
    else:
        atoms = atoms.astype(np.int64)
    return csr_array((values, atoms, starts), shape=(len(starts) - 1, n_atoms))
