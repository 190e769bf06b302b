"""What the estimators share: scikit-learn's conventions for inputs, parameters and copies."""

from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from .._input.validation import Samples, as_samples
from .._input.value_range import refuse_another_scale
from .snapshots import snapshot

Description: TypeAlias = tuple[dict[str, Any], dict[str, Any]]


class Estimator(BaseEstimator):
    # The compiled classes that `_model` may have.
    _cores: ClassVar[tuple[Any, ...]]
    # What a model file holds beside the parameters and `_model`, as {stable name: attribute}. Each
    # subclass lists only what it adds.
    _saved_fields: ClassVar[dict[str, str]] = {
        "n_features": "n_features_in_",
        "feature_names": "feature_names_in_",
        "input_shape": "input_shape_",
        "value_range": "value_range_",
        "row_counts": "_row_counts",
        "from_image_files": "_from_image_files",
    }
    _from_image_files = False
    _takes_sparse: ClassVar = False

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        """The parameters and fields for a model that C++ saved, or None if it is another estimator's.

        Parameters that the estimator lacks are passed over. Without fields, the model counts as unfitted.
        """
        raise NotImplementedError

    def _record_source(self, sample_shape: tuple[int, ...], *, from_image_files: bool) -> None:
        """What the training samples were before they became rows. The next fit forgets it."""
        self.__dict__.setdefault("input_shape_", sample_shape)
        self._from_image_files = from_image_files

    def _depends_on_scale(self) -> bool:
        """Whether input on another scale than the training data would get wrong answers."""
        return True

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def __getstate__(self) -> Any:
        """Pickles and copies get one version of the model, and do not follow its later training."""
        return super(Estimator, snapshot(self)).__getstate__()


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    _saved_fields: ClassVar = {"output": "_output"}
    _output: str | None = None  # scikit-learn has no public way to ask what set_output was given.

    def set_output(self, *, transform: str | None = None) -> Self:
        """As in scikit-learn: choose the container that `transform` returns."""
        if transform is not None:
            self._output = transform
        super().set_output(transform=transform)
        return self

    def __sklearn_clone__(self) -> Any:
        return super().__sklearn_clone__().set_output(transform=self._output)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def checked_rows(estimator: Estimator, X: ArrayLike, *, reset: bool) -> Samples:
    """X as rows for the core. Checks its width, names and scale or, if `reset`, records the first two."""
    rows = as_samples(X, "X", sparse=estimator._takes_sparse)
    if reset and 0 in rows.shape:
        what = "sample(s)" if len(rows) == 0 else "feature(s)"
        raise ValueError(f"X has 0 {what} (shape={rows.shape}) while a minimum of 1 is required.")
    if reset:
        for name in ("input_shape_", "_from_image_files"):
            estimator.__dict__.pop(name, None)
    # scikit-learn's check takes longer than coding a signal, and has nothing to say about a matching array.
    plain = isinstance(X, np.ndarray) and not hasattr(estimator, "feature_names_in_")
    if plain and reset:
        estimator.n_features_in_ = rows.shape[1]
    elif not plain or rows.shape[1] != getattr(estimator, "n_features_in_", None):
        validate_data(estimator, X if hasattr(X, "columns") else rows, reset=reset, skip_check_array=True)
    if not reset and estimator._depends_on_scale():
        refuse_another_scale(estimator, rows)
    return rows


def require_fitted(estimator: BaseEstimator) -> None:
    """In place of check_is_fitted, which takes longer than transforming a row."""
    if not estimator.__sklearn_is_fitted__():
        raise NotFittedError(f"This {type(estimator).__name__} instance is not fitted yet: call fit first.")


def with_default_coder(
    estimator: BaseEstimator, params: dict[str, Any], default: BaseEstimator
) -> dict[str, Any]:
    """Arguments for set_params in which options such as ``coder__n_nonzero`` reach the `default` for None."""
    options = [name.removeprefix("coder__") for name in params if name.startswith("coder__")]
    if not options or params.get("coder", estimator.coder) is not None:
        return params
    for option in options:
        if option not in default.get_params():
            raise ValueError(
                f"cannot set coder__{option}: coder is None, which stands for {default!r}, and that has only "
                f"{', '.join(default.get_params())}. Pass a coder that has {option}."
            )
    return params | {"coder": default}
