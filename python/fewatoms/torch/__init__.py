"""The coders on PyTorch's tensors, with exact gradients. They need the ``torch`` extra."""

from .._runtime.extras import import_extra

import_extra("torch", "torch")

from ._functions import lasso, nnls, omp  # noqa: E402

__all__ = ["lasso", "nnls", "omp"]
