"""Tensors with any leading axes, as the rows that the coders take, and their codes as tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from .._coding.functions import as_mask
from .._input.tensors import tensor_as_array
from .._input.validation import Array, as_flag, as_real_array
from .._runtime.calls import get_config
from ._autograd import Solution, Values


class Batch:
    """One call's signals and atoms. The core reads floats of any width where they lie."""

    def __init__(self, X: Tensor, D: Tensor, known: Any, exclude: Any, n_threads: int | None) -> None:
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            raise RuntimeError("the coders cannot be traced: the trace would hold this input's supports")
        for name, tensor in (("X", X), ("D", D)):
            if not isinstance(tensor, Tensor):
                raise TypeError(f"{name} must be a tensor, got {type(tensor).__name__}")
            _require_readable(tensor, name)
        if X.ndim == 0 or D.ndim != 2:
            raise ValueError(
                "X must have shape (..., n_features) and D (n_atoms, n_features), "
                f"got {tuple(X.shape)} and {tuple(D.shape)}"
            )
        self.dtype = torch.promote_types(X.dtype, D.dtype)
        if not self.dtype.is_floating_point:
            self.dtype = torch.get_default_dtype()
        precision = torch.promote_types(self.dtype, torch.float32)
        self.leading, self.n_signals = tuple(X.shape[:-1]), X.shape[:-1].numel()
        X, self.D = (tensor if tensor.is_floating_point() else tensor.to(precision) for tensor in (X, D))
        self.X = X.reshape(self.n_signals, X.shape[-1])
        # Copied, since a change of the mask before the backward pass could not be noticed.
        self.known = (
            None if known is None else self.rows(as_array(known, "known").copy(), "known", X.shape[-1])
        )
        self.exclude = None if exclude is None else self._exclusions(as_array(exclude, "exclude"))
        if n_threads is None:
            n_threads = min(torch.get_num_threads(), get_config()["default_threads"])
        self.n_threads = n_threads

    def limit(self, value: Any, name: str) -> Any:
        """A number as it is, and anything else with a value for each row."""
        if not hasattr(value, "__len__") or isinstance(value, str):
            return value
        values = as_array(value, name)
        return values.item() if values.ndim == 0 else self.rows(values, name)

    def rows(self, values: Array, name: str, *last: int) -> Array:
        try:
            return np.broadcast_to(values, self.leading + last).reshape(self.n_signals, *last)
        except ValueError:
            raise ValueError(
                f"{name} has shape {values.shape}, which does not broadcast to {self.leading + last}"
            ) from None

    def _exclusions(self, atoms: Array) -> Array:
        has_lists = atoms.ndim > len(self.leading)
        return self.rows(atoms, "exclude", *(atoms.shape[-1:] if has_lists else ()))

    def solve(self, coder: Callable[..., csr_array], **options: Any) -> csr_array:
        X, D = tensor_as_array(self.X), tensor_as_array(self.D)
        return coder(X, D, known=self.known, exclude=self.exclude, n_threads=self.n_threads, **options)

    def coordinates(self, codes: csr_array) -> Tensor:
        """For each axis of the result, where the stored coefficients lie."""
        rows = np.repeat(np.arange(self.n_signals), np.diff(codes.indptr))
        leading = (
            np.unravel_index(rows, self.leading) if len(self.leading) > 1 else [rows][: len(self.leading)]
        )
        return torch.from_numpy(np.stack([*leading, codes.indices], dtype=np.int64))

    def as_tensor(
        self, codes: csr_array, sparse: bool, penalties: Tensor | None = None, l2: float = 0.0
    ) -> Tensor:
        known = as_mask(self.known, tensor_as_array(self.X))
        solution = Solution(codes, l2, known, self.n_threads)
        values: Tensor = Values.apply(self.X, self.D, penalties, solution).to(self.dtype)  # type: ignore[no-untyped-call]
        shape, coordinates = (*self.leading, len(self.D)), self.coordinates(codes)
        if as_flag(sparse, "sparse_output"):
            return torch.sparse_coo_tensor(
                coordinates, values, shape, device=values.device, is_coalesced=True, check_invariants=False
            )
        return values.new_zeros(shape).index_put_(tuple(coordinates), values)


def as_array(values: Any, name: str) -> Array:
    if isinstance(values, Tensor):
        _require_readable(values, name)
    return as_real_array(values, name)


def _require_readable(tensor: Tensor, name: str) -> None:
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}, but the coders run on the CPU: pass {name}.cpu()")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise ValueError(f"{name} must be a dense tensor, not a sparse or nested one")
    if tensor.is_complex():
        raise ValueError(f"Complex data not supported: {name} must be real")
