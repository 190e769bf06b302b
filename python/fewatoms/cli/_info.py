"""`fewatoms info`."""

from pathlib import Path

import numpy as np

import fewatoms as fa

from .._core.model_file import read_state
from .._runtime.calls import run_on
from ._output import one_line, visible


def info(*, model: Path | None) -> None:
    if model is None:
        fa.show_config()
        return
    state = read_state(model, run_on(1))
    facts: dict[str, object] = {name: state.get(name) for name in ("model", "precision")}
    estimator = fa.load(model)
    facts = {"estimator": type(estimator).__name__} | facts
    for name in (
        "input_shape_",
        "n_features_in_",
        "feature_names_in_",
        "n_samples_seen_",
        "grids_",
        "layers_",
        "classes_",
    ):
        value = getattr(estimator, name, None)
        facts[name.rstrip("_")] = value.tolist() if isinstance(value, np.ndarray) else value
    for name, value in estimator.get_params(deep=False).items():
        facts[f"parameter {name}"] = (
            f"array of shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)
        )
    for name, value in facts.items():
        if value is not None:
            print(visible(f"{name}: {one_line(value)}"))
