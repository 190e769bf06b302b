from collections.abc import Sequence

from .._input.validation import Array
from .._runtime.calls import Run

class PatchGrid:
    n_patches: int
    patch_size: int
    image_size: int
    n_uncovered: int
    def __init__(
        self, size: Sequence[int], window: Sequence[int], stride: Sequence[int], channels: int, flush: bool, /
    ) -> None: ...

def extract(images: Array, grid: PatchGrid, result: Array, run: Run, /) -> None: ...
def sample(images: Array, grid: PatchGrid, seed: int, result: Array, run: Run, /) -> None: ...
def rebuild(patches: Array, grid: PatchGrid, result: Array, run: Run, /) -> None: ...
def normalize(patches: Array, epsilon: float, result: Array, run: Run, /) -> None: ...
