"""The coders' options as values that can be cloned, compared and searched over."""

from typing import Any, Literal, TypeAlias

from sklearn.base import BaseEstimator

from .._input.options import Options, checked_options


class OptionsValue(BaseEstimator):
    """Options that are equal when their parameters are."""

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and bool(other.get_params() == self.get_params())

    def __hash__(self) -> int:
        # set_params changes them in place, so only their type can be hashed.
        return hash(type(self))

    def _depends_on_scale(self) -> bool:
        """For a coder: whether a scaled row gets anything but the same code, scaled."""
        return True


class OMPCoder(OptionsValue):
    """Orthogonal matching pursuit, for estimators that take a ``coder``.

    The parameters are those of :func:`omp`. A grid search reaches them as ``coder__n_nonzero`` and so on.
    """

    def __init__(
        self,
        n_nonzero: int | None = None,
        *,
        max_squared_error: float | None = None,
        positive: bool = False,
        select: Literal["correlation", "residual"] = "correlation",
    ) -> None:
        self.n_nonzero = n_nonzero
        self.max_squared_error = max_squared_error
        self.positive = positive
        self.select = select

    def _depends_on_scale(self) -> bool:
        return self.max_squared_error is not None


class LassoCoder(OptionsValue):
    """The lasso by LARS, for estimators that take a ``coder``.

    The parameters are those of :func:`lasso`. A grid search reaches them as ``coder__alpha`` and so on.
    """

    def __init__(
        self,
        alpha: float | None = None,
        *,
        max_squared_error: float | None = None,
        max_l1: float | None = None,
        n_nonzero: int | None = None,
        l2: float = 0.0,
        positive: bool = False,
    ) -> None:
        self.alpha = alpha
        self.max_squared_error = max_squared_error
        self.max_l1 = max_l1
        self.n_nonzero = n_nonzero
        self.l2 = l2
        self.positive = positive


class NNLSCoder(OptionsValue):
    """Nonnegative least squares, for estimators that take a ``coder``. See :func:`nnls`."""

    def __init__(self, sum_to_one: bool = False) -> None:
        self.sum_to_one = sum_to_one

    def _depends_on_scale(self) -> bool:
        return self.sum_to_one


Coder: TypeAlias = OMPCoder | LassoCoder | NNLSCoder
# By the core's name for the method.
_CODERS: dict[str, type[Coder]] = {"omp": OMPCoder, "lasso": LassoCoder, "nnls": NNLSCoder}


def coder_options(coder: Coder) -> Options:
    for method, kind in _CODERS.items():
        if isinstance(coder, kind):
            return checked_options(kind.__init__, vars(coder)) | {"method": method}
    raise ValueError(
        f"coder must be an {' or a '.join(kind.__name__ for kind in _CODERS.values())}, got {coder!r}"
    )


def coder_from(options: Options) -> Coder:
    return _CODERS[options["method"]](**{name: value for name, value in options.items() if name != "method"})
