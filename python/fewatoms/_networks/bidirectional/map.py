"""Cells on a grid that learn without labels: a self-organizing map, or the published network at α = 0."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._coding.codes import decode, to_csr
from ..._core.map import SelfOrganizingMap32, SelfOrganizingMap64, u_matrix
from ..._dask.blocks import blockwise
from ..._estimators.conventions import Description, Transformer
from ..._estimators.snapshots import publisher, reads_snapshots, trains
from ..._input.options import Options, checked_options, options_from
from ..._input.validation import Array, as_flag, needs_float64, nonzero_rows
from ..._input.value_range import record_values
from ..._runtime.calls import run_on, run_with_progress
from ..._runtime.seeds import RandomState, with_random_state
from .base import Grid, NetworkEstimator, checked_grids, describe_network, is_map

_ORDERED_CORES = SelfOrganizingMap32, SelfOrganizingMap64
# The parameters that only one rule has, and their defaults.
_OWN_PARAMS: dict[str, dict[str, Any]] = {
    "ordered": {"metric": "cosine", "radius": None},
    "paper": {
        "learning_rate": 1,
        "lateral": 1,
        "shared_response": False,
        "n_nonzero": 1,
        "pretrain_grid": None,
        "pretrain_samples": 0,
    },
}


@contextmanager
def _with_one_grid() -> Iterator[None]:
    """The core's errors name `grids` and `pretrain_grids`, which a map has in the singular."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        if "grids" in str(error):
            error.args = (str(error).replace("grids", "grid"),)
        raise


def _chosen_rule(params: Options) -> str:
    """The rule that has every parameter which is set."""
    wanted = {
        rule: f"{name}={params[name]!r}"
        for rule, defaults in _OWN_PARAMS.items()
        for name, default in defaults.items()
        if params[name] != default
    }
    chosen: str = params["rule"]
    if chosen == "auto":
        chosen = "paper" if list(wanted) == ["paper"] else "ordered"
    for rule, setting in wanted.items():
        if rule != chosen:
            rival = wanted.get(chosen, f"rule={chosen!r}")
            raise ValueError(f"{setting} applies only to rule={rule!r}, so it cannot go with {rival}")
    return chosen


