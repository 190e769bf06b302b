"""Online dictionary learning (Mairal, Bach, Ponce and Sapiro) and K-SVD (Aharon, Elad and Bruckstein).

``code(X, D)`` returns dense codes; with missing values it is ``code(X, D, known)``. Neither function replaces
atoms, leaves out blank rows or stops early.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Code: TypeAlias = Callable[..., Array]


def _stretch(energies: Array, known: Array, shares: Array) -> Array:
    """What makes up, in each feature's pull on an atom, for those of its rows that lack the feature."""
    average = energies.mean()
    factors: Array = (energies.sum() + average) / np.maximum(energies @ known + average * shares, 1e-30)
    return factors


def online_dictionary(
    batches: Iterable[Array],
    D: Array,
    code: Code,
    forgetting: float = 8.0,
    known: Sequence[Array] | None = None,
    sample_weight: Sequence[Array] | None = None,
    positive_atoms: bool = False,
) -> Array:
    """Start from the unit atoms D, and make one sweep of block coordinate descent per batch.

    An atom weighs its t-th use by ``t ** forgetting``. `known` and `sample_weight` have one array for each
    batch.
    """
    D = D.copy()
    A, B = np.zeros((len(D), len(D)), D.dtype), np.zeros_like(D)
    total_uses = np.zeros(len(D))
    for number, X in enumerate(batches):
        Y = code(X, D) if known is None else code(X, D, known[number])
        W = Y if sample_weight is None else Y * sample_weight[number][:, None]
        uses = np.count_nonzero(Y, axis=0)
        used = np.flatnonzero(uses)
        past = total_uses[used] + forgetting * uses.sum() / len(X)
        beta = np.ones((len(D), 1), D.dtype)
        beta[used, 0] = (past / (past + uses[used])) ** forgetting
        total_uses += uses
        A = beta * A + W.T @ Y
        B = beta * B + W.T @ (X if known is None else Y @ D)
        if known is not None:
            mask = known[number]
            pulls, shares = W.T @ np.where(mask, X - Y @ D, 0), mask.mean(axis=0)
            for j in used:
                users = np.flatnonzero(Y[:, j])
                B[j] += pulls[j] * _stretch(W[users, j] * Y[users, j], mask[users], shares)
        for j in used:
            u = D[j] + (B[j] - A[j] @ D) / A[j, j]
            if positive_atoms:
                u = np.maximum(u, 0)
            D[j] = u / np.linalg.norm(u)
    return D


def ksvd_dictionary(
    X: Array,
    D: Array,
    code: Code,
    n_epochs: int,
    known: Array | None = None,
    sample_weight: Array | None = None,
) -> Array:
    """Start from the unit atoms D. One power iteration stands for each SVD (Rubinstein et al.)."""
    D = D.copy()
    shares = None if known is None else known.mean(axis=0)
    for _ in range(n_epochs):
        Y = code(X, D) if known is None else code(X, D, known)
        R = X - Y @ D if known is None else np.where(known, X - Y @ D, 0)
        for j, column in enumerate(np.ascontiguousarray(Y.T)):
            users = np.flatnonzero(column)
            if len(users) == 0:
                continue
            y = column[users]
            w = y if sample_weight is None else y * sample_weight[users]
            pull = w @ R[users]
            if known is not None and shares is not None:
                pull *= _stretch(w * y, known[users], shares)
            E = R[users] + np.outer(y, D[j])
            u = D[j] + pull / (w @ y)
            D[j] = u / np.linalg.norm(u)
            R[users] = E - np.outer(E @ D[j], D[j])
            if known is not None:
                R[users] *= known[users]
    return D
