"""The axis that a plot draws on."""

from typing import TYPE_CHECKING

from .._runtime.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axis_or_new(ax: "Axes | None") -> "Axes":
    """`ax`, or the axis of a new figure."""
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot").subplots()
    assert ax is not None
    return ax
