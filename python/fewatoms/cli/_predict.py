"""`fewatoms predict`."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

import fewatoms as fa

from .._io.files import replacing
from ._estimators import accuracy_of, image_shape, on_trained_scale, shaped
from ._inputs import input_files, read_data
from ._output import note, require_output, visible, write_csv


def _write_result(result: Any, files: list[Path] | None, output: Path | None) -> None:
    suffix = output.suffix.lower() if output else None
    if output and suffix == ".npz":
        with replacing(output) as path:
            sparse.save_npz(path, sparse.csr_array(result))
        return
    values = result.toarray() if sparse.issparse(result) else result
    if output and suffix == ".npy":
        with replacing(output) as path:
            np.save(path, values.astype(str) if values.dtype.kind == "O" else values)
        return
    rows = (row.tolist() for row in values.reshape(len(values), -1))
    if files:
        rows = ([str(file), *row] for file, row in zip(files, rows, strict=True))
    if output:
        with replacing(output) as path:
            write_csv(path, rows)
    else:
        for row in rows:
            print(*map(visible, row), sep="\t")


def _load(path: Path) -> Any:
    estimator = fa.load(path)
    if not hasattr(estimator, "predict") and not hasattr(estimator, "transform"):
        raise ValueError(f"{path} holds a {type(estimator).__name__}, which is not a model")
    return estimator


def predict(
    *,
    model: Path,
    data: list[Path],
    output: Path | None,
    labels: Path | None,
    threads: int | None,
    quiet: bool,
) -> None:
    estimator = _load(model)
    predicts = is_classifier(estimator) or is_regressor(estimator)
    if output:
        require_output(
            output,
            input_files(model, *data, labels),
            (".csv", ".npy") if predicts else (".csv", ".npy", ".npz"),
        )
    wanted = {"n_threads": threads, "verbose": not quiet}
    estimator.set_params(**{name: value for name, value in wanted.items() if name in estimator.get_params()})

    def shape() -> tuple[int, ...]:
        return image_shape(getattr(estimator, "input_shape_", (getattr(estimator, "n_features_in_", "n"),)))

    X, y, files = read_data(data, labels, shape, None if quiet else note, training=False).test
    if files:
        X = on_trained_scale(estimator, X)
    result = (estimator.predict if predicts else estimator.transform)(shaped(estimator, X))
    _write_result(result if sparse.issparse(result) else np.asarray(result), files, output)
    if not quiet and is_classifier(estimator) and (accuracy := accuracy_of(estimator, result, y)):
        note(f"accuracy: {accuracy}")
