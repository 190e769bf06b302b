"""Which axis of an array holds the channels."""

from typing import Literal, TypeAlias

from .validation import as_integer

ChannelAxis: TypeAlias = int | Literal["auto"] | None

# An axis up to this long may be grey, colour and opacity.
MOST_COLOURS = 4


def is_auto(channel_axis: ChannelAxis) -> bool:
    return isinstance(channel_axis, str) and channel_axis == "auto"


def given_axis(channel_axis: ChannelAxis, ndim: int) -> int | None:
    """A `channel_axis` other than "auto", counted from the front."""
    if channel_axis is None:
        return None
    axis = as_integer(channel_axis, "channel_axis")
    if not -ndim <= axis < ndim:
        raise ValueError(f"channel_axis is {axis}, but the array has {ndim} axes")
    return axis % ndim
