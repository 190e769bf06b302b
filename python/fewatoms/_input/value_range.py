"""The range of an estimator's training values, and the refusal of pixels that are stored on another scale.

Pixels come with white at 1, 255 or 65535. Input is refused only if the training values were on one of those
scales and the input is plainly on another. One dark image, one small row or an outlier shows no such thing.
"""

import math
from typing import Any

import numpy as np

from .sparse import SparseRows
from .tensors import widened
from .validation import Array, Samples, stored_values

_EXACT_VALUES = 2**18
_SAMPLED_VALUES = 2**16
_LEAST_SAMPLED_ROWS = 64
_COUNTED_ROWS = 256
_MANY_ROWS = 16
# Fewer different values than this could be a code for "missing", or a table's rounding.
_MANY_LEVELS = 12
# Scales lie a factor of 256 apart. A value within this factor of one does not speak for the next.
_MARGIN = 8
_SCALES = {1: "0 to 1", 255: "0 to 255", 65535: "0 to 65535"}


def _some(rows: Samples, count: int) -> Array:
    """At most `count` evenly spread rows. An odd step does not follow alternating rows."""
    step = math.ceil(len(rows) / count) | 1
    return rows.packed(step) if isinstance(rows, SparseRows) else widened(rows[::step])


def _sample(rows: Samples) -> Array:
    if rows.size <= _EXACT_VALUES:
        return rows if type(rows) is np.ndarray and rows.dtype.kind != "V" else _some(rows, len(rows))
    return _some(rows, max(_LEAST_SAMPLED_ROWS, _SAMPLED_VALUES // rows.shape[1]))


def known_values(rows: Samples, known: Samples) -> Array | None:
    """Rows that stand for these in range and scale, with the least known value in place of missing ones."""
    if isinstance(rows, SparseRows) or isinstance(known, SparseRows):
        return None
    sample, seen = _sample(rows), _sample(known) != 0
    return np.where(seen, sample, sample[seen].min()) if seen.any() else None


def _highest(values: Array) -> float:
    return float(values.item(values.argmax()))  # For one row, several times faster than max.


def _count_rows(peaks: list[float], darkest: int) -> tuple[int, int, int]:
    """The rows that are not blank, and those of them that would fit white at 1 and white at 255."""
    n_lit = n_unit = n_byte = 0
    for peak in peaks:
        if peak > darkest:
            n_lit += 1
            n_unit += peak < _MARGIN and (peak == 1 or peak % 1 > 0)
            n_byte += peak < 255 * _MARGIN
    return n_lit, n_unit, n_byte


def record_values(estimator: Any, rows: Samples, *, afresh: bool) -> None:
    """Set or widen ``value_range_``. Large input is sampled."""
    attributes = vars(estimator)
    if rows.size == 0 or not (afresh or "value_range_" in attributes):
        return  # The range of an earlier training that did not record it stays unknown.
    sample = _sample(rows)
    low, high = float(sample.item(sample.argmin())), _highest(sample)
    peaks = [high] if len(rows) == 1 else _some(sample, _COUNTED_ROWS).max(axis=1).tolist()
    # Small whole numbers are a dark image of any depth. Only floats can have white at 1.
    counts = _count_rows(peaks, darkest=0 if sample.dtype.kind == "f" else 1)
    if afresh:
        estimator.value_range_, estimator._row_counts = (low, high), counts
        return
    estimator.value_range_ = min(low, estimator.value_range_[0]), max(high, estimator.value_range_[1])
    if earlier := attributes.get("_row_counts"):
        estimator._row_counts = earlier[0] + counts[0], earlier[1] + counts[1], earlier[2] + counts[2]


def forget_values(estimator: Any) -> None:
    for name in ("value_range_", "_row_counts"):
        vars(estimator).pop(name, None)


def refuse_another_scale(estimator: Any, rows: Samples) -> None:
    attributes = vars(estimator)
    n_lit, n_unit, n_byte = attributes.get("_row_counts", (0, 0, 0))
    if n_lit < _MANY_ROWS or rows.size == 0:
        return
    low, high = attributes["value_range_"]
    if 0.5 <= high <= 2 and low >= -2:
        trained = 1
    elif 128 <= high <= 2 * 65535 and low > -high / 2:
        trained = 255 if high <= 2 * 255 else 65535
    else:
        return
    sample = _sample(rows)
    top = _highest(sample)
    rare = n_lit / 100
    if top > _MARGIN * high:
        given = 255 if top <= 255 else 65535
        clear = top <= 65535 and _is_far_above(sample, top, _MARGIN * high)
    elif top <= 1:
        given, clear = 1, trained > 1 and n_unit < rare and _has_white_at_one(sample, top)
    elif top <= 255:
        given, clear = 255, trained > 255 and n_byte < rare and _has_white_at_255(sample, top)
    else:
        return
    if clear and (values := stored_values(rows)).min() >= 0 and values.max() <= given:
        fix = f"X / {given / trained:g}" if given > trained else f"X * {trained / given:.1f}"
        raise ValueError(
            f"X is on another scale than the training data: its values look like pixels from {_SCALES[given]}"
            f", but the model was trained on values from {low:.5g} to {high:.5g}. Scale X as the training "
            f"data was scaled ({fix} gives {_SCALES[trained]}), or fit the model again."
        )


def _is_whole(values: Array, tolerance: float = 0) -> bool:
    return values.dtype.kind != "f" or bool(np.abs(values - np.rint(values)).max() <= tolerance)


def _has_many_rows(rows: Array) -> bool:
    return bool(np.count_nonzero(rows.any(axis=1)) >= _MANY_ROWS)


def _has_many_levels(values: Array) -> bool:
    return len(np.unique(values)) >= _MANY_LEVELS


def _is_far_above(rows: Array, top: float, limit: float) -> bool:
    """Unlike a shifted level, and unlike outliers: a few values or rows, or one value repeated."""
    far = rows[rows > np.float64(limit)]
    if rows.min() > top / 2 or 4 * len(far) < 3 * np.count_nonzero(rows):
        return False
    if not _is_whole(rows):
        return top > _MARGIN * limit and _has_many_rows(rows) and _has_many_levels(far)
    return _has_many_levels(far) or (top in _SCALES and _has_many_rows(rows))


def _has_white_at_one(rows: Array, top: float) -> bool:
    """Many rows that fill the range, or bytes divided by 255. Whole numbers are a dark image."""
    if top < 1 / _MARGIN or _is_whole(rows):
        return False
    if top >= 0.5 and _has_many_rows(rows):
        return True
    return _is_whole(rows.astype(np.float64) * 255, 255 * np.finfo(rows.dtype).eps) and _has_many_levels(rows)


def _has_white_at_255(rows: Array, top: float) -> bool:
    """Bytes, or many rows that end exactly where bytes do. Other small values are a dark image."""
    return (rows.dtype == np.uint8 and top >= 128) or (top == 255 and _has_many_rows(rows))
