from .._input.validation import Array
from .._runtime.calls import Run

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
