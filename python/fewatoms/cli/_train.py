"""`fewatoms train`."""

import math
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

import fewatoms as fa

from .._input.validation import Array
from .._io.files import replacing
from ._arguments import MODELS
from ._estimators import image_shape, shaped
from ._inputs import Split, input_files, read_data
from ._output import note, require_output, visible
from ._report import Outcome, cross_validate, outcome_of
from ._settings import parse_value
from ._tables import TableOptions

_MAX_DEFAULT_ATOMS = 256
_FOLDS_OF_TABLES = 5


def _new_estimator(model: str, paper: str | None, settings: dict[str, Any]) -> Any:
    kind = getattr(fa, MODELS[model])
    if paper is not None and model in ("dictionary", "map"):
        raise ValueError(f"--paper does not apply to --model {model}")
    estimator = kind() if paper is None else kind.paper(paper)
    for name, value in settings.items():
        if name not in estimator.get_params():
            raise ValueError(
                f"--set {name}: the parameters of this model are {', '.join(estimator.get_params())}"
            )
        estimator.set_params(**{name: value})
    return estimator


def _labelled(split: Split, source: Path) -> Split:
    if split.y is None:
        raise ValueError(
            f"{source} has no labels: use one subfolder per class, an array named y, or --labels"
        )
    if split.files is not None and len(names := set(split.y.tolist()) - {""}) == 1:
        raise ValueError(
            f"{source} has the one class {names.pop()!r}: name the folder whose subfolders are the classes"
        )
    if split.files is None or not (loose := split.y.astype(str) == "").any():
        return split
    note(f"images skipped as in no class's folder: {loose.sum()}, such as {split.files[loose.argmax()]}")
    return Split(split.X[~loose], split.y[~loose])


def _print_outcome(kind: str, outcome: Outcome | None) -> None:
    if outcome is not None:
        print(f"{kind} accuracy: {outcome.accuracy()}", *outcome.recalls(), sep="\n")


def train(
    *,
    data: Path,
    output: Path,
    model: str,
    paper: str | None,
    settings: list[tuple[str, str]],
    finetune: int | None,
    size: tuple[int, int] | None,
    folds: int | None,
    seed: int,
    labels: Path | None,
    threads: int | None,
    quiet: bool,
    **of_table: Any,
) -> None:
    require_output(output, input_files(data, labels))
    if finetune is not None and (model != "deep" or finetune < 1):
        raise ValueError("--finetune needs --model deep and at least one epoch")
    common = {"random_state": seed, "n_threads": threads, "verbose": not quiet}
    estimator = _new_estimator(model, paper, common | {name: parse_value(text) for name, text in settings})
    if folds == 1 or (folds and not is_classifier(estimator)):
        raise ValueError("--folds needs a model that classifies, and at least 2 folds")
    fixed = getattr(estimator, "input_shape", None)
    found = read_data(
        [data],
        labels,
        lambda: size or (fixed and image_shape(fixed)),
        None if quiet else note,
        training=True,
        options=TableOptions(**of_table),
        labelled=is_classifier(estimator),
    )
    if size is not None and found.train.files is None:
        raise ValueError(f"--size applies to image files, not to {data}")
    X, y, *_ = _labelled(found.train, data) if is_classifier(estimator) else Split(found.train.X)
    if model == "dictionary" and estimator.n_atoms is None and estimator.init is None:
        estimator.n_atoms = min(_MAX_DEFAULT_ATOMS, math.prod(X.shape[1:]))

    def fit(model: Any, X: Array, y: Array | None) -> Any:
        model.fit(shaped(model, X), y)
        return model if finetune is None else model.finetune(X, y, n_epochs=finetune)

    unfitted = clone(estimator).set_params(verbose=False)
    start = time.perf_counter()
    fit(estimator, X, y)
    seconds = time.perf_counter() - start
    estimator._record_source(X.shape[1:], from_image_files=found.train.files is not None)
    table = found.train.table
    if table is not None and table.names is not None:
        estimator.feature_names_in_ = np.array(table.names, object)
        if table.categories:
            estimator.categories_ = table.categories
    # How this run was watched and threaded is no part of the model.
    estimator.set_params(n_threads=None, verbose=False)
    with replacing(output) as path:
        fa.save(estimator, path)
    print(visible(f"saved {output}: trained on {len(X)} samples of shape {X.shape[1:]} in {seconds:.1f} s"))

    if is_classifier(estimator) and found.test is not found.train:
        predicted = estimator.set_params(n_threads=threads).predict(found.test.X)
        _print_outcome("test", outcome_of(estimator, predicted, found.test.y))
    if folds is None:
        folds = 0 if table is None else _FOLDS_OF_TABLES
    if folds and y is not None:
        sys.stdout.flush()
        note(f"cross-validating in {folds} folds, which --folds 0 skips")
        try:
            outcome = cross_validate(lambda X, y: fit(clone(unfitted), X, y), X, y, folds, seed)
        except ValueError as error:  # The model is saved, and only a part of the samples is too little.
            note(f"fewatoms: warning: cannot cross-validate: {error}")
        else:
            _print_outcome("cross-validated", outcome)
