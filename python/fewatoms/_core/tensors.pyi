from typing import Any

import numpy as np
from numpy.typing import NDArray

def view_of(capsule: object, bfloat16: np.dtype[Any], /) -> NDArray[Any]: ...
