"""Saving and loading estimators. The core writes and reads the file; this adds what only Python knows."""

import inspect
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import config_context

from .._core.model_file import read_state, write_state
from .._estimators.snapshots import snapshot
from .._runtime.calls import run_on
from .migration import upgrade_version_1
from .plain_values import is_ours, pack, pack_each, public_classes, unpack, unpack_each

_KEY = "estimator"


def _as_path(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, got {type(path).__name__}")
    return str(Path(path).expanduser())


def _declared_fields(model: Any) -> dict[str, str]:
    return {
        field: name
        for kind in type(model).__mro__
        for field, name in vars(kind).get("_saved_fields", {}).items()
    }


def _requests_of(model: Any) -> dict[str, dict[str, Any]]:
    """What set_fit_request and its kin have asked of scikit-learn's metadata routing, by method."""
    routing = model.get_metadata_routing()
    methods = re.findall(r"\bset_(\w+)_request\b", " ".join(dir(model)))
    requests = {method: getattr(routing, method).requests for method in methods}
    return {method: asked for method, asked in requests.items() if any(v is not None for v in asked.values())}


def _state_of(model: Any) -> dict[str, Any]:
    attributes = vars(model).copy()
    entries: dict[str, Any] = {}
    if core := attributes.get("_model"):
        entries = core.state() | {"precision": f"float{type(core).__name__[-2:]}"}
    description = pack(model, entries, _KEY)
    fields = {
        field: attributes.pop(name) for field, name in _declared_fields(model).items() if name in attributes
    }
    own = {
        name: value
        for name, value in attributes.items()
        if name[0] != "_" and name not in description["params"]
    }
    description["fields"] = pack_each(fields, entries, f"{_KEY}.fields")
    description["attributes"] = pack_each(own, entries, _KEY)
    description["requests"] = _requests_of(model)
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
    write_state(_state_of(snapshot(model)), _as_path(path), run_on(1))


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that :func:`save` or a C++ program wrote. No code from the file is run.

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
    try:
        with np.errstate(all="ignore"):
            return _from_description(state) if _KEY in state else _from_core(state)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{source} does not hold a valid model: {reason}") from error


def _core_for(kind: Any, state: dict[str, Any]) -> Any:
    """The state's compiled model, or None if an estimator of this kind has no such."""
    name = state["model"] + state["precision"].removeprefix("float")
    return next(
        (core.from_state(state) for core in getattr(kind, "_cores", ()) if core.__name__ == name), None
    )


def _restore(model: Any, core: Any, fields: dict[str, Any]) -> None:
    declared = _declared_fields(model)
    vars(model).update({declared[field]: value for field, value in fields.items()})
    if "output" in fields:
        model.set_output(transform=fields["output"])
    if core is not None:
        model._model = core


def _from_description(state: dict[str, Any]) -> Any:
    description = json.loads(state.pop(_KEY))
    model = unpack(description, state)
    if not is_ours(model):
        raise ValueError("it describes no estimator")
    if "fields" not in description:
        upgrade_version_1(description, state)
    for name, value in unpack_each(description["attributes"], state).items():
        if hasattr(type(model), name):
            raise ValueError(f"an attribute would hide the class's own {name}")
        vars(model)[name] = value
    with config_context(enable_metadata_routing=True):
        for method, asked in description.get("requests", {}).items():
            if asked:
                getattr(model, f"set_{method}_request")(**asked)
    fields, core = unpack_each(description["fields"], state), None
    if "model" in state and (core := _core_for(type(model), state)) is None:
        raise ValueError(f"a {type(model).__name__} cannot use its {state['model'][:60]!r}")
    _restore(model, core, fields)
    return model


def _from_core(state: dict[str, Any]) -> Any:
    for kind in public_classes().values():
        if (core := _core_for(kind, state)) and (described := kind._describe_core(core, state)):
            params, fields = described
            model = kind(
                **{name: params[name] for name in inspect.signature(kind).parameters if name in params}
            )
            _restore(model, core if fields else None, fields)
            return model
    raise ValueError(f"no estimator has a {state['model'][:60]!r}")
