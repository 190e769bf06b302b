"""The commands: each reads its input, makes a call or two into the library, and writes the result."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

import fewatoms as fa

from .._core.model_file import read_state
from .._runtime import run_on
from .._validation import Array
from . import _images
from ._arguments import MODELS
from ._demo import demo
from ._inputs import Split, read_array, read_data
from ._output import note, one_line, replacing, require_output, visible, write_csv
from ._settings import parse_value

__all__ = ["demo", "denoise", "info", "predict", "train"]

_MAX_DEFAULT_ATOMS = 256


def _new_estimator(model: str, paper: str | None, settings: dict[str, Any]) -> Any:
    kind = getattr(fa, MODELS[model])
    if paper is not None and not hasattr(kind, "paper"):
        raise ValueError(f"--paper does not apply to --model {model}")
    estimator = kind() if paper is None else kind.paper(paper)
    for name, value in settings.items():
        if name not in estimator.get_params():
            raise ValueError(
                f"--set {name}: the parameters of this model are {', '.join(estimator.get_params())}"
            )
        estimator.set_params(**{name: value})
    return estimator


def _image_shape(shape: Any) -> tuple[int, ...]:
    """A model's input as (height, width, channels)."""
    if len(shape) < 2 or tuple(shape[2:]) not in ((), (1,), (3,)):
        raise ValueError(f"the model takes samples of shape {shape}, not grey or RGB images")
    return (*shape, 1)[:3]


def _shaped(estimator: Any, X: Array) -> Array:
    """X as the estimator takes it: the networks take images, and the others rows."""
    if isinstance(estimator, fa.DictionaryLearner | fa.SparseEncoder | fa.Whitener):
        return X.reshape(len(X), -1)
    return X[..., None] if getattr(estimator, "input_shape_", None) == (*X.shape[1:], 1) else X


def _accuracy(classifier: Any, predicted: Array, y: Array | None) -> str | None:
    """None unless y has labels that the classifier knows. A folder gives numbers as text."""
    if y is None:
        return None
    classes = classifier.classes_
    if y.dtype.kind == "U" or classes.dtype.kind in "OU":
        y, predicted, classes = (labels.astype(str) for labels in (y, predicted, classes))
        predicted, y = predicted[y != ""], y[y != ""]
    return f"{np.mean(predicted == y):.2%} of {len(y)} samples" if np.isin(y, classes).any() else None


def _labelled(split: Split, source: Path, quiet: bool) -> Split:
    if split.y is None:
        raise ValueError(
            f"{source} has no labels: use one subfolder per class, an array named y, or --labels"
        )
    if split.files is None or not (loose := split.y.astype(str) == "").any():
        return split
    if not quiet:
        note(f"images skipped as in no class's folder: {loose.sum()}, such as {split.files[loose.argmax()]}")
    return Split(split.X[~loose], split.y[~loose])


