"""ZCA and PCA whitening."""

from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin

from .._core.whitening import Moments, Whitener32, Whitener64
from .._dask.blocks import blockwise
from .._estimators.conventions import Description, checked_rows, require_fitted
from .._estimators.streaming import StreamingTransformer
from .._input.options import checked_options, options_from
from .._input.validation import Array, as_rows, needs_float64
from .._runtime.calls import run_on

if TYPE_CHECKING:
    from .._core.whitening import _Whitener


class Whitener(StreamingTransformer):
    """Centre and decorrelate features: ``(X - mean_) @ matrix_``.

    A principal component of variance v is scaled by ``(v + regularization * mean variance) ** -power``.

    Parameters
    ----------
    method : "zca" or "pca"
        ZCA rotates back after scaling, so the result keeps the input's features. PCA gives one per component.
    n_components : int, optional
        Keep only the leading components.
    regularization : float
        At 0, features of any units are whitened, and directions that vary only by rounding are dropped. A
        larger value keeps weak directions small: about 0.1 suits image patches. It is relative to the
        features' mean variance, so it does not depend on the data's scale.
    power : float
        0.5 whitens, 0.25 goes half way, and 0 only rotates.
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    mean_ : array of shape (n_features,)
    matrix_ : array of shape (n_features, n_outputs)
    components_ : array of shape (n_components, n_features)
        The principal axes.
    explained_variance_ : array of shape (n_components,)
    n_samples_seen_ : int
    value_range_ : (low, high)
        Of the training values, or of an even sample of many. Pixels on another scale are refused.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 2)) @ [[3, 1], [0, 1]]
    >>> np.allclose(np.cov(Whitener().fit_transform(X).T), np.eye(2), atol=1e-4)
    True
    """

    _model: "_Whitener"
    _cores = Whitener32, Whitener64

    def __init__(
        self,
        method: Literal["zca", "pca"] = "zca",
        *,
        n_components: int | None = None,
        regularization: float = 0.0,
        power: float = 0.5,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.regularization = regularization
        self.power = power
        self.n_threads = n_threads
        self.verbose = verbose

    @blockwise
    def transform(self, X: ArrayLike) -> Array:
        """Whiten X of shape (n_samples, n_features), giving (n_samples, n_outputs)."""
        require_fitted(self)
        return self._model.apply(checked_rows(self, X, reset=False), False, run_on(self.n_threads))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Undo :meth:`transform`, apart from the components that were dropped."""
        require_fitted(self)
        return self._model.apply(as_rows(X, "X"), True, run_on(self.n_threads))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Any:
        """The input's names for ZCA, and numbered ones for PCA."""
        require_fitted(self)
        if self._model.options()["method"] == "zca":  # `method` may have been set since.
            return OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return super().get_feature_names_out(input_features)

    @property
    def mean_(self) -> Array:
        return self._parts()[0]

    @property
    def matrix_(self) -> Array:
        return self._parts()[1]

    @property
    def components_(self) -> Array:
        return self._parts()[2]

    @property
    def explained_variance_(self) -> Array:
        return self._parts()[3]

    @property
    def n_samples_seen_(self) -> int:
        require_fitted(self)
        return self._model.n_samples_seen()

    @property
    def _n_features_out(self) -> int:
        require_fitted(self)
        options = options_from(self._model.options())
        n_kept = options.get("n_components") if options["method"] == "pca" else None
        return int(n_kept or self.n_features_in_)

    def _parts(self) -> tuple[Array, Array, Array, Array]:
        require_fitted(self)
        return self._model.parts(run_on(self.n_threads))

    def _new_model(self, rows: Array) -> "_Whitener":
        return self._cores[needs_float64(rows)](checked_options(Whitener.__init__, vars(self)))

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description:
        n_features = len(state["moments.mean"])
        return options_from(state, "options."), {"n_features": n_features} if n_features else {}

    # Training in steps, for rows that are spread over machines.

    def _fit_dask(self, X: Any) -> None:
        from .._dask import fitting

        fitting.fit_whitener(self, X)

    def _start(self, sample: ArrayLike) -> None:
        self._model = self._new_model(checked_rows(self, sample, reset=True))

    def _statistics(self, block: ArrayLike) -> Moments:
        return self._model.statistics(checked_rows(self, block, reset=False), run_on(self.n_threads))

    def _update(self, statistics: Moments) -> None:
        self._model.update(statistics, run_on(self.n_threads))
