"""Signals, images and volumes as the lines that the core takes, and back."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._input.channels import MOST_COLOURS, ChannelAxis, given_axis, is_auto
from .._input.validation import Array, as_real_array, needs_float64

_WRITTEN_BY_CORE = (np.uint8, np.uint16, np.float32, np.float64)
_MOST_CHANNELS = 16


def as_image(image: ArrayLike) -> Array:
    """The values, without a mask."""
    array = as_real_array(image.data if isinstance(image, np.ma.MaskedArray) else image, "image")
    if array.size == 0 or array.ndim == 0:
        raise ValueError(f"image must have at least one axis and one value, got shape {array.shape}")
    if array.dtype.kind == "b":
        raise ValueError("image must hold integers or floating-point numbers, not booleans")
    return array


def in_type_of(image: ArrayLike, result: Array) -> Array:
    """Undoes the narrowing of long doubles."""
    is_long = isinstance(image, np.ndarray) and image.dtype.type is np.longdouble
    return result.astype(np.longdouble) if is_long else result


def _guessed_axis(shape: tuple[int, ...]) -> int | None:
    shortest = shape.index(min(shape))
    # A few long columns or rows are far likelier a recording than a strip of a picture.
    if len(shape) == 2 and min(shape) <= _MOST_CHANNELS and max(shape) >= 32 * min(shape):
        return shortest
    if len(shape) == 2 and min(shape) <= MOST_COLOURS and max(shape) > _MOST_CHANNELS:
        return shortest
    if len(shape) == 3 and shape[2] <= MOST_COLOURS:
        return 2
    if len(shape) == 3 and (min(shape) <= MOST_COLOURS or shape[2] <= _MOST_CHANNELS < min(shape[:2])):
        raise ValueError(
            f"image of shape {shape} may have its channels on axis {shortest}, or be a thin volume: "
            f"pass channel_axis={shortest} or channel_axis=None"
        )
    if len(shape) == 4:
        raise ValueError(
            f"image of shape {shape} may be a volume with channels, or several images: "
            "give the volume's channel_axis, or pass the images one by one"
        )
    return None


class Layout(NamedTuple):
    shape: tuple[int, ...]  # Without the channels.
    channels: int
    axis: int | None

    @classmethod
    def of(cls, shape: tuple[int, ...], channel_axis: ChannelAxis) -> Self:
        axis = _guessed_axis(shape) if is_auto(channel_axis) else given_axis(channel_axis, len(shape))
        pixels = tuple(size for number, size in enumerate(shape) if number != axis)
        if not 1 <= len(pixels) <= 3:
            raise ValueError(f"image must have 1 to 3 axes besides its channels, got shape {shape}")
        if axis is not None and shape[axis] > _MOST_CHANNELS:
            raise ValueError(
                f"image must have at most {_MOST_CHANNELS} channels, got {shape[axis]}: "
                "channel_axis=None takes the bands of a spectrum for one more axis"
            )
        return cls(pixels, 1 if axis is None else shape[axis], axis)

    @property
    def slices(self) -> int:
        return math.prod(self.shape[:-2])

    def lines(self, array: Array) -> Array:
        if self.axis is not None:
            array = np.moveaxis(array, self.axis, -1)
        return array.reshape(math.prod(self.shape[:-1]), -1)

    def image(self, result: Array, dtype: np.dtype[np.generic]) -> Array:
        """Undoes `lines` for a result, which it may change."""
        if dtype.kind != result.dtype.kind == "f":
            # The largest 64-bit integers round up, to a float that their type cannot hold.
            largest = np.nextafter(float(np.iinfo(dtype.str).max), 0)
            np.rint(np.minimum(result, largest, out=result), out=result)
        values = result.astype(dtype, copy=False)
        if self.axis is None:
            return values.reshape(self.shape)
        return np.moveaxis(values.reshape(*self.shape, self.channels), -1, self.axis)


def result_for(lines: Array) -> Array:
    floating = np.float64 if needs_float64(lines) else np.float32
    return np.empty(lines.shape, lines.dtype if lines.dtype in _WRITTEN_BY_CORE else floating)
