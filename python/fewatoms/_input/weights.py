"""How much each sample counts."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from .validation import Array, as_real_array

ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"] | None


def _checked(weights: Array, name: str) -> Array:
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"{name} must be finite and at least 0")
    return weights


def sample_weights(sample_weight: ArrayLike | None, count: int) -> Array:
    """One weight for each of `count` samples, in float64."""
    weights = as_real_array(1 if sample_weight is None else sample_weight, "sample_weight")
    if weights.shape not in ((), (count,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {count} samples")
    return _checked(np.broadcast_to(weights, count).astype(np.float64), "sample_weight")


def with_class_weights(weights: Array, class_weight: ClassWeight, classes: Array, indices: Array) -> Array:
    """`weights` times that of each sample's class, ``classes[indices]``. "balanced" evens their totals."""
    if class_weight is None:
        return weights
    if isinstance(class_weight, Mapping):
        factors = compute_class_weight(dict(class_weight), classes=classes, y=classes)
        factors = _checked(factors, "class_weight")
    elif isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(indices, weights, len(classes))
        present = totals > 0
        factors = np.divide(totals.sum(), present.sum() * totals, out=np.zeros(len(totals)), where=present)
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
    weighted: Array = weights * factors[indices]
    return weighted
