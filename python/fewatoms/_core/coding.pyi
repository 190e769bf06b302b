from typing import Any, TypeAlias, type_check_only

from numpy.typing import NDArray

from .._coding.codes import RawCodes
from .._input.options import Options
from .._runtime.calls import Run
from . import _Model

_Array: TypeAlias = NDArray[Any]

@type_check_only
class _SparseEncoder(_Model):
    def __init__(self, D: _Array, options: Options, run: Run, /) -> None: ...
    def encode(self, X: _Array, known: _Array | None, run: Run, own: dict[str, _Array], /) -> RawCodes: ...

class SparseEncoder32(_SparseEncoder): ...
class SparseEncoder64(_SparseEncoder): ...

def encode32(
    X: _Array, D: _Array, options: Options, known: _Array | None, run: Run, own: dict[str, _Array], /
) -> RawCodes: ...
def encode64(
    X: _Array, D: _Array, options: Options, known: _Array | None, run: Run, own: dict[str, _Array], /
) -> RawCodes: ...
def lasso_path(
    x: _Array, D: _Array, options: Options, known: _Array | None, run: Run, /
) -> tuple[_Array, RawCodes]: ...
