"""Tensors of PyTorch, JAX and the like as NumPy arrays that share their memory. None is imported."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.tensors import view_of

# NumPy lacks this type. As a record it can be sliced and reshaped, and any arithmetic on it fails.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])

_HOST_DEVICES = (1, 3, 11)  # DLPack's numbers for main memory, plain or pinned.


class DeviceError(ValueError):
    """A tensor lies where the processor cannot read it."""


def tensor_as_array(tensor: Any) -> NDArray[Any]:
    """A view of an object that has ``__dlpack__``. Its gradient is not followed."""
    if hasattr(tensor, "resolve_neg"):  # DLPack has no place for PyTorch's gradients and pending signs.
        tensor = tensor.detach().resolve_neg()
    try:
        if _is_on_host(tensor):
            return view_of(tensor.__dlpack__(), BFLOAT16)
    except (BufferError, RuntimeError, TypeError):
        return np.asarray(tensor)  # Such as Arrow's strings. Otherwise the library itself says what to do.
    raise DeviceError(f"is on {getattr(tensor, 'device', 'another device')}: move it to the CPU first")


def _is_on_host(tensor: Any) -> bool:
    try:
        return tensor.__dlpack_device__()[0] in _HOST_DEVICES
    except ValueError:  # A device that DLPack has no number for.
        return False


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """The array, in a type that NumPy can compute with."""
    if array.dtype != BFLOAT16:
        return array
    bits = array.view(np.uint16).astype(np.uint32)
    bits <<= 16
    return bits.view(np.float32)