def train(
    *,
    data: Path,
    output: Path,
    model: str,
    paper: str | None,
    settings: list[tuple[str, str]],
    finetune: int | None,
    size: tuple[int, int] | None,
    seed: int,
    labels: Path | None,
    threads: int | None,
    quiet: bool,
) -> None:
    require_output(output, [data, labels])
    if finetune is not None and (model != "deep" or finetune < 1):
        raise ValueError("--finetune needs --model deep and at least one epoch")
    common = {"random_state": seed, "n_threads": threads, "verbose": not quiet}
    estimator = _new_estimator(model, paper, common | {name: parse_value(text) for name, text in settings})
    fixed = getattr(estimator, "input_shape", None)
    found = read_data(data, labels, lambda: size or (fixed and _image_shape(fixed)), None if quiet else note)
    if size is not None and found.train.files is None:
        raise ValueError(f"--size applies to image files, not to {data}")
    X, y, _ = _labelled(found.train, data, quiet) if is_classifier(estimator) else Split(found.train.X)
    if model == "dictionary" and estimator.n_atoms is None and estimator.init is None:
        estimator.n_atoms = min(_MAX_DEFAULT_ATOMS, math.prod(X.shape[1:]))

    start = time.perf_counter()
    estimator.fit(_shaped(estimator, X), y)
    if finetune is not None:
        estimator.finetune(X, y, n_epochs=finetune)
    seconds = time.perf_counter() - start
    vars(estimator).setdefault("input_shape_", X.shape[1:])
    # How this run was watched and threaded is no part of the model.
    fa.save(estimator.set_params(n_threads=None, verbose=False), output)
    print(visible(f"saved {output}: trained on {len(X)} samples of shape {X.shape[1:]} in {seconds:.1f} s"))

    if is_classifier(estimator) and found.test is not found.train:
        predicted = estimator.set_params(n_threads=threads).predict(found.test.X)
        if accuracy := _accuracy(estimator, predicted, found.test.y):
            print(f"test accuracy: {accuracy}")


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
    *, model: Path, data: Path, output: Path | None, labels: Path | None, threads: int | None, quiet: bool
) -> None:
    estimator = _load(model)
    predicts = hasattr(estimator, "predict")
    if output:
        require_output(
            output, [model, data, labels], (".csv", ".npy") if predicts else (".csv", ".npy", ".npz")
        )
    wanted = {"n_threads": threads, "verbose": not quiet}
    estimator.set_params(**{name: value for name, value in wanted.items() if name in estimator.get_params()})

    def shape() -> tuple[int, ...]:
        return _image_shape(getattr(estimator, "input_shape_", (getattr(estimator, "n_features_in_", "n"),)))

    X, y, files = read_data(data, labels, shape, None if quiet else note).test
    result = (estimator.predict if predicts else estimator.transform)(_shaped(estimator, X))
    _write_result(result if sparse.issparse(result) else np.asarray(result), files, output)
    if not quiet and is_classifier(estimator) and (accuracy := _accuracy(estimator, result, y)):
        note(f"accuracy: {accuracy}")


def denoise(*, image: Path, output: Path, sigma: float | None, threads: int | None, quiet: bool) -> None:
    require_output(output, [image], {".npy", *_images.SUFFIXES})
    is_array, wants_array = image.suffix.lower() in (".npy", ".npz"), output.suffix.lower() == ".npy"
    noisy, alpha = (read_array(image), None) if is_array else _images.read_whole(image)
    unit = 1 if is_array else np.iinfo(noisy.dtype).max / 255
    with replacing(output) as path:
        if not wants_array:  # One pixel shows, before the work, whether the format can hold the image.
            _images.write_whole(path, noisy[:1, :1], None if alpha is None else alpha[:1, :1])
        clean, used = fa.denoise(
            noisy,
            None if sigma is None else sigma * unit,
            return_sigma=True,
            n_threads=threads,
            verbose=not quiet,
        )
        if wants_array:
            np.save(path, clean)
        else:
            _images.write_whole(path, clean, alpha)
    if sigma is None and not quiet:
        note(f"estimated sigma: {used / unit:.3g}")


def info(*, model: Path | None) -> None:
    if model is None:
        fa.show_config()
        return
    state = read_state(model, run_on(1))
    facts: dict[str, object] = {name: state.get(name) for name in ("model", "precision")}
    if "estimator" in state:
        estimator = fa.load(model)
        facts = {"estimator": type(estimator).__name__} | facts
        for name in ("input_shape_", "n_features_in_", "n_samples_seen_", "grids_", "layers_", "classes_"):
            value = getattr(estimator, name, None)
            facts[name.rstrip("_")] = value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in estimator.get_params(deep=False).items():
            facts[f"parameter {name}"] = (
                f"array of shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)
            )
    for name, value in facts.items():
        if value is not None:
            print(visible(f"{name}: {one_line(value)}"))
