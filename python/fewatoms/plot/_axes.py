"""What all plots share: the axis, and the checks of their arguments."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.validation import Array, as_integer, as_real_array
from .._runtime.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axis_or_new(ax: "Axes | None") -> "Axes":
    """`ax`, or the axis of a new figure."""
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")
    assert ax is not None
    return ax


def as_count(value: object, name: str) -> int:
    if (count := as_integer(value, name)) < 1:
        raise ValueError(f"{name} must be at least 1, got {count}")
    return count


def as_atoms(dictionary: Any) -> Array:
    """An array of atoms, or a model's."""
    values = as_real_array(dictionary.components_ if hasattr(dictionary, "fit") else dictionary, "dictionary")
    if values.size == 0 or not np.isfinite(values).all():
        raise ValueError("dictionary must have at least one atom, and no NaN or infinity")
    return values.astype(float)


def name_rows(ax: "Axes", places: Array, names: Iterable[object]) -> None:
    ax.set_yticks(places, [str(name) for name in names], parse_math=False)
    ax.tick_params(axis="y", length=0)