@reads_snapshots
class WinnerTakeAllMap(Transformer, NetworkEstimator):
    """A self-organizing map: a grid of cells in which neighbours stand for similar samples.

    X has the shape (n_samples, n_features), or holds images. :meth:`paper` gives the rule of Ji et al.

    Parameters
    ----------
    grid : (rows, columns)
    metric : "cosine" or "euclidean"
        How cells compete. By the cosine only a sample's direction counts, so zero rows teach nothing and get
        empty codes. By the Euclidean metric cells are in the data's own units, and so are the quantization
        error and the distances that `best_cells` gives in place of cosines.
    radius : float or None
        The deviation of the final Gaussian neighbourhood, in cells. Less fits closer, and more is smoother.
        None takes about one cell, and less where the map stays in order.
    rule : "auto", "ordered" or "paper"
        "auto" is "ordered", unless one of the next six parameters, which are the paper's, is changed.
    learning_rate : float
        Multiplies the paper's rate. Its steps shrink with the square of the winner's cosine, so data that no
        cell can match well needs more: about 30 for whitened patches.
    lateral : float from 0 to 1
        The neighbours' learning rate, relative to the winner's. 0 gives the closest fit, and no topography.
    shared_response : bool
        Whether neighbours learn with the winner's response instead of their own.
    n_nonzero : int
        Active cells per sample, the paper's L. Above 1, positive OMP chooses them.
    pretrain_grid : (rows, columns), optional
        A smaller grid to start on.
    pretrain_samples : int
        The samples after which it grows. `fit` grows halfway at the latest.
    n_epochs : int, optional
        Passes that `fit` makes over all samples, once it has ordered the map on some. By default one; the
        paper's rule makes up to ten over small data.
    shuffle : bool
        Whether `fit` takes the samples in random order. If not, `random_state` makes no difference.
    sparse_output : bool
        Whether `transform` returns a ``csr_array``.
    random_state : int, RandomState or Generator, optional
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    components_ : array of shape (n_cells, n_features)
        The cells, row by row. They have unit length under the cosine, and are zero until they have learned.
    grids_ : list with one (rows, columns)
    input_shape_ : tuple
    n_samples_seen_ : int
    value_range_ : (low, high)
        Of the training values, or of an even sample of many.

    Examples
    --------
    >>> X = np.random.default_rng(0).uniform(size=(500, 2))
    >>> som = WinnerTakeAllMap(grid=(4, 5), metric="euclidean", random_state=0).fit(X)
    >>> som.topographic_error(X), som.hits(X).shape, som.transform(X).shape
    (0.0, (4, 5), (500, 20))
    """

    _model: Any
    _cores: ClassVar[Any] = *NetworkEstimator._cores, *_ORDERED_CORES

    def __init__(
        self,
        grid: Grid = (16, 16),
        *,
        metric: Literal["cosine", "euclidean"] = "cosine",
        radius: float | None = None,
        rule: Literal["auto", "ordered", "paper"] = "auto",
        learning_rate: float = 1.0,
        lateral: float = 1.0,
        shared_response: bool = False,
        n_nonzero: int = 1,
        pretrain_grid: Grid | None = None,
        pretrain_samples: int = 0,
        n_epochs: int | None = None,
        shuffle: bool = True,
        sparse_output: bool = True,
        random_state: RandomState = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.grid = grid
        self.metric = metric
        self.radius = radius
        self.rule = rule
        self.learning_rate = learning_rate
        self.lateral = lateral
        self.shared_response = shared_response
        self.n_nonzero = n_nonzero
        self.pretrain_grid = pretrain_grid
        self.pretrain_samples = pretrain_samples
        self.n_epochs = n_epochs
        self.shuffle = shuffle
        self.sparse_output = sparse_output
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    @classmethod
    def paper(cls, grid: Grid = (16, 16), **changes: Any) -> Self:
        """The network of Ji et al. at α = 0: the winner and its eight neighbours learn each sample.

        It orders only small patches of the grid. `changes` replace its parameters.

        Examples
        --------
        >>> WinnerTakeAllMap.paper((8, 8), learning_rate=30)
        WinnerTakeAllMap(grid=(8, 8), learning_rate=30, rule='paper')
        """
        return cls(grid, **{"rule": "paper", **changes})

    @trains
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn afresh from X. y is ignored."""
        rows = self._rows(X, reset=True)
        if self._checked_params()["rule"] == "paper":
            with _with_one_grid():
                self._fit(rows)
            return self
        record_values(self, rows, afresh=True)
        with run_with_progress(self.n_threads, self.verbose) as run:
            self._model = _ORDERED_CORES[needs_float64(rows)].fit(rows, self._ordered_options(), run)
        return self

    @trains
    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from more samples. How a stream is cut into calls makes no difference. y is ignored.

        The cells move whenever a block of samples has gathered: an eighth of those before it, and at most one
        for each cell, or 128. The paper's rule moves them at once.
        """
        started = self.__sklearn_is_fitted__()
        rows = self._rows(X, reset=not started)
        if not (self._is_ordered() if started else self._checked_params()["rule"] == "ordered"):
            with _with_one_grid():
                self._partial_fit(rows)
            return self
        record_values(self, rows, afresh=not started)
        if not started:
            self._model = _ORDERED_CORES[needs_float64(rows)](rows.shape[1], self._ordered_options())
        with run_with_progress(self.n_threads, self.verbose, publisher(self)) as run:
            self._model.partial_fit(rows, run)
        return self

    @blockwise
    def predict(self, X: ArrayLike) -> Array:
        """Each sample's cell, numbered row by row: (n_samples,). By the cosine, a zero row gets cell 0."""
        return self.winners(X)

    def hits(self, X: ArrayLike) -> Array:
        """How many of the samples each cell wins, in the grid's shape. The cosine leaves out zero rows."""
        (grid,), (cells, counted) = self.grids_, self._located(X)
        return np.bincount(cells[counted], minlength=math.prod(grid)).reshape(grid)

    def u_matrix(self) -> Array:
        """Each cell's mean distance to the cells around it, in the grid's shape. Ridges part the clusters."""
        return u_matrix(self.components_, *self.grids_[0], run_on(self.n_threads))

    @blockwise
    def transform(self, X: ArrayLike) -> Any:
        """Codes of shape (n_samples, n_cells), with ``X ≈ codes @ components_``."""
        codes = to_csr(self._fitted().encode(self._rows(X), run_on(self.n_threads)))
        return codes if as_flag(self.sparse_output, "sparse_output") else codes.toarray()

    def inverse_transform(self, X: Any) -> Array:
        """The rows that the codes X, sparse or dense, stand for: (n_samples, n_features)."""
        return decode(X, self.components_)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the quantization error, so that higher is better. y is ignored."""
        return -self.quantization_error(X)

    @property
    def _n_features_out(self) -> int:
        return math.prod(self.grids_[0])

    def _located(self, X: ArrayLike) -> tuple[Array, Array]:
        """Each sample's cell, and whether it has one."""
        cells, scores = self.best_cells(X, 1)
        counted: Any = np.ones(len(cells), bool)
        if not self._depends_on_scale() and not scores.all():
            counted = nonzero_rows(self._rows(X))
        return cells[:, 0], counted

    def _is_ordered(self) -> bool:
        return isinstance(self._fitted(), _ORDERED_CORES)

    def _depends_on_scale(self) -> bool:
        return self._is_ordered() and bool(self._model.is_euclidean())

    def _checked_params(self) -> Options:
        grids, small = checked_grids(self.grid, "grid"), checked_grids(self.pretrain_grid, "pretrain_grid")
        if grids is None or len(grids) > 1:
            raise ValueError(f"grid must be (rows, columns), got {self.grid!r}")
        if small is not None and len(small) > 1:
            raise ValueError(f"pretrain_grid must be (rows, columns), got {self.pretrain_grid!r}")
        options = checked_options(WinnerTakeAllMap.__init__, vars(self))
        rule = _chosen_rule(options | {"pretrain_grid": small and small[0]})
        return options | {"grids": grids, "pretrain_grids": small, "top_down": (0.0,), "rule": rule}

    def _ordered_options(self) -> Options:
        options = self._options()
        seed = options["seed"] if options["shuffle"] else 0
        return options | {"grid": options["grids"][0], "n_epochs": options["n_epochs"] or 1, "seed": seed}

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        if isinstance(core, _ORDERED_CORES):
            shape = state["waiting"].shape[1:]
            return with_random_state(options_from(state, "options.")), {
                "n_features": shape[0],
                "input_shape": shape,
            }
        params, fields = describe_network(state)
        if not is_map(core, params):
            return None
        (grid,), (small,) = params["grids"] or core.grids(), params["pretrain_grids"] or [None]
        return params | {"grid": grid, "pretrain_grid": small}, fields
