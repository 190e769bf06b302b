"""Labels of any type as class numbers, for a classifier that may meet new classes at any time."""

import numpy as np

from ..._input.validation import Array


def _holds_text(labels: Array) -> bool:
    return isinstance(labels[0], str | bytes)


def _joined(known: Array, new: Array) -> Array:
    """Integer classes stay integers, where NumPy would make floats of uint64 and int64 together."""
    joined = np.concatenate([known, new])
    if known.dtype.kind in "iu" and joined.dtype.kind == "f":
        exact = [int(label) for label in (*known, *new)]
        return np.array(exact, np.int64 if max(exact) < 2**63 else object)
    return joined


def numbered(labels: Array, known: Array) -> tuple[Array, Array]:
    """The labels' places in `known`, and `known` with the new labels appended in order of appearance."""
    if len(labels) == 0:
        return np.empty(0, np.int32), known
    if len(known) > 0:
        if _holds_text(labels) != _holds_text(known):
            raise ValueError(f"y mixes text and numbers: it has {labels[0]!r}, and a class is {known[0]!r}")
        order = np.argsort(known)
        places = order[np.minimum(np.searchsorted(known, labels, sorter=order), len(known) - 1)]
        is_new = known[places] != labels
        if not is_new.any():
            return places.astype(np.int32), known
        new = labels[is_new]
    else:
        new = labels
    new = new[np.sort(np.unique(new, return_index=True)[1])]
    return numbered(labels, _joined(known, new) if len(known) > 0 else new)
