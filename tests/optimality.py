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
