"""Series and spectra, each in a lane of its own."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.validation import Array, as_real_array
from .._runtime.extras import import_extra
from ._axes import as_atoms, as_count, axis_or_new, name_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FILLED = 0.84  # Of a lane's height, and of a column's width.
_MOST_TICKS = 9


def draw_lanes(
    series: Array, x: Array, n_columns: int, ax: "Axes", names: Sequence[object] | None, *, one_scale: bool
) -> None:
    """Curves of shape (n, time, channels), row by row. `names` has one for each row. NaN is left blank."""
    axes = None if one_scale else (1, 2)
    low, high = (extreme.reduce(series, axes, keepdims=True) for extreme in (np.fmin, np.fmax))
    gain = _FILLED / np.where(high > low, high - low, np.inf)
    down, across = np.divmod(np.arange(len(series)), n_columns)
    n_rows = down[-1] + 1
    zeros = -down[:, None, None] - (low + high) / 2 * gain
    shifts = across * (np.ptp(x) or 1) / _FILLED
    width = 1.2 if n_rows < 13 else 0.8
    for channel, heights in enumerate((zeros + series * gain).T):
        lines = ax.plot(x[:, None] + shifts, heights, color=f"C{channel}", linewidth=width)
        lines[0].set_label(f"channel {channel}")
    # A spectrum that comes close to zero gets its baseline too.
    near = np.abs(zeros.ravel() + down) < 0.5
    baselines = zeros.ravel()[near], x.min() + shifts[near], x.max() + shifts[near]
    ax.hlines(*baselines, color="0.8", linewidth=0.6, zorder=1)

    ax.set_ylim(0.5 - n_rows, 0.5)
    ax.margins(x=0.01)
    ax.spines[["left", "top", "right"]].set_visible(False)
    numbers = np.arange(0, n_rows, 1 if names else math.ceil(n_rows / 16))
    name_rows(ax, -numbers, names or numbers * n_columns)
    if n_columns > 1:
        # Each column repeats the scale, or only every few columns if they are narrow.
        n_bins = max(_MOST_TICKS // n_columns, 2)
        ticks = import_extra("matplotlib.ticker", "plot").MaxNLocator(n_bins, steps=[1, 2, 5, 10])
        values = [value for value in ticks.tick_values(x.min(), x.max()) if x.min() <= value <= x.max()]
        starts = shifts[: n_columns : math.ceil(n_columns / 8)]
        ax.set_xticks(np.add.outer(starts, values).ravel(), [f"{value:g}" for value in values] * len(starts))


def curves(
    dictionary: Any,
    x: ArrayLike | None = None,
    *,
    labels: Sequence[object] | None = None,
    n_columns: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw atoms that are series or spectra, each on its own scale, with a grey line at zero.

    Parameters
    ----------
    dictionary : array of shape (n_atoms, n_steps) or (n_atoms, n_steps, n_channels), or a fitted model
        Each channel has a colour, and an entry in ``ax.legend()``.
    x : array of shape (n_steps,), optional
        The times or wavelengths. Flat atoms that are a multiple as long are taken to have that many channels,
        in the order of :func:`fewatoms.patches.extract`.
    labels : sequence, optional
        A name for each atom, which puts them in one column. By default, a row shows its first atom's number.
    n_columns : int, optional
        By default one for up to 12 atoms.
    ax : matplotlib.axes.Axes, optional

    Examples
    --------
    >>> ax = curves([[0, 1, 0], [1, 0, 2]], [400, 500, 600], labels=["green", "purple"])
    >>> ax.lines[0].get_xdata().tolist()
    [400.0, 500.0, 600.0]
    """
    series = as_atoms(dictionary)
    if series.ndim not in (2, 3):
        raise ValueError(f"dictionary must be (n_atoms, n_steps[, n_channels]), got shape {series.shape}")
    places = np.arange(series.shape[1]) if x is None else as_real_array(x, "x")
    if places.ndim != 1 or len(places) == 0 or not np.isfinite(places).all():
        raise ValueError(f"x must be a vector of finite values, got shape {places.shape}")
    if series.shape[1] % len(places) or (series.ndim == 3 and series.shape[1] != len(places)):
        raise ValueError(f"x has {len(places)} values, but an atom has {series.shape[1]}")
    names = None if labels is None else list(labels)
    if names is not None and (len(names) != len(series) or n_columns not in (None, 1)):
        raise ValueError(f"labels must name each of {len(series)} atoms, in one column")
    if n_columns is None:
        n_columns = 1 if names or len(series) <= 12 else math.ceil(math.sqrt(len(series)) / 2)
    columns = min(as_count(n_columns, "n_columns"), len(series))
    ax = axis_or_new(ax)
    lanes = series.reshape(len(series), len(places), -1)
    draw_lanes(lanes, places.astype(float), columns, ax, names, one_scale=False)
    return ax
