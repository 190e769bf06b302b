from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .._runtime.calls import Run

_Array: TypeAlias = NDArray[Any]
# X, D, the codes' values, atoms and starts, the derivative by the values, l2, by_atoms, known, run
_Differentiate: TypeAlias = Callable[
    [_Array, _Array, _Array, _Array, _Array, _Array, float, bool, _Array | None, Run],
    tuple[_Array, _Array, _Array],
]

differentiate32: _Differentiate
differentiate64: _Differentiate
