"""What the map and the classifier share: their inputs, their options and their core network."""

import math
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from ..._core.bidirectional import BidirectionalNetwork32, BidirectionalNetwork64
from ..._dask.blocks import blockwise
from ..._estimators.conventions import Description, Estimator, checked_rows, require_fitted
from ..._estimators.snapshots import publisher, reads_snapshots
from ..._input.options import Options, options_from
from ..._input.validation import Array, Samples, as_integer, as_stored_array, needs_float64
from ..._input.value_range import record_values
from ..._runtime.calls import run_on, run_with_progress
from ..._runtime.seeds import RandomState, seed_from, with_random_state

if TYPE_CHECKING:
    from ..._core.bidirectional import _Network

Grid: TypeAlias = tuple[int, int]


def checked_grids(grids: Any, name: str) -> tuple[tuple[int, ...], ...] | None:
    """(rows, columns) for each grid. A single pair is one grid."""
    if grids is None:
        return None
    table = np.array(grids, dtype=object, ndmin=2)
    if table.ndim != 2 or table.shape[1] != 2:
        raise ValueError(f"{name} must give (rows, columns) for each grid, got {grids!r}")
    return tuple(tuple(as_integer(side, f"each side of {name}") for side in grid) for grid in table) or None


@reads_snapshots
class NetworkEstimator(Estimator):
    """A subclass gives its parameters as the core names them, in `_checked_params`."""

    random_state: RandomState
    n_threads: int | None
    verbose: bool

    value_range_: tuple[float, float]
    _model: "_Network"
    _takes_sparse = True
    _cores: ClassVar[tuple[Any, ...]] = BidirectionalNetwork32, BidirectionalNetwork64

    @blockwise
    def winners(self, X: ArrayLike, *, layer: int = 0) -> Array:
        """Each sample's best cell of `layer`, numbered row by row: (n_samples,)."""
        cells, _ = self._fitted().winners(
            self._rows(X), 1, as_integer(layer, "layer"), run_on(self.n_threads)
        )
        return cells[:, 0]

    def best_cells(self, X: ArrayLike, count: int, *, layer: int = 0) -> tuple[Array, Array]:
        """Each sample's `count` best cells, best first, and their cosines: (n_samples, count) each."""
        return self._fitted().winners(
            self._rows(X), as_integer(count, "count"), as_integer(layer, "layer"), run_on(self.n_threads)
        )

    def quantization_error(self, X: ArrayLike) -> float:
        """The mean distance from a sample, at unit length, to its winner. Zero rows are left out."""
        return self._fitted().errors(self._rows(X), run_on(self.n_threads))[0]

    def topographic_error(self, X: ArrayLike) -> float:
        """The share of samples whose two best cells do not touch on the grid, even at a corner."""
        return self._fitted().errors(self._rows(X), run_on(self.n_threads))[1]

    def weights(self, layer: int = 0) -> Array:
        """The bottom-up weights of `layer`, of shape (n_cells, n_features or cells of the layer below)."""
        return self._fitted().weights(as_integer(layer, "layer"))

    def update_counts(self, layer: int = 0) -> Array:
        """Each cell's age, the number of samples that it has learned from, in the shape of its grid."""
        return self._summary(layer)[0]

    @property
    def components_(self) -> Array:
        return self.weights(0)

    @property
    def grids_(self) -> list[Grid]:
        return self._fitted().grids()

    @property
    def n_samples_seen_(self) -> int:
        return self._fitted().n_samples_seen()

    def _fitted(self) -> "_Network":
        require_fitted(self)
        return self._model

    def _summary(self, layer: int) -> list[Array]:
        """Updates, classes, class probabilities and entropies, each laid out on the grid."""
        parts = self._fitted().summary(as_integer(layer, "layer"))
        return [part.reshape(*self.grids_[layer], *part.shape[1:]) for part in parts]

    def _rows(self, X: ArrayLike, *, reset: bool = False) -> Samples:
        """X as rows. Images are flattened, and their shape is recorded (`reset`) or checked."""
        array: Any = X if issparse(X) else as_stored_array(X, "X")
        shape = array.shape[1:]
        if len(shape) > 1:
            if not reset and len(self.input_shape_) > 1 and shape != self.input_shape_:
                raise ValueError(f"X has images of shape {shape}, but {self.input_shape_} is expected")
            array = array.reshape(len(array), math.prod(shape))
        rows = checked_rows(self, X if hasattr(X, "columns") else array, reset=reset)
        if reset:
            self.input_shape_: tuple[int, ...] = shape
        return rows

    def _depends_on_scale(self) -> bool:
        """Under the paper's rule only a sample's direction counts."""
        return getattr(self, "rule", "paper") != "paper"

    def _checked_params(self) -> Options:
        raise NotImplementedError

    def _options(self) -> Options:
        options = self._checked_params()
        if options["n_epochs"] is not None and options["n_epochs"] < 1:
            raise ValueError(f"n_epochs must be at least 1, got {options['n_epochs']}")
        return options | {"n_epochs": options["n_epochs"] or 0, "seed": seed_from(self.random_state)}

    def _new_core(self, rows: Array) -> "tuple[type[_Network], Options]":
        """The compiled class that is to learn rows like these, and its options."""
        return self._cores[needs_float64(rows)], self._options()

    def _fit(
        self, rows: Array, labels: Array | None = None, n_classes: int = 0, weights: Array | None = None
    ) -> None:
        record_values(self, rows, afresh=True)
        with run_with_progress(self.n_threads, self.verbose) as run:
            core, options = self._new_core(rows)
            self._model = core.fit(rows, labels, n_classes, weights, options, run)

    def _partial_fit(
        self, rows: Array, labels: Array | None = None, n_classes: int = 0, weights: Array | None = None
    ) -> None:
        started = self.__sklearn_is_fitted__()
        record_values(self, rows, afresh=not started)
        if not started:
            core, options = self._new_core(rows)
            self._model = core(rows.shape[1], options)
        with run_with_progress(self.n_threads, self.verbose, publisher(self)) as run:
            self._model.partial_fit(rows, labels, n_classes, weights, run)


def describe_network(state: dict[str, Any]) -> Description:
    """A state's parameters, as the classifier names them, and its fields."""
    params = with_random_state(options_from(state, "options."))
    params["class_weight"] = "balanced" if params.pop("balanced") else None
    params |= {name: params[name] or None for name in ("grids", "pretrain_grids", "n_epochs")}
    return params, {"n_features": int(state["n_features"]), "input_shape": (int(state["n_features"]),)}


def is_map(core: "_Network", params: dict[str, Any]) -> bool:
    return core.n_classes() == 0 and (params["rule"], params["top_down"], len(core.grids())) == (
        "paper",
        (0,),
        1,
    )
