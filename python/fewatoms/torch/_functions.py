"""The coding functions' twins on tensors."""

from typing import Any, Literal, TypeAlias

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from .._coding import functions
from ._batch import Batch, as_array

_Values: TypeAlias = Tensor | ArrayLike | None


def omp(
    X: Tensor,
    D: Tensor,
    n_nonzero: _Values = None,
    *,
    max_squared_error: _Values = None,
    positive: bool = False,
    select: Literal["correlation", "residual"] = "correlation",
    known: _Values = None,
    exclude: _Values = None,
    sparse_output: bool = False,
    n_threads: int | None = None,
) -> Tensor:
    """Code signals by orthogonal matching pursuit, differentiably in `X` and `D`.

    Parameters
    ----------
    X : tensor of shape (..., n_features)
        The signals, on the CPU.
    D : tensor of shape (n_atoms, n_features)
        The atoms, of any length.
    n_nonzero, max_squared_error, positive, select, known, exclude
        As in :func:`fewatoms.omp`. What may differ from signal to signal broadcasts to the leading axes.
    sparse_output : bool
        Return a sparse COO tensor, whose memory does not grow with the number of atoms.
    n_threads : int, optional
        By default, no more than PyTorch uses. Neither the codes nor their gradients depend on it.

    Returns
    -------
    tensor of shape (..., n_atoms)
        Codes with ``X ≈ codes @ D``, of the type of ``X * D``.
    """
    batch = Batch(X, D, known, exclude, n_threads)
    codes = batch.solve(
        functions.omp,
        n_nonzero=batch.limit(n_nonzero, "n_nonzero"),
        max_squared_error=batch.limit(max_squared_error, "max_squared_error"),
        positive=positive,
        select=select,
    )
    return batch.as_tensor(codes, sparse_output)


def lasso(
    X: Tensor,
    D: Tensor,
    alpha: _Values = None,
    *,
    weights: _Values = None,
    max_squared_error: _Values = None,
    max_l1: _Values = None,
    n_nonzero: _Values = None,
    l2: float | Tensor = 0.0,
    positive: bool = False,
    known: _Values = None,
    exclude: _Values = None,
    sparse_output: bool = False,
    n_threads: int | None = None,
) -> Tensor:
    """Code signals by the lasso, differentiably in `X`, `D`, `alpha`, `weights` and `l2`.

    Parameters
    ----------
    X, D, sparse_output, n_threads
        As in :func:`fewatoms.torch.omp`.
    alpha, weights, l2, positive, known, exclude
        As in :func:`fewatoms.lasso`. What may differ from signal to signal broadcasts to the leading axes.
    max_squared_error, max_l1, n_nonzero
        As in :func:`fewatoms.lasso`, but refused where a gradient is needed.

    Returns
    -------
    tensor of shape (..., n_atoms)
        Codes with ``X ≈ codes @ D``, of the type of ``X * D``.
    """
    limits = {"max_squared_error": max_squared_error, "max_l1": max_l1, "n_nonzero": n_nonzero}
    for name, limit in limits.items():
        if limit is not None:
            _refuse_gradient(f"the lasso with {name}", X, D, alpha, weights, l2, limit)
    batch = Batch(X, D, known, exclude, n_threads)
    ridge: Any = as_array(l2, "l2").squeeze()[()] if isinstance(l2, Tensor) else l2
    codes = batch.solve(
        functions.lasso,
        **{name: batch.limit(limit, name) for name, limit in (limits | {"alpha": alpha}).items()},
        weights=None if weights is None else batch.rows(as_array(weights, "weights"), "weights", len(D)),
        l2=ridge,
        positive=positive,
    )
    penalties = None
    if any(isinstance(value, Tensor) for value in (alpha, weights, l2)):
        coordinates = batch.coordinates(codes)
        penalties = _at(alpha, "alpha", coordinates[:-1]) * _at(weights, "weights", coordinates)
        if isinstance(l2, Tensor):
            penalties = penalties + l2.reshape(()) * torch.from_numpy(abs(codes.data)).double()
    return batch.as_tensor(codes, sparse_output, penalties, float(ridge))


def nnls(
    X: Tensor,
    D: Tensor,
    sum_to_one: bool = False,
    *,
    known: _Values = None,
    exclude: _Values = None,
    sparse_output: bool = False,
    n_threads: int | None = None,
) -> Tensor:
    """Code signals by nonnegative least squares, differentiably in `X` and `D`.

    Parameters
    ----------
    X, D, known, exclude, sparse_output, n_threads
        As in :func:`fewatoms.torch.omp`.
    sum_to_one : bool
        As in :func:`fewatoms.nnls`, but refused where a gradient is needed.

    Returns
    -------
    tensor of shape (..., n_atoms)
        Codes with ``X ≈ codes @ D``, of the type of ``X * D``.
    """
    if sum_to_one:
        _refuse_gradient("nnls with sum_to_one", X, D)
    batch = Batch(X, D, known, exclude, n_threads)
    return batch.as_tensor(batch.solve(functions.nnls, sum_to_one=sum_to_one), sparse_output)


def _refuse_gradient(problem: str, *arguments: object) -> None:
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    backward = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    if backward or any(unpack_dual(tensor).tangent is not None for tensor in tensors):  # type: ignore[no-untyped-call]
        raise NotImplementedError(
            f"the gradient of {problem} is not available: detach the arguments, or use torch.no_grad()"
        )


def _at(factors: _Values, name: str, coordinates: Tensor) -> Tensor:
    """The factor of each stored coefficient. Broadcasting first would give the gradient that full shape."""
    if not isinstance(factors, Tensor):
        array = as_array(1 if factors is None else factors, name)
        factors = torch.from_numpy(array.astype(float))
    places = coordinates.new_zeros(coordinates.shape[1])
    for size, along in zip(factors.shape, coordinates[len(coordinates) - factors.ndim :], strict=True):
        if size > 1:
            places = places * size + along
    return factors.double().reshape(-1).index_select(0, places)
