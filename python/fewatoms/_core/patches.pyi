from collections.abc import Sequence

from .._input.validation import Array
from .._runtime.calls import Run

class VolumeGrid:
    n_patches: int
    patch_size: int
    image_size: int
    n_uncovered: int
    def __init__(
        self, size: Sequence[int], window: Sequence[int], stride: Sequence[int], channels: int, flush: bool, /
    ) -> None: ...

def extract(images: Array, grid: VolumeGrid, result: Array, run: Run, /) -> None: ...
def sample(images: Array, grid: VolumeGrid, seed: int, result: Array, run: Run, /) -> None: ...
def rebuild(patches: Array, grid: VolumeGrid, result: Array, run: Run, /) -> None: ...
def normalize(patches: Array, epsilon: float, result: Array, run: Run, /) -> None: ...
