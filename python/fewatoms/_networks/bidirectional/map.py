"""The network without labels: a topographic map of unit-length cells."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from numpy.typing import ArrayLike

from ..._coding.codes import decode, to_csr
from ..._dask.blocks import blockwise
from ..._estimators.conventions import Description, Transformer
from ..._estimators.snapshots import reads_snapshots, trains
from ..._input.options import Options, checked_options
from ..._input.validation import Array, as_flag
from ..._runtime.calls import run_on
from ..._runtime.seeds import RandomState
from .base import Grid, NetworkEstimator, checked_grids, describe_network, is_map


@contextmanager
def _with_one_grid() -> Iterator[None]:
    """The core's errors name `grids` and `pretrain_grids`, which a map has in the singular."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        if "grids" in str(error):
            error.args = (str(error).replace("grids", "grid"),)
        raise


@reads_snapshots
class WinnerTakeAllMap(Transformer, NetworkEstimator):
    """A grid of cells that compete for each sample: the network of Ji et al. at α = 0.

    The cell with the largest cosine wins, and learns together with its eight neighbours. Only a sample's
    direction counts, so zero rows teach nothing and get empty codes. X has the shape (n_samples, n_features),
    or holds images.

    Parameters
    ----------
    grid : (rows, columns)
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
        Passes that `fit` makes. By default one, or up to ten over small data.
    shuffle : bool
        Whether `fit` takes the samples in random order.
    sparse_output : bool
        Whether `transform` returns a ``csr_array``.
    random_state : int, RandomState or Generator, optional
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    components_ : array of shape (n_cells, n_features)
        Unit rows, in the grid's order. The first samples seed them; until then they are zero.
    grids_ : list with one (rows, columns)
    input_shape_ : tuple
    n_samples_seen_ : int
    value_range_ : (low, high)
        Of the training values, or of an even sample of many.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 8))
    >>> codes = WinnerTakeAllMap(grid=(4, 5), random_state=0).fit_transform(X)
    >>> codes.shape, codes.nnz
    ((500, 20), 500)
    """

    def __init__(
        self,
        grid: Grid = (16, 16),
        *,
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

    @trains
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn afresh from X. y is ignored."""
        with _with_one_grid():
            self._fit(self._rows(X, reset=True))
        return self

    @trains
    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the samples in order. How a stream is cut into calls makes no difference. y is ignored."""
        with _with_one_grid():
            self._partial_fit(self._rows(X, reset=not self.__sklearn_is_fitted__()))
        return self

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

    def _checked_params(self) -> Options:
        grids, small = checked_grids(self.grid, "grid"), checked_grids(self.pretrain_grid, "pretrain_grid")
        if grids is None or len(grids) > 1:
            raise ValueError(f"grid must be (rows, columns), got {self.grid!r}")
        if small is not None and len(small) > 1:
            raise ValueError(f"pretrain_grid must be (rows, columns), got {self.pretrain_grid!r}")
        options = checked_options(WinnerTakeAllMap.__init__, vars(self))
        return options | {"grids": grids, "pretrain_grids": small, "top_down": (0.0,), "rule": "paper"}

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        params, fields = describe_network(state)
        if not is_map(core, params):
            return None
        (grid,), (small,) = params["grids"] or core.grids(), params["pretrain_grids"] or [None]
        return params | {"grid": grid, "pretrain_grid": small}, fields
