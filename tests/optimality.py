"""Independent checks of sparse codes, in extended precision and with none of the library's code."""

import numpy as np

# The documented tolerance, in units of eps · ‖d‖ · (‖x‖ + Σ|yᵢ|‖dᵢ‖).
TOLERANCE = 32


def _prepare(x, D, y, known):
    seen = np.ones(len(x), bool) if known is None else known
    eps = np.finfo(y.dtype).eps
    x, D, y = (np.asarray(a, np.longdouble) for a in (x[seen], D[:, seen], y))
    lengths = np.sqrt(np.square(D).sum(axis=1))
    unit = eps * lengths * (np.sqrt(x @ x) + abs(y) @ lengths)
    return D @ (x - y @ D), y, unit


def _worst(errors, unit):
    if not np.isfinite(errors).all():
        return np.inf
    return float(np.divide(errors, unit, out=np.where(errors > 0, np.inf, 0 * unit), where=unit > 0).max())


def lasso_violation(x, D, y, alpha, l2=0.0, positive=False, known=None):
    """How far `y` is from the lasso's optimality conditions, in the units of TOLERANCE."""
    correlations, y, unit = _prepare(x, D, y, known)
    if positive and (y < 0).any():
        return np.inf
    outside = (correlations if positive else abs(correlations)) - alpha
    return _worst(np.where(y != 0, abs(correlations - l2 * y - alpha * np.sign(y)), outside), unit)


def omp_violation(x, D, y, n_nonzero, positive=False, known=None):
    """The residual is orthogonal to the chosen atoms and, if there was room, to all that could help."""
    correlations, y, unit = _prepare(x, D, y, known)
    used = np.count_nonzero(y)
    if used > n_nonzero or (positive and (y < 0).any()):
        return np.inf
    unused = (correlations if positive else abs(correlations)) * (used < min(n_nonzero, len(x)))
    return _worst(np.where(y != 0, abs(correlations), unused), unit)


def weighted_violation(x, D, y, alpha, weights, l2=0.0, positive=False, known=None):
    """`lasso_violation` with weights. With alpha None, at the penalty that suits `y` best."""
    correlations, y, unit = _prepare(x, D, y, known)
    barred, weights = np.isinf(weights), np.where(np.isinf(weights), 0, weights).astype(np.longdouble)
    if (positive and (y < 0).any()) or y[barred].any():
        return np.inf
    used = y != 0
    sizes = np.where(
        used, (correlations - l2 * y) * np.sign(y), correlations if positive else abs(correlations)
    )
    if alpha is None:  # The least that leaves no correlation above its bound by more than the tolerance.
        alpha = ((sizes - 0.99 * TOLERANCE * unit)[weights > 0] / weights[weights > 0]).max(initial=0)
    excess = sizes - alpha * weights
    return _worst(np.where(barred, 0, np.where(used, abs(excess), excess)), unit)


def bound_violation(x, D, y, weights, positive, known, l2, max_squared_error=None, max_l1=None):
    """`y` is on the path, within the bound, and on that bound unless it is at one of the path's ends."""
    options = {"l2": l2, "positive": positive, "known": known}
    seen = np.ones(len(x), bool) if known is None else known
    eps, (signal, atoms, code) = np.finfo(y.dtype).eps, (np.longdouble(a) for a in (x[seen], D[:, seen], y))
    l1 = abs(code[y != 0]) @ weights[y != 0]
    if max_l1 is not None:
        if l1 > max_l1 * (1 + TOLERANCE * eps):
            return np.inf
        on = l1 >= max_l1 * (1 - 1e-3)
    else:
        error = np.linalg.norm(signal - code @ atoms)
        rounding = TOLERANCE * eps * (np.linalg.norm(signal) + abs(code) @ np.linalg.norm(atoms, axis=1))
        within = error <= np.sqrt(max_squared_error) + rounding
        on = within and (l1 == 0 or error >= np.sqrt(max_squared_error) * (1 - 1e-3) - rounding)
    return weighted_violation(x, D, y, None if on else 0, weights, **options)


def simplex_violation(x, D, y, allowed, known=None):
    """No allowed atom lies further along the residual than the fit does, and the used ones lie as far."""
    seen = np.ones(len(x), bool) if known is None else known
    eps = np.finfo(y.dtype).eps
    x, D, y = (np.asarray(a, np.longdouble) for a in (x[seen], D[:, seen], y))
    if (y < 0).any() or y[~allowed].any() or abs(y.sum() - 1) > TOLERANCE * eps:
        return np.inf
    lengths, fit = np.linalg.norm(D, axis=1), y @ D / y.sum()
    size = np.linalg.norm(x) + y @ lengths + lengths[allowed].min()
    gains = (D - fit) @ (x - fit)
    return _worst(np.where(y > 0, abs(gains), gains * allowed), eps * size * (lengths + size))
