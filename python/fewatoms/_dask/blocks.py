"""Keeping `transform` and `predict` lazy on Dask arrays, without importing Dask for anyone else."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from .._input.validation import as_real_array, masked_as_nan, unmasked

_Method = TypeVar("_Method", bound=Callable[..., Any])


def is_dask_array(X: object) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "rechunk")


def by_rows(X: Any) -> Any:
    """The Dask array with whole samples in each block. A masked block is refused when computed."""
    X = _with_whole_samples(X)
    return X.map_blocks(unmasked, "X", meta=np.empty((0,) * X.ndim, X.dtype))


def _with_whole_samples(X: Any) -> Any:
    if X.ndim < 2:
        raise ValueError(f"X must have one sample per row, got shape {X.shape}")
    if np.isnan(X.shape[1:]).any():
        raise ValueError("the width of X is unknown: call X.compute_chunk_sizes() first")
    return X if set(X.numblocks[1:]) == {1} else X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def for_workers(estimator: Any) -> Any:
    """A silent copy that shares the model. Dask already runs a task per processor, so it has one thread."""
    worker = copy.copy(estimator)
    worker.n_threads = 1 if estimator.n_threads in (None, -1) else estimator.n_threads
    if hasattr(worker, "verbose"):
        worker.verbose = False
    return worker


def blockwise(method: _Method) -> _Method:
    """Make a method that maps each sample of X to one row of its result return a Dask array for a Dask array.

    Further arguments go to every block as they are, except `known`, which is cut like X and lets X be masked.
    """
    names = list(inspect.signature(method).parameters)[2:]

    @functools.wraps(method)
    def wrapper(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray:
            return method(self, X, *args, **kwargs)
        options = dict(zip(names[: len(args)], args, strict=True), **kwargs)
        if is_dask_array(X):
            return _map_blocks(self, method.__name__, _with_whole_samples(X), options)
        return method(self, X if options.get("known") is None else masked_as_nan(X, "X"), **options)

    return cast(_Method, wrapper)


def _call(X: Any, known: Any, call: Callable[..., Any]) -> Any:
    if known is None:
        return call(X)
    if len(known) != len(X):
        raise ValueError(
            "known and X are cut into different chunks: call compute_chunk_sizes() on both first"
        )
    return call(X, known=known)


def _with_sizes(X: Any) -> Any:
    return X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X


def _cut_alike(X: Any, known: Any) -> tuple[Any, Any]:
    """X and `known` in matching blocks. Sizes that Dask does not know are computed only if needed."""
    if np.isnan(X.shape[0]) and np.isnan(known.shape[0]) and known.numblocks[0] == X.numblocks[0]:
        return X, _with_whole_samples(known)
    X, known = _with_sizes(X), _with_sizes(known)
    if known.shape != X.shape:
        raise ValueError(f"known has shape {known.shape}, but the signals have shape {X.shape}")
    return X, known.rechunk(X.chunks)


def _map_blocks(estimator: Any, name: str, X: Any, options: dict[str, Any]) -> Any:
    import dask
    import dask.array as da

    from .codes import convertible

    known = options.pop("known", None)
    if known is not None:
        known = known if is_dask_array(known) else as_real_array(known, "known")
        if known.ndim < 2 or known.shape[0] == 1:  # One row serves every block.
            options["known"], known = as_real_array(known, "known").copy(), None
        else:
            X, known = _cut_alike(X, da.asarray(known))
    snapshot = copy.deepcopy(for_workers(estimator))  # Training may go on before the result is computed.
    call = functools.partial(getattr(snapshot, name), **options)

    # One sample shows the result's type and width, and raises at once what every block would raise later.
    example = call(np.ones((1, *X.shape[1:]), X.dtype))
    if hasattr(example, "columns"):
        raise ValueError("a Dask array cannot give a data frame: use set_output(transform='default')")
    inputs, outputs = tuple(range(X.ndim)), (0, *range(X.ndim, X.ndim + example.ndim - 1))
    result = da.blockwise(
        *(_call, outputs),
        *(X, inputs),
        *(known, None if known is None else inputs),
        *(dask.delayed(call, traverse=False), None),
        new_axes=dict(zip(outputs[1:], example.shape[1:], strict=True)),
        align_arrays=False,
        concatenate=True,
        meta=example[:0],
        token=name,
    )
    return result if isinstance(example, np.ndarray) else convertible(result)
