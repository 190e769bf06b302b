"""Sparse codes in a Dask array."""

from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import DTypeLike

from .._input.validation import Array


class LazyCodes(da.Array):
    """NumPy, and so scikit-learn, cannot convert sparse blocks. These turn dense for them."""

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self.compute().toarray(), dtype)


def convertible(codes: Any) -> LazyCodes:
    return LazyCodes(codes.dask, codes.name, codes.chunks, meta=codes._meta)
