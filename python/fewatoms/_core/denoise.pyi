from .._input.options import Options
from .._input.validation import Array
from .._runtime.calls import Run

def denoise(image: Array, channels: int, options: Options, result: Array, run: Run, /) -> float: ...
