from typing import Any, Self, TypeAlias, type_check_only

from numpy.typing import NDArray

_State: TypeAlias = dict[str, NDArray[Any] | str]

@type_check_only
class _Model:
    def state(self) -> _State: ...
    @classmethod
    def from_state(cls, state: _State, /) -> Self: ...

def configuration() -> dict[str, Any]: ...
def snapshot_of(attributes: dict[str, Any], /) -> dict[str, Any]: ...
