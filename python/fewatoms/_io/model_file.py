"""Saving and loading estimators. The core writes and reads the file; this adds what only Python knows."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._core.model_file import read_state, write_state
from .._estimators.snapshots import snapshot
from .._runtime.calls import run_on
from .plain_values import is_ours, pack, pack_each, unpack, unpack_each

_KEY = "estimator"
# Attributes that files of version 0.2.0 hold under another name.
_RENAMED = {"_value_range": "value_range_"}


def _as_path(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, got {type(path).__name__}")
    return str(Path(path).expanduser())


def _requests_of(routing: Any) -> dict[str, dict[str, Any]]:
    """What set_fit_request and its kin have asked of scikit-learn's metadata routing, by method."""
    return {method: part.requests for method, part in vars(routing).items() if hasattr(part, "requests")}


def _restore_requests(model: Any, requests: dict[str, dict[str, Any]]) -> None:
    routing = model.get_metadata_routing()
    for method, aliases in requests.items():
        for name, alias in aliases.items():
            getattr(routing, method).add_request(param=name, alias=alias)
    model._metadata_request = routing


def estimator_state(model: Any) -> dict[str, Any]:
    """The entries that a file holds beside those of the core's model."""
    entries: dict[str, Any] = {}
    params = model.get_params(deep=False)
    attributes = {name: value for name, value in vars(model).items() if name not in params}
    core = attributes.get("_model")
    description = pack(model, entries, _KEY)
    if core is not None:
        del attributes["_model"]
        kind = type(core)
        description["core"] = [kind.__module__.rpartition(".")[2], kind.__name__]
        entries["precision"] = f"float{kind.__name__[-2:]}"
    if "_metadata_request" in attributes:
        description["requests"] = _requests_of(attributes.pop("_metadata_request"))
    description["attributes"] = pack_each(attributes, entries, _KEY)
    entries[_KEY] = json.dumps(description, allow_nan=False)
    if hasattr(model, "classes_"):
        # For C++: in the core's order, and in valid UTF-8, which a label made from a file name need not be.
        classes = getattr(model, "_core_classes", model.classes_)
        labels = [str(label).encode(errors="replace").decode() for label in classes]
        entries["labels"] = json.dumps(labels, ensure_ascii=False)
    return entries


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write an estimator to a file, with all that it needs to predict and to go on training.

    The file replaces `path` in one step, so a failure or a kill leaves the old file whole. It is a
    safetensors file with no pickle in it, and C++ programs can load it.

    Parameters
    ----------
    model : estimator
        Any estimator of fewatoms, fitted or not.
    path : path
        Used as given: no extension is added.

    Examples
    --------
    >>> fa.save(fa.Whitener().fit(np.eye(3)), "whitener.safetensors")
    >>> fa.load("whitener.safetensors").n_features_in_
    3
    """
    if not is_ours(model):
        raise TypeError(
            f"model must be one of the estimators of fewatoms itself, got {type(model).__name__}: "
            "pickle a pipeline or a subclass instead"
        )
    target = _as_path(path)
    model = snapshot(model)
    core = vars(model).get("_model")
    write_state(({} if core is None else core.state()) | estimator_state(model), target, run_on(1))


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that :func:`save` wrote. No code from the file is run.

    Parameters
    ----------
    path : path

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        With the reason, if the file is truncated, damaged, foreign, or in a newer format.

    Examples
    --------
    >>> fa.save(fa.DictionaryLearner(n_atoms=12), "learner.safetensors")
    >>> fa.load("learner.safetensors").n_atoms
    12
    """
    source = _as_path(path)
    state = read_state(source, run_on(1))
    if _KEY not in state:
        raise ValueError(f"{source} was saved from C++, without the parameters of a Python estimator")
    try:
        with np.errstate(all="ignore"):
            return _rebuild(state)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} does not hold a valid model: {reason}") from error


def _rebuild(state: dict[str, Any]) -> Any:
    description = json.loads(state.pop(_KEY))
    model = unpack(description, state)
    if not is_ours(model):
        raise ValueError("it describes no estimator")
    for name, value in unpack_each(description["attributes"], state).items():
        if callable(getattr(type(model), name, None)):
            raise ValueError(f"an attribute would hide the method {name}")
        vars(model)[_RENAMED.get(name, name)] = value
    if "requests" in description:
        _restore_requests(model, description["requests"])
    if "core" in description:
        area, name = description["core"]
        model._model = vars(vars(_core)[area])[name].from_state(state)
    return model
