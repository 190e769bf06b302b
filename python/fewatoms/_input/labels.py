"""The check of a classifier's labels."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .masks import missing_as_nan
from .validation import Array, unmasked


def checked_labels(y: ArrayLike | None, name: str = "y") -> Array:
    if y is None:
        raise ValueError("This classifier requires y to be passed, but the target y is None.")
    labels = unmasked(y, name)
    if labels.dtype == object and any(label != label for label in missing_as_nan(labels).flat):
        raise ValueError(f"{name} contains NaN or other missing labels: leave those samples out")
    if labels.dtype.kind == "b":
        y = labels = labels != 0  # NumPy sorts Trues by the bytes that they are stored as.
    if labels.ndim == 1 and labels.dtype.kind in "biuU":  # scikit-learn's checks take longer than a sample.
        return labels
    labels = column_or_1d(y, warn=True)  # It drops masks, but is the better reader of pandas' types.
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError(f"{name} contains NaN or infinity")
    check_classification_targets(labels)
    return np.asarray(labels)
