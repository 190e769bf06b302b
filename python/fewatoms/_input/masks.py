"""Finding masks and missing values, which ``np.asarray`` drops in silence or cannot convert."""

import sys
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tensors import tensor_as_array, widened

_SINGLE_VALUES = (int, float, str, bytes, np.generic)


def values_and_mask(values: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """`values` as a plain array, and which entries a mask hides, if any does."""
    kind = type(values)
    if hasattr(kind, "__dask_graph__"):
        return values_and_mask(values.compute())
    if hasattr(kind, "__dlpack__") and not issubclass(kind, np.ndarray):
        return tensor_as_array(values), None
    if _is_nested(kind) and _may_hold_masks(values):
        parts = [values_and_mask(item) for item in values]
        array = np.asarray([widened(part) for part, _ in parts])
        if all(mask is None for _, mask in parts):
            return array, None
        return array, np.array([np.zeros(part.shape, bool) if mask is None else mask for part, mask in parts])
    array = np.asanyarray(values)
    mask = np.ma.getmask(array)
    return np.asarray(array), np.asarray(mask) if mask.dtype == bool and mask.any() else None


def missing_as_nan(objects: NDArray[np.object_]) -> NDArray[np.object_]:
    """An array of objects, with NaN for None, pandas' NA and ``np.ma.masked``."""
    if all(issubclass(kind, _SINGLE_VALUES) for kind in set(map(type, objects.flat))):
        return objects
    not_available = getattr(sys.modules.get("pandas"), "NA", None)
    missing = [
        item is None or item is not_available or (isinstance(item, np.ndarray) and np.ma.is_masked(item))
        for item in objects.flat
    ]
    return np.where(np.reshape(missing, objects.shape), np.nan, objects)


def _is_nested(kind: type) -> bool:
    """Whether NumPy reads such an object item by item, as it does a list."""
    if issubclass(kind, (str, bytes, Mapping)) or hasattr(kind, "__array__") or hasattr(kind, "shape"):
        return False
    return hasattr(kind, "__len__") and hasattr(kind, "__getitem__")


def _may_hold_masks(items: Any) -> bool:
    """Judged by the items' types, so that lists of numbers or of plain arrays are converted in one step."""
    kinds = [k for k in set(map(type, items)) if k is not np.ndarray and not issubclass(k, _SINGLE_VALUES)]
    if any(hasattr(kind, "__array__") for kind in kinds):
        return True
    nested = set(filter(_is_nested, kinds))
    if not nested:
        return False
    return _may_hold_masks(list(chain.from_iterable(item for item in items if type(item) in nested)))
