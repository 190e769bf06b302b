from .._runtime import Run
from .._validation import Array

def denoise(
    image: Array,
    channels: int,
    sigma: float | None,
    patch_size: int | None,
    stride: int,
    refine: bool,
    result: Array,
    run: Run,
    /,
) -> float: ...
