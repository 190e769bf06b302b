"""What the estimators share: scikit-learn's conventions for inputs, seeds and failed fits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from ._validation import Array, as_rows

RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def seed_from(random_state: RandomState) -> int:
    """A seed for the core's generator."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    try:
        return int(check_random_state(random_state).randint(2**63, dtype=np.int64))
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from None


def checked_rows(estimator: BaseEstimator, X: ArrayLike, *, reset: bool) -> Array:
    """X as rows for the core. Checks its width and column names or, if `reset`, records them."""
    rows = as_rows(X, "X")
    if reset and 0 in rows.shape:
        what = "sample(s)" if len(rows) == 0 else "feature(s)"
        raise ValueError(f"X has 0 {what} (shape={rows.shape}) while a minimum of 1 is required.")
    # scikit-learn's check takes longer than coding a signal, and has nothing to say about a matching array.
    plain = isinstance(X, np.ndarray) and not hasattr(estimator, "feature_names_in_")
    if plain and reset:
        estimator.n_features_in_ = rows.shape[1]
    elif not plain or rows.shape[1] != getattr(estimator, "n_features_in_", None):
        validate_data(estimator, X if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True)
    return rows


def require_fitted(estimator: BaseEstimator) -> None:
    """In place of check_is_fitted, which takes longer than transforming a row."""
    if not estimator.__sklearn_is_fitted__():
        raise NotFittedError(f"This {type(estimator).__name__} instance is not fitted yet: call fit first.")


@contextmanager
def unchanged_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """Put the estimator's attributes back if the block raises, Ctrl-C included."""
    before: dict[str, Any] = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
