from typing import Any, TypeAlias, type_check_only

from numpy.typing import NDArray

from .._coding.codes import RawCodes
from .._runtime.calls import Run
from . import _Model

_Array: TypeAlias = NDArray[Any]
_Options: TypeAlias = OmpOptions | LassoOptions

class OmpOptions:
    def __init__(
        self, n_nonzero: int | None, max_squared_error: float | None, positive: bool, by_residual: bool, /
    ) -> None: ...

class LassoOptions:
    def __init__(self, alpha: float, l2: float, positive: bool, /) -> None: ...

@type_check_only
class _SparseEncoder(_Model):
    def __init__(self, D: _Array, options: _Options, run: Run, /) -> None: ...
    def encode(self, X: _Array, known: _Array | None, run: Run, /) -> RawCodes: ...

class SparseEncoder32(_SparseEncoder): ...
class SparseEncoder64(_SparseEncoder): ...

def encode32(X: _Array, D: _Array, options: _Options, known: _Array | None, run: Run, /) -> RawCodes: ...
def encode64(X: _Array, D: _Array, options: _Options, known: _Array | None, run: Run, /) -> RawCodes: ...
def lasso_path(
    x: _Array, D: _Array, options: LassoOptions, known: _Array | None, run: Run, /
) -> tuple[_Array, RawCodes]: ...
