"""The core's derivative through codes, as a step of PyTorch's backward pass."""

from typing import Any, NamedTuple, NoReturn

import torch
from scipy.sparse import csr_array
from torch import Tensor

from .._core import gradient
from .._input.tensors import tensor_as_array
from .._input.validation import Array
from .._runtime.calls import run_on


class Solution(NamedTuple):
    codes: csr_array
    l2: float
    known: Array | None
    n_threads: int


class Values(torch.autograd.Function):
    """The stored coefficients of codes that are already found, as a function of what they depend on.

    `penalties` has the slope of the lasso's penalty at each of them. Only its place in the graph matters.
    """

    @staticmethod
    def forward(ctx: Any, X: Tensor, D: Tensor, penalties: Tensor | None, solution: Solution) -> Tensor:
        ctx.save_for_backward(X, D, penalties)
        ctx.solution = solution
        return torch.from_numpy(solution.codes.data.copy())  # The caller may change it in place.

    @staticmethod
    def backward(ctx: Any, by_values: Tensor) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[:3]
        found = _Gradients.apply(by_values, *ctx.saved_tensors, ctx.solution, needed[1])  # type: ignore[no-untyped-call]
        return *(part if wanted else None for part, wanted in zip(found, needed, strict=True)), None


class _Gradients(torch.autograd.Function):
    """A step of its own, so that every second derivative through it raises.

    PyTorch's ``once_differentiable`` takes the result for a constant whenever `by_values` is one.
    """

    @staticmethod
    def forward(
        ctx: Any,
        by_values: Tensor,
        X: Tensor,
        D: Tensor,
        _: Tensor | None,
        solution: Solution,
        by_atoms: bool,
    ) -> tuple[Tensor, ...]:
        codes, l2, known, n_threads = solution
        differentiate = gradient.differentiate64 if codes.dtype == "float64" else gradient.differentiate32
        signals, atoms, incoming = map(tensor_as_array, (X, D, by_values))
        found = differentiate(
            signals,
            atoms,
            codes.data,
            codes.indices,
            codes.indptr,
            incoming,
            l2,
            by_atoms,
            known,
            run_on(n_threads),
        )
        return tuple(map(torch.from_numpy, found))

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise NotImplementedError("the second derivative through sparse codes is not available")
