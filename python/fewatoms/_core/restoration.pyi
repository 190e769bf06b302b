from .._input.options import Options
from .._input.validation import Array
from .._runtime.calls import Run

def denoise(
    image: Array, channels: int, slices: int, options: Options, result: Array, run: Run, /
) -> float: ...
def inpaint(image: Array, channels: int, slices: int, known: Array, result: Array, run: Run, /) -> None: ...
