"""Sparse coding against a given dictionary."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from .._core import coding
from .._input.options import Options
from .._input.validation import (
    Array,
    Samples,
    as_choice,
    as_flag,
    as_number,
    as_optional_integer,
    as_optional_number,
    as_real_array,
    as_rows,
    as_samples,
    masked_as_nan,
    needs_float64,
)
from .._runtime.calls import run_on
from .codes import RawCodes, to_csr
from .per_signal import per_signal_arrays, split_limit


def omp(
    X: ArrayLike,
    D: ArrayLike,
    n_nonzero: int | ArrayLike | None = None,
    *,
    max_squared_error: float | ArrayLike | None = None,
    positive: bool = False,
    select: Literal["correlation", "residual"] = "correlation",
    known: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    n_threads: int | None = None,
) -> csr_array:
    """Code signals by orthogonal matching pursuit.

    A code grows one atom at a time until it has `n_nonzero` atoms, meets `max_squared_error`, or no atom can
    lower the residual any further.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        The signals.
    D : array of shape (n_atoms, n_features)
        The atoms, of any length.
    n_nonzero : int or array of shape (n_samples,), optional
        The most atoms per signal. With neither limit given, a tenth of the features, at least 1.
    max_squared_error : float or array of shape (n_samples,), optional
        Stop once ‖x − yD‖² is at most this.
    positive : bool
        Keep the coefficients positive, by nonnegative least squares on the chosen atoms.
    select : {"correlation", "residual"}
        Take the atom with the largest ``|⟨r, d⟩| / ‖d‖``, as scikit-learn does, or the one that lowers the
        residual most, as SPAMS does. Of equal atoms the first wins.
    known : bool array of shape (n_samples, n_features) or (n_features,), optional
        True where a value was observed. The other entries of `X` are ignored, and may be NaN, NA or masked.
    exclude : int array of shape (n_samples,) or (n_samples, k), optional
        Atoms that each signal may not use. ``np.arange(len(X))`` codes a data set on itself.
    n_threads : int, optional
        By default, all processors that the process may use. The result does not depend on it.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        Codes with ``X ≈ codes @ D``: float32 if that holds the types of both `X` and `D`, else float64.

    Examples
    --------
    >>> import fewatoms as fa
    >>> fa.omp([[2, 0, -3]], [[1, 0, 0], [0, 1, 0], [0, 0, 2]], n_nonzero=2).toarray()
    array([[ 2. ,  0. , -1.5]])
    """
    own: dict[str, Array] = {}
    count = split_limit(n_nonzero, "n_nonzero", own)
    error = split_limit(max_squared_error, "max_squared_error", own)
    return to_csr(encode(X, D, omp_options(count, error, positive, select), known, n_threads, own, exclude))


def lasso(
    X: ArrayLike,
    D: ArrayLike,
    alpha: float | ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    max_squared_error: float | ArrayLike | None = None,
    max_l1: float | ArrayLike | None = None,
    n_nonzero: int | ArrayLike | None = None,
    l2: float = 0.0,
    positive: bool = False,
    known: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    n_threads: int | None = None,
) -> csr_array:
    """Code signals by the lasso, solved by LARS.

    Each code y minimizes ½‖x − yD‖² + alpha‖y‖₁ + ½ l2‖y‖², and has been checked against the optimality
    conditions.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        The signals.
    D : array of shape (n_atoms, n_features)
        The atoms, of any length.
    alpha : float or array of shape (n_samples,), optional
        The weight of the l1 penalty, not scaled by any size. By default 1, or 0 beside `n_nonzero`.
    weights : array that broadcasts to (n_samples, n_atoms), optional
        Makes the l1 norm ``Σ weights[i, j] |yⱼ|``. Zero frees an atom of the penalty, and infinity bars it.
    max_squared_error : float or array of shape (n_samples,), optional
        In place of `alpha`: the least l1 norm within this ‖x − yD‖², or the least error if none is.
    max_l1 : float or array of shape (n_samples,), optional
        In place of `alpha`: the least error within this l1 norm.
    n_nonzero : int or array of shape (n_samples,), optional
        Stop sooner, at the larger alpha at which one more atom would enter.
    l2 : float
        The weight of the l2 penalty, which makes this the elastic net.
    positive : bool
        Allow no negative coefficient.
    known : bool array of shape (n_samples, n_features) or (n_features,), optional
        True where a value was observed. The other entries of `X` are ignored, and may be NaN, NA or masked.
    exclude : int array of shape (n_samples,) or (n_samples, k), optional
        Atoms that each signal may not use. ``np.arange(len(X))`` codes a data set on itself.
    n_threads : int, optional
        By default, all processors that the process may use. The result does not depend on it.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        Codes with ``X ≈ codes @ D``: float32 if that holds the types of both `X` and `D`, else float64.

    Examples
    --------
    >>> import fewatoms as fa
    >>> fa.lasso([[1, 1], [2, 0.05]], [[1, 0], [0, 1]], alpha=0.1).toarray()
    array([[0.9, 0.9],
           [1.9, 0. ]])
    """
    own: dict[str, Array] = {}
    options = lasso_options(split_limit(alpha, "alpha", own), l2, positive)
    for name, bound in (("max_squared_error", max_squared_error), ("max_l1", max_l1)):
        if bound is not None:
            options[name] = as_number(split_limit(bound, name, own), name)
    if n_nonzero is not None:
        options["n_nonzero"] = as_optional_integer(split_limit(n_nonzero, "n_nonzero", own), "n_nonzero")
    return to_csr(encode(X, D, options, known, n_threads, own, exclude, weights))


def nnls(
    X: ArrayLike,
    D: ArrayLike,
    sum_to_one: bool = False,
    *,
    known: ArrayLike | None = None,
    exclude: ArrayLike | None = None,
    n_threads: int | None = None,
) -> csr_array:
    """Code signals by nonnegative least squares.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        The signals.
    D : array of shape (n_atoms, n_features)
        The atoms, of any length.
    sum_to_one : bool
        Make each code sum to one, exactly, so that it holds the shares of a mixture.
    known, exclude, n_threads
        As in :func:`lasso`.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_samples, n_atoms)
        The codes without a negative coefficient that minimize ‖x − yD‖².

    Examples
    --------
    >>> import fewatoms as fa
    >>> fa.nnls([[3, 1]], [[4, 0], [0, 4], [9, 9]], sum_to_one=True).toarray()
    array([[0.75, 0.25, 0.  ]])
    """
    options: Options = {"method": "nnls", "sum_to_one": as_flag(sum_to_one, "sum_to_one")}
    return to_csr(encode(X, D, options, known, n_threads, exclude=exclude))


def lasso_path(
    x: ArrayLike,
    D: ArrayLike,
    alpha_min: float = 0.0,
    *,
    l2: float = 0.0,
    positive: bool = False,
    known: ArrayLike | None = None,
) -> tuple[Array, csr_array]:
    """Solve the lasso for one signal at every alpha.

    Parameters
    ----------
    x : array of shape (n_features,)
        The signal.
    D : array of shape (n_atoms, n_features)
        The atoms, of any length.
    alpha_min : float
        Where the path ends.
    l2, positive, known
        As in :func:`lasso`.

    Returns
    -------
    alphas : array of shape (n_knots,)
        Descending from the smallest alpha whose code is empty to `alpha_min`.
    path : scipy.sparse.csr_array of shape (n_knots, n_atoms)
        The code at each alpha. Between two of them the solution is their linear interpolation.

    Examples
    --------
    >>> import fewatoms as fa
    >>> alphas, path = fa.lasso_path([3, 1], [[1, 0], [0, 1]])
    >>> alphas
    array([3., 1., 0.])
    >>> path.toarray()
    array([[0., 0.],
           [2., 0.],
           [3., 1.]])
    """
    signal, atoms = as_real_array(x if known is None else masked_as_nan(x, "x"), "x"), as_rows(D, "D")
    signal = signal[None] if signal.ndim == 1 else signal
    if signal.ndim != 2:
        raise ValueError(f"x must be a single signal, got shape {signal.shape}")
    if not 0 <= as_number(alpha_min, "alpha_min") < np.inf:
        raise ValueError(f"alpha_min must be finite and not negative, got {alpha_min}")
    options = lasso_options(alpha_min, l2, positive)
    alphas, codes = coding.lasso_path(signal, atoms, options, as_mask(known, signal), run_on(1))
    dtype = np.float64 if needs_float64(signal, atoms) else np.float32
    return alphas, to_csr(codes).astype(dtype, copy=False)


def omp_options(n_nonzero: object, max_squared_error: object, positive: object, select: object) -> Options:
    return {
        "method": "omp",
        "n_nonzero": as_optional_integer(n_nonzero, "n_nonzero"),
        "max_squared_error": as_optional_number(max_squared_error, "max_squared_error"),
        "positive": as_flag(positive, "positive"),
        "select": as_choice(select, "select", ("correlation", "residual")),
    }


def lasso_options(alpha: object, l2: object, positive: object) -> Options:
    return {
        "method": "lasso",
        "alpha": as_optional_number(alpha, "alpha"),
        "l2": as_number(l2, "l2"),
        "positive": as_flag(positive, "positive"),
    }


def as_mask(known: ArrayLike | None, signals: Samples) -> Samples | None:
    """`known` in the shape of `signals`. One row serves them all."""
    if known is None:
        return None
    if issparse(known):
        return _sparse_mask(known, signals)
    mask = as_real_array(known, "known")
    if mask.ndim == 0 and mask == 1:  # What ~m.mask gives for a masked array that hides nothing.
        mask = np.ones(signals.shape[1], bool)
    if mask.shape not in (signals.shape, signals.shape[1:], (1, signals.shape[1])):
        raise ValueError(f"known has shape {mask.shape}, but the signals have shape {signals.shape}")
    _require_flags(mask)
    return np.broadcast_to(mask, signals.shape)


def _sparse_mask(known: object, signals: Samples) -> Samples:
    mask = as_samples(known, "known")
    if mask.shape != signals.shape:
        raise ValueError(f"known has shape {mask.shape}, but the signals have shape {signals.shape}")
    _require_flags(mask.data)
    return mask


def _require_flags(mask: Array) -> None:
    if mask.dtype != bool and mask.size and not np.isin(mask, (0, 1)).all():
        raise ValueError("known must hold only True and False, or ones and zeros")


def encode(
    X: ArrayLike,
    D: ArrayLike,
    options: Options,
    known: ArrayLike | None,
    n_threads: int | None,
    limits: dict[str, Array] | None = None,
    exclude: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> RawCodes:
    signals, atoms = as_samples(X if known is None else masked_as_nan(X, "X"), "X"), as_samples(D, "D")
    solve = coding.encode64 if needs_float64(signals, atoms) else coding.encode32
    own = per_signal_arrays(limits or {}, weights, exclude, len(signals), len(atoms))
    return solve(signals, atoms, options, as_mask(known, signals), run_on(n_threads), own)
