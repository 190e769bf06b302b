"""OMP and LARS, one signal at a time on a shared Gram matrix. Codes are dense arrays.

These assume a problem in general position: ties and dependent atoms get no special care.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def _problems(X: Array, D: Array, known: Array | None) -> Iterator[tuple[Array, Array, float]]:
    """Per signal: the Gram matrix, the correlations and the squared length, over the observed features."""
    if known is None:
        gram = D @ D.T
        for correlations, squared_length in zip(X @ D.T, np.square(X).sum(axis=1), strict=True):
            yield gram, correlations, squared_length
    else:
        for x, seen in zip(X, np.broadcast_to(known, X.shape), strict=True):
            atoms = D[:, seen]
            yield atoms @ atoms.T, atoms @ x[seen], x[seen] @ x[seen]


def _nonnegative_fit(gram: Array, initial: Array, support: list[int], y: Array) -> None:
    """Lawson and Hanson's inner loop: refit `y`, and drop atoms from `support` as they reach zero."""
    while True:
        fit = np.linalg.solve(gram[support][:, support], initial[support])
        if (fit > 0).all():
            y[support] = fit
            return
        current = y[support]
        blocked = np.flatnonzero(fit <= 0)
        fractions = current[blocked] / (current[blocked] - fit[blocked])
        y[support] += fractions.min() * (fit - current)
        y[support.pop(blocked[fractions.argmin()])] = 0


def omp(
    X: Array,
    D: Array,
    n_nonzero: int | None = None,
    *,
    max_squared_error: float | None = None,
    positive: bool = False,
    select: str = "correlation",
    known: Array | None = None,
) -> Array:
    """The twin of :func:`fewatoms.omp`."""
    if n_nonzero is None:
        n_nonzero = max(1, D.shape[1] // 10) if max_squared_error is None else D.shape[1]
    codes = np.zeros((len(X), len(D)), np.result_type(X, D, np.float32))
    eps = np.finfo(codes.dtype).eps
    for y, (gram, initial, squared_length) in zip(codes, _problems(X, D, known), strict=True):
        squared_norms = gram.diagonal()
        support: list[int] = []
        while len(support) < min(n_nonzero, *D.shape):
            rows, fit = gram[support], y[support]
            if max_squared_error is not None and squared_length - fit @ initial[support] <= max_squared_error:
                break
            correlations = initial - fit @ rows
            sizes = np.square(np.maximum(correlations, 0) if positive else correlations)
            sizes[support] = 0
            sizes[sizes <= (64 * eps) ** 2 * squared_length * squared_norms] = 0
            if not sizes.any():
                break
            # The error falls by a squared correlation over the atom's squared distance from the support.
            distances = squared_norms
            if select == "residual" and support:
                distances = distances - (rows * (np.linalg.inv(rows[:, support]) @ rows)).sum(axis=0)
            scores = np.divide(sizes, distances, out=np.zeros_like(sizes), where=distances > 0)
            support.append(int(scores.argmax()))
            if positive:
                _nonnegative_fit(gram, initial, support, y)
            else:
                y[support] = np.linalg.solve(gram[np.ix_(support, support)], initial[support])
    return codes


def _lars(
    gram: Array, initial: Array, alpha: float, l2: float, positive: bool
) -> Iterator[tuple[float, Array]]:
    """The knots (λ, y) of the path down to `alpha`. The same array y is updated in place."""
    y = np.zeros_like(initial)
    sizes = initial if positive else np.abs(initial)
    penalty = max(float(sizes.max()), alpha)
    signs = np.zeros_like(initial)
    signs[sizes.argmax()] = np.sign(initial[sizes.argmax()])
    yield penalty, y
    while penalty > alpha:
        active = np.flatnonzero(signs)
        rows = gram[active]
        direction = np.linalg.solve(rows[:, active] + np.diag(np.full_like(y[active], l2)), signs[active])
        correlations, slopes = initial - y[active] @ rows, direction @ rows

        # How far λ falls before each atom meets the upper bound, meets the lower bound, or reaches zero.
        steps = np.full((3, len(y)), np.inf)
        for side, sign in enumerate((1,) if positive else (1, -1)):
            closing = 1 - sign * slopes
            np.divide(
                penalty - sign * correlations, closing, out=steps[side], where=(closing > 0) & (signs == 0)
            )
        shrinking = direction * signs[active] < 0
        steps[2, active[shrinking]] = -y[active[shrinking]] / direction[shrinking]
        event, atom = divmod(int(steps.argmin()), len(y))

        step = float(steps[event, atom])
        if step >= penalty - alpha - 1e-9 * sizes.max():
            y[active] += (penalty - alpha) * direction
            penalty = alpha
        else:
            y[active] += step * direction
            penalty -= step
            signs[atom] = (1, -1, 0)[event]
            y[atom] = 0
        yield penalty, y


def lasso(
    X: Array,
    D: Array,
    alpha: float = 1.0,
    *,
    l2: float = 0.0,
    positive: bool = False,
    known: Array | None = None,
) -> Array:
    """The twin of :func:`fewatoms.lasso`."""
    codes = np.zeros((len(X), len(D)), np.result_type(X, D, np.float32))
    for code, (gram, initial, _) in zip(codes, _problems(X, D, known), strict=True):
        *_, (_, code[:]) = _lars(gram, initial, alpha, l2, positive)
    return codes


def lasso_path(
    x: Array,
    D: Array,
    alpha_min: float = 0.0,
    *,
    l2: float = 0.0,
    positive: bool = False,
    known: Array | None = None,
) -> tuple[Array, Array]:
    """The twin of :func:`fewatoms.lasso_path`."""
    gram, initial, _ = next(_problems(x[None], D, known))
    knots = [(penalty, y.copy()) for penalty, y in _lars(gram, initial, alpha_min, l2, positive)]
    return np.array([penalty for penalty, _ in knots]), np.array([y for _, y in knots])
