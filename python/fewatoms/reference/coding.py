"""OMP and LARS, one signal at a time on a shared Gram matrix. Codes are dense arrays.

These assume a problem in general position: ties and dependent atoms get no special care.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def _own(limit: Any, row: int) -> Any:
    return limit[row] if np.ndim(limit) else limit


def _problems(
    X: Array, D: Array, known: Array | None, exclude: Array | None = None
) -> Iterator[tuple[Array, Array, float]]:
    """Per signal: the Gram matrix, the correlations and the squared length, over the observed features."""
    if exclude is not None:
        for (gram, initial, squared_length), barred in zip(_problems(X, D, known), exclude, strict=True):
            kept = np.ones_like(initial)
            kept[barred] = 0
            yield gram * np.outer(kept, kept), initial * kept, squared_length
    elif known is None:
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
    n_nonzero: int | Array | None = None,
    *,
    max_squared_error: float | Array | None = None,
    positive: bool = False,
    select: str = "correlation",
    known: Array | None = None,
    exclude: Array | None = None,
) -> Array:
    """The twin of :func:`fewatoms.omp`."""
    if n_nonzero is None:
        n_nonzero = max(1, D.shape[1] // 10) if max_squared_error is None else D.shape[1]
    codes = np.zeros((len(X), len(D)), np.result_type(X, D, np.float32))
    eps = np.finfo(codes.dtype).eps
    for i, (gram, initial, squared_length) in enumerate(_problems(X, D, known, exclude)):
        y, most, target = codes[i], _own(n_nonzero, i), _own(max_squared_error, i)
        squared_norms = gram.diagonal()
        support: list[int] = []
        while len(support) < min(most, *D.shape):
            rows, fit = gram[support], y[support]
            if target is not None and squared_length - fit @ initial[support] <= target:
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
    gram: Array, initial: Array, alpha: float, ridges: Array, positive: bool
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
        direction = np.linalg.solve(rows[:, active] + np.diag(ridges[active]), signs[active])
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


def _end_of_path(
    knots: Iterator[tuple[float, Array]], n_nonzero: int | None, excess: Callable[[Array], float] | None
) -> Array:
    """The code where the path ends, would outgrow `n_nonzero` atoms, or brings `excess` down to zero."""
    before = next(knots)[1].copy()
    if excess is not None and excess(before) <= 0:
        return before
    for _, y in knots:
        if n_nonzero is not None and np.count_nonzero((before != 0) | (y != 0)) > n_nonzero:
            break
        if excess is not None and excess(y) <= 0:
            # Along a segment, the excess is a polynomial of at most the second degree.
            start, middle, end = excess(before), excess((before + y) / 2), excess(y)
            bend, fall = 2 * (start - 2 * middle + end), 3 * start - 4 * middle + end
            return np.asarray(
                before + (y - before) * 2 * start / (fall + np.sqrt(fall**2 - 4 * bend * start))
            )
        before = y.copy()
    return before


def _lasso_code(
    problem: tuple[Array, Array, float],
    weights: Array | None,
    l2: float,
    positive: bool,
    alpha: float,
    max_squared_error: float | None,
    max_l1: float | None,
    n_nonzero: int | None,
) -> Array:
    gram, initial, squared_length = problem
    ridges = np.full_like(initial, l2)
    if weights is not None:  # An atom's weight is the same as shortening it.
        gram, initial, ridges = gram / np.outer(weights, weights), initial / weights, ridges / weights**2

    def excess(y: Array) -> float:
        if max_l1 is not None:
            return float(max_l1 - np.abs(y).sum())
        return float(squared_length - y @ (2 * initial - gram @ y) - max_squared_error)

    bounded = max_l1 is not None or max_squared_error is not None
    y = _end_of_path(_lars(gram, initial, alpha, ridges, positive), n_nonzero, excess if bounded else None)
    return y if weights is None else y / weights


def lasso(
    X: Array,
    D: Array,
    alpha: float | Array | None = None,
    *,
    weights: Array | None = None,
    max_squared_error: float | Array | None = None,
    max_l1: float | Array | None = None,
    n_nonzero: int | Array | None = None,
    l2: float = 0.0,
    positive: bool = False,
    known: Array | None = None,
    exclude: Array | None = None,
) -> Array:
    """The twin of :func:`fewatoms.lasso`, for weights above zero."""
    if alpha is None:
        alpha = float(max_squared_error is None and max_l1 is None and n_nonzero is None)
    codes = np.zeros((len(X), len(D)), np.result_type(X, D, np.float32))
    for i, problem in enumerate(_problems(X, D, known, exclude)):
        own = None if weights is None else np.broadcast_to(weights, codes.shape)[i].astype(codes.dtype)
        limits = (_own(limit, i) for limit in (alpha, max_squared_error, max_l1, n_nonzero))
        codes[i] = _lasso_code(problem, own, l2, positive, *limits)
    return codes


def nnls(
    X: Array, D: Array, *, sum_to_one: bool = False, known: Array | None = None, exclude: Array | None = None
) -> Array:
    """The twin of :func:`fewatoms.nnls`, by Lawson and Hanson's method."""
    codes = np.zeros((len(X), len(D)), np.result_type(X, D, np.float32))
    for i, (gram, initial, squared_length) in enumerate(_problems(X.astype(float), D.astype(float), known)):
        if sum_to_one:  # Fit (0, 1) by the atoms (d − x, 1), whose best mix has the right proportions.
            gram, initial = gram - initial - initial[:, None] + squared_length + 1, np.ones(len(D))
        y, support = np.zeros(len(D)), list[int]()
        while True:
            correlations = initial - y[support] @ gram[support]
            correlations[support] = correlations[[] if exclude is None else exclude[i]] = 0
            if correlations.max() <= 1e-11 * np.abs(initial).max():
                break
            support.append(int(correlations.argmax()))
            _nonnegative_fit(gram, initial, support, y)
        codes[i] = y / y.sum() if sum_to_one else y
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
    ridges = np.full_like(initial, l2)
    knots = [(penalty, y.copy()) for penalty, y in _lars(gram, initial, alpha_min, ridges, positive)]
    return np.array([penalty for penalty, _ in knots]), np.array([y for _, y in knots])
