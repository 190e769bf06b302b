"""Keeping `transform` and `predict` lazy on Dask arrays, without importing Dask for anyone else."""

import copy
import functools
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


def blockwise(method: _Method) -> _Method:
    """Make a method that maps each sample of X to one row of its result return a Dask array for a Dask array.

    Further arguments go to every block as they are, except `known`, which is cut like X.
    """

    @functools.wraps(method)
    def wrapper(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        if type(X) is np.ndarray or not is_dask_array(X):
            return method(self, X, *args, **kwargs)
        return _map_blocks(self, method.__name__, by_rows(X), args, kwargs)

    return cast(_Method, wrapper)


def _call(X: Any, known: Any, call: Callable[..., Any]) -> Any:
    return call(X) if known is None else call(X, known=known)


def _map_blocks(estimator: Any, name: str, X: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    import dask
    import dask.array as da

    # Training may go on before the result is computed. Dask already runs one block per processor.
    snapshot = copy.deepcopy(estimator)
    snapshot.n_threads = snapshot.n_threads or 1
    if hasattr(snapshot, "verbose"):
        snapshot.verbose = False
    known = kwargs.pop("known", None)
    call = functools.partial(_invoke, snapshot, name, args, kwargs)

    # One sample shows the result's type and width, and raises at once what every block would raise later.
    example = call(np.ones((1, *X.shape[1:]), X.dtype))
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


def _invoke(
    estimator: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], X: Any, **known: Any
) -> Any:
    return getattr(estimator, name)(X, *args, **kwargs, **known)
