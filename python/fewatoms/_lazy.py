"""Keeping `transform` and `predict` lazy on Dask arrays, without importing Dask for anyone else."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

_Method = TypeVar("_Method", bound=Callable[..., Any])


def is_dask_array(X: object) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "rechunk")


def by_rows(X: Any) -> Any:
    """The Dask array with whole samples in each block."""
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

    Further arguments go to every block as they are, except `known`, which is cut like X.
    """

    @functools.wraps(method)
    def wrapper(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray or not is_dask_array(X):
            return method(self, X, *args, **kwargs)
        names = list(inspect.signature(method).parameters)[2:]
        return _map_blocks(
            self, method.__name__, by_rows(X), dict(zip(names[: len(args)], args, strict=True), **kwargs)
        )

    return cast(_Method, wrapper)


def _call(X: Any, known: Any, call: Callable[..., Any]) -> Any:
    return call(X) if known is None else call(X, known=known)


def _map_blocks(estimator: Any, name: str, X: Any, options: dict[str, Any]) -> Any:
    import dask
    import dask.array as da

    snapshot = copy.deepcopy(for_workers(estimator))  # Training may go on before the result is computed.
    known = options.pop("known", None)
    call = functools.partial(getattr(snapshot, name), **options)

    # One sample shows the result's type and width, and raises at once what every block would raise later.
    example = call(np.ones((1, *X.shape[1:]), X.dtype))
    if hasattr(example, "columns"):
        raise ValueError("a Dask array cannot give a data frame: use set_output(transform='default')")
    if known is not None:
        known = da.asarray(known)
        if known.shape != X.shape:
            raise ValueError(f"known must have the shape of X, {X.shape}, got {known.shape}")
        known = known.rechunk(X.chunks)
    inputs, outputs = tuple(range(X.ndim)), (0, *range(X.ndim, X.ndim + example.ndim - 1))
    return da.blockwise(
        *(_call, outputs),
        *(X, inputs),
        *(known, None if known is None else inputs),
        *(dask.delayed(call, traverse=False), None),
        new_axes=dict(zip(outputs[1:], example.shape[1:], strict=True)),
        concatenate=True,
        meta=example[:0],
        token=name,
    )
