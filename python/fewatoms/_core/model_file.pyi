from os import PathLike

from .._runtime.calls import Run
from . import _State

def write_state(state: _State, path: str | PathLike[str], run: Run, /) -> None: ...
def read_state(path: str | PathLike[str], run: Run, /) -> _State: ...
