"""An estimator's parameters and attributes as JSON and arrays. Unlike a pickle, reading them runs no code."""

import functools
import importlib
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from .._input.validation import Array

_BIT_GENERATORS = {
    kind.__name__: kind
    for kind in (np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64)
}


@functools.cache
def public_classes() -> dict[str, Any]:
    """The estimator, coder and layer classes that fewatoms exports, by name."""
    package = importlib.import_module("fewatoms")
    found = {name: getattr(package, name) for name in package.__all__ if name[0].isupper()}
    return {name: kind for name, kind in found.items() if issubclass(kind, BaseEstimator)}


def is_ours(value: object) -> bool:
    return public_classes().get(type(value).__name__) is type(value)


def pack(value: Any, tensors: dict[str, Any], name: str) -> Any:
    """`value` as JSON. Whatever JSON lacks becomes an object with a "type"; numeric arrays join `tensors`."""

    def packed(items: Any) -> list[Any]:
        return [pack(item, tensors, f"{name}.{i}") for i, item in enumerate(items)]

    if isinstance(value, np.ndarray | np.generic):
        return _pack_array(value, tensors, name)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"type": "float", "value": repr(value)}
    if isinstance(value, list):
        return packed(value)
    if isinstance(value, tuple):
        return {"type": "tuple", "value": packed(value)}
    if isinstance(value, dict):
        return {"type": "dict", "value": packed(map(list, value.items()))}
    if isinstance(value, bytes):
        return {"type": "bytes", "value": value.hex()}
    if isinstance(value, os.PathLike):
        return {"type": "path", "value": os.fsdecode(value)}
    if isinstance(value, np.random.Generator):
        return {"type": "generator", "value": pack(value.bit_generator.state, tensors, name)}
    if isinstance(value, np.random.RandomState):
        return {"type": "random_state", "value": pack(value.get_state(legacy=False), tensors, name)}
    if is_ours(value):
        params = value.get_params(deep=False)
        return {
            "type": "estimator",
            "class": type(value).__name__,
            "params": pack_each(params, tensors, name),
        }
    if hasattr(value, "__array__"):  # a DataFrame given as a dictionary
        return _pack_array(np.asarray(value), tensors, name)
    raise TypeError(f"{name} is a {type(value).__name__}, which a model file cannot hold")


def pack_each(values: dict[str, Any], tensors: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: pack(value, tensors, f"{name}.{key}") for key, value in values.items()}


def _pack_array(value: Array | np.generic, tensors: dict[str, Any], name: str) -> dict[str, Any]:
    array = np.asarray(value)
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "f" and dtype.itemsize > 8:  # The core works on such arrays in float64 too.
        dtype = np.dtype(np.float64)
    fields: dict[str, Any] = {
        "type": "array" if isinstance(value, np.ndarray) else "scalar",
        "dtype": dtype.str,
    }
    if dtype.kind in "OUS":
        return fields | {"shape": array.shape, "value": pack(array.ravel().tolist(), tensors, name)}
    if dtype.kind not in "biufmM":
        raise TypeError(f"{name} is an array of {dtype}, which a model file cannot hold")
    tensors[name] = array.astype(np.int64 if dtype.kind in "mM" else dtype, copy=False)
    return fields | {"tensor": name}


def unpack(packed: Any, tensors: dict[str, Any]) -> Any:
    """The inverse of `pack`."""
    if isinstance(packed, list):
        return [unpack(item, tensors) for item in packed]
    if not isinstance(packed, dict):
        return packed
    value = unpack(packed.get("value"), tensors)
    match packed["type"]:
        case "array":
            return _unpack_array(packed, value, tensors)
        case "scalar":
            return _unpack_array(packed, value, tensors)[()]
        case "float":
            return float(value)
        case "tuple":
            return tuple(value)
        case "dict":
            return dict(value)
        case "bytes":
            return bytes.fromhex(value)
        case "path":
            return Path(value)
        case "generator":
            bits = _BIT_GENERATORS[value["bit_generator"]]()
            bits.state = _checked_position(value)
            return np.random.Generator(bits)
        case "random_state":
            legacy = np.random.RandomState(_BIT_GENERATORS[value["bit_generator"]]())
            legacy.set_state(_checked_position(value))
            return legacy
        case "estimator" if kind := public_classes().get(packed["class"]):
            return kind(**unpack_each(packed["params"], tensors))
    raise ValueError(f"unknown kind of value {str(packed.get('class', packed['type']))[:60]!r}")


def unpack_each(packed: dict[str, Any], tensors: dict[str, Any]) -> dict[str, Any]:
    return {key: unpack(value, tensors) for key, value in packed.items()}


def _checked_position(state: Any) -> Any:
    """NumPy trusts the position in a generator's buffer."""
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random generator's position is out of range")
    return state


def _unpack_array(packed: dict[str, Any], items: Any, tensors: dict[str, Any]) -> Array:
    dtype = np.dtype(packed["dtype"])
    if dtype.kind in "biufmM":
        return np.asarray(tensors.pop(packed["tensor"])).astype(dtype, copy=False)
    if dtype.kind == "O":
        return np.fromiter(items, object, len(items)).reshape(packed["shape"])
    # The width comes from the strings themselves, so the file cannot ask for more memory than they need.
    return np.array(items, {"U": str, "S": bytes}[dtype.kind]).reshape(packed["shape"])
