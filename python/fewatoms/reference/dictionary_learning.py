"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro) and K-SVD (Aharon, Elad and Bruckstein).

``code(X, D)`` returns dense codes. Neither function replaces atoms, leaves out blank rows or stops early.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Code: TypeAlias = Callable[[Array, Array], Array]


def online_dictionary(batches: Iterable[Array], D: Array, code: Code, forgetting: float = 8.0) -> Array:
    """Start from the unit atoms D, and make one sweep of block coordinate descent per batch."""
    D = D.copy()
    A, B = np.zeros((len(D), len(D)), D.dtype), np.zeros_like(D)
    t = forgetting * len(D)
    for X in batches:
        Y = code(X, D)
        beta = (t / (t + len(X))) ** forgetting
        t += len(X)
        A = beta * A + Y.T @ Y
        B = beta * B + Y.T @ X
        for j in np.flatnonzero(Y.any(axis=0)):
            u = D[j] + (B[j] - A[j] @ D) / A[j, j]
            D[j] = u / np.linalg.norm(u)
    return D


def ksvd_dictionary(X: Array, D: Array, code: Code, n_epochs: int) -> Array:
    """Start from the unit atoms D. One power iteration stands for each SVD (Rubinstein et al.)."""
    D = D.copy()
    for _ in range(n_epochs):
        Y = code(X, D)
        R = X - Y @ D
        for j, y in enumerate(np.ascontiguousarray(Y.T)):
            users = np.flatnonzero(y)
            if len(users) > 0:
                E = R[users] + np.outer(y[users], D[j])
                u = y[users] @ E
                D[j] = u / np.linalg.norm(u)
                R[users] = E - np.outer(E @ D[j], D[j])
    return D
