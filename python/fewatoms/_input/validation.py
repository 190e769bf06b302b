"""Turning arguments into what the core takes. The core itself checks ranges, NaN and infinity."""

import dataclasses
import numbers
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse

from .masks import missing_as_nan, values_and_mask
from .sparse import SparseRows, compressed_rows
from .tensors import BFLOAT16, DeviceError, widened

Array: TypeAlias = NDArray[Any]
# What the core reads in place: an array, perhaps of BFLOAT16, or SparseRows.
Samples: TypeAlias = Any

_INT64_MAX = 2**63 - 1
# Building a union takes longer than testing against it.
_INTEGER = int | np.integer
_REAL = float | numbers.Real
_FLAG = bool | np.bool_


def as_real_array(values: ArrayLike, name: str) -> Array:
    """An array of a type that the core reads in place. Arrays that already have one are not copied.

    Masked entries are refused. None and pandas' NA become NaN.
    """
    array = as_stored_array(values, name)
    return widened(array) if array.dtype.kind == "V" else array


def as_stored_array(values: ArrayLike, name: str) -> Array:
    """:func:`as_real_array` for values that only the core computes with: bfloat16 is not copied either."""
    return _real(values if type(values) is np.ndarray else _without_mask(values, name), name)


def unmasked(values: ArrayLike, name: str) -> Array:
    """A plain array of any type. Masked entries are refused."""
    return widened(_without_mask(values, name))


def _without_mask(values: ArrayLike, name: str) -> Array:
    array, mask = _converted(values, name)
    if mask is not None:
        raise ValueError(f"{name} has masked entries: fill them first")
    return array


def masked_as_nan(signals: ArrayLike, name: str) -> ArrayLike:
    """For signals with `known`: the core passes over NaN in unknown places, and refuses any other."""
    # A data frame keeps its names.
    if type(signals) is np.ndarray or hasattr(signals, "columns") or issparse(signals):
        return signals
    array, mask = _converted(signals, name)
    if mask is None:
        return array
    seen = _real(array[~mask], name)
    filled = np.full(array.shape, np.nan, np.float64 if needs_float64(seen) else np.float32)
    filled[~mask] = seen
    return filled


def _converted(values: ArrayLike, name: str) -> tuple[Array, Array | None]:
    try:
        array, mask = values_and_mask(values)
    except DeviceError as error:
        raise ValueError(f"{name} {error}") from None
    except (TypeError, ValueError) as error:
        raise _not_numbers(name, error) from None
    if array.ndim == 0 and hasattr(array.item(), "tocsr"):  # NumPy takes a sparse array for one object.
        raise TypeError(f"{name} is sparse, but dense data is required: use {name}.toarray()")
    return array, mask


def _not_numbers(name: str, error: Exception) -> Exception:
    return type(error)(f"{name} is not an array of numbers: {error}")


def _real(array: Array, name: str) -> Array:
    if array.dtype.kind == "O":
        try:
            return missing_as_nan(array).astype(np.float64)
        except (TypeError, ValueError) as error:
            raise _not_numbers(name, error) from None
    dtype = array.dtype
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real")
    if dtype.kind not in "fiub" and dtype != BFLOAT16:
        raise ValueError(f"{name} must hold numbers, not strings or other values of type {dtype}")
    if dtype.itemsize > 8:
        return array.astype(np.float64)
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def as_rows(values: ArrayLike, name: str) -> Array:
    """:func:`as_real_array`, with two dimensions."""
    array = as_real_array(values, name)
    _require_rows(array.shape, name)
    return array


def as_samples(values: Any, name: str, *, sparse: bool = True) -> Samples:
    """:func:`as_rows` for values that only the core computes with. They may be bfloat16, or `sparse`."""
    if type(values) is np.ndarray or not (sparse and (issparse(values) or isinstance(values, SparseRows))):
        array = as_stored_array(values, name)
        _require_rows(array.shape, name)
        return array
    _require_rows(values.shape, name)
    rows = values if isinstance(values, SparseRows) else compressed_rows(values, name)
    return dataclasses.replace(rows, data=_real(rows.data, name))


def _require_rows(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        hint = (
            f" Reshape your data with {name}.reshape(1, -1) if it is a single row." if len(shape) == 1 else ""
        )
        raise ValueError(f"{name} must be a 2-D array with one row each, got shape {shape}.{hint}")


def stored_values(samples: Samples) -> Array:
    """The values, without the zeros that sparse rows leave out, for NumPy to compute with."""
    return samples.data if isinstance(samples, SparseRows) else widened(samples)


def nonzero_rows(samples: Samples) -> Array:
    """Whether each row has a value other than zero."""
    if not isinstance(samples, SparseRows):
        return np.asarray(widened(samples).any(axis=1))
    rows = csr_array((samples.data, samples.indices, samples.indptr), samples.shape, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return np.asarray(np.diff(rows.indptr) > 0)


def needs_float64(*arrays: Array) -> bool:
    """Whether float32 is too narrow for any of the arrays' types, as NumPy's promotion has it."""
    return any(array.itemsize > (4 if array.dtype.kind == "f" else 2) for array in arrays)


def as_integer(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, _INTEGER):
        raise ValueError(f"{name} must be an integer, got {value!r}")
    if abs(int(value)) > _INT64_MAX:
        raise ValueError(f"{name} is too large: {value}")
    return int(value)


def as_number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, _REAL):
        raise ValueError(f"{name} must be a number, got {value!r}")
    return float(value)


def as_optional_integer(value: object, name: str) -> int | None:
    return None if value is None else as_integer(value, name)


def as_optional_number(value: object, name: str) -> float | None:
    return None if value is None else as_number(value, name)


def as_flag(value: object, name: str) -> bool:
    if not isinstance(value, _FLAG):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def as_choice(value: object, name: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value
