"""`fewatoms predict`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

import fewatoms as fa

from .._io.files import replacing
from ._estimators import image_shape, on_trained_scale, shaped
from ._inputs import Split, input_files, read_data
from ._output import note, require_output, visible, write_csv
from ._report import outcome_of
from ._tables import TableOptions

_DECIMALS = 6


def _write_array(result: Any, output: Path) -> None:
    with replacing(output) as path:
        if output.suffix.lower() == ".npz":
            sparse.save_npz(path, sparse.csr_array(result))
        else:
            values = result.toarray() if sparse.issparse(result) else result
            np.save(path, values.astype(str) if values.dtype.kind == "O" else values)


def _write_rows(rows: Iterable[list[Any]], output: Path | None) -> None:
    if output:
        with replacing(output) as path:
            write_csv(path, rows)
    else:
        for row in rows:
            print(*map(visible, row), sep="\t")


def _rows(*blocks: Any) -> Iterator[list[Any]]:
    """Lists and arrays side by side."""
    arrays = (block.toarray() if sparse.issparse(block) else block for block in blocks)
    for parts in zip(*arrays, strict=True):
        yield [cell for part in parts for cell in np.ravel(part).tolist()]


def _leading_columns(split: Split) -> list[tuple[str, list[str]]]:
    """What tells the reader which sample a line is about."""
    if split.files:
        return [("file", list(map(str, split.files)))]
    return split.table.kept if split.table else []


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
    probabilities: bool,
    labels: Path | None,
    threads: int | None,
    quiet: bool,
    **of_table: Any,
) -> None:
    estimator = _load(model)
    predicts = is_classifier(estimator) or is_regressor(estimator)
    if output:
        require_output(
            output,
            input_files(model, *data, labels),
            (".csv", ".npy") if predicts else (".csv", ".npy", ".npz"),
        )
    options = TableOptions(**of_table)
    as_array = output is not None and output.suffix.lower() != ".csv"
    if probabilities and not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"--probabilities needs a classifier, and {model} holds a {type(estimator).__name__}"
        )
    if options.keep and as_array:
        raise ValueError(f"--keep needs an output that can hold text, and {output} is no .csv file")
    wanted = {"n_threads": threads, "verbose": not quiet}
    estimator.set_params(**{name: value for name, value in wanted.items() if name in estimator.get_params()})

    def shape() -> tuple[int, ...]:
        return image_shape(getattr(estimator, "input_shape_", (getattr(estimator, "n_features_in_", "n"),)))

    # A table's columns are matched here, and an array has no names to check.
    names = vars(estimator).pop("feature_names_in_", None)
    features = None if names is None else names.tolist()
    split = read_data(
        data,
        labels,
        shape,
        None if quiet else note,
        training=False,
        options=options,
        features=features,
        categories=getattr(estimator, "categories_", {}),
    ).test
    X = shaped(estimator, on_trained_scale(estimator, split.X) if split.files else split.X)
    result = (estimator.predict if predicts else estimator.transform)(X)
    result = result if sparse.issparse(result) else np.asarray(result)
    shares = [estimator.predict_proba(X)] if probabilities else []
    if output and as_array:
        _write_array(shares[0] if shares else result, output)
    else:
        leading = _leading_columns(split)
        header = [[*(name for name, _ in leading), "label", *estimator.classes_.tolist()]] if shares else []
        rounded = [share.astype(float).round(_DECIMALS) for share in shares]
        _write_rows(chain(header, _rows(*(cells for _, cells in leading), result, *rounded)), output)
    if is_classifier(estimator) and (outcome := outcome_of(estimator, result, split.y)):
        note(f"accuracy: {outcome.accuracy()}")
