"""Dictionary learning: the online method and K-SVD."""

import warnings
from typing import TYPE_CHECKING, Any, Literal, Self

from numpy.typing import ArrayLike

from .._coding.coders import Coder, OMPCoder, coder_from, coder_options
from .._coding.codes import decode, to_csr
from .._coding.functions import as_mask
from .._core.learning import DictionaryLearner32, DictionaryLearner64, StoppingRecord
from .._dask.blocks import blockwise, is_dask_array
from .._estimators.conventions import Description, checked_rows, require_fitted, with_default_coder
from .._estimators.snapshots import trains
from .._estimators.streaming import StreamingTransformer
from .._input.options import checked_options, options_from
from .._input.validation import Array, Samples, as_flag, as_integer, as_rows, masked_as_nan, needs_float64
from .._input.value_range import forget_values, known_values
from .._input.weights import sample_weights
from .._runtime.calls import run_on, run_with_progress
from .._runtime.seeds import RandomState, seed_from, with_random_state

if TYPE_CHECKING:
    from .._core.learning import _Learner, _Statistics


class DictionaryLearner(StreamingTransformer):
    """Learn atoms of unit length in which the rows of X have good sparse codes: ``X ≈ codes @ components_``.

    The objective is the mean of ½‖x − yD‖², plus the penalties if the coder is the lasso.

    Training leaves out blank rows, in any share: zeros, and a crowd of faint white noise that stands apart
    from the others. Of constant rows, and of copies that outnumber all other rows, only enough stay to earn
    an atom. ``DictionaryLearner(k, NNLSCoder(), positive_atoms=True)`` is nonnegative matrix factorization.

    Parameters
    ----------
    n_atoms : int, optional
        By default, as many as `init` has, or else as many as there are features.
    coder : OMPCoder, LassoCoder or NNLSCoder, optional
        Used for training and by :meth:`transform`. The default is ``OMPCoder()``.
    method : "online" or "ksvd"
        Block coordinate descent on running sufficient statistics, or K-SVD.
    init : array of shape (n_atoms, n_features), optional
        The starting dictionary. By default, random rows of X.
    batch_size : int, optional
        Rows per update. The default is max(256, n_atoms) online, and max(32768, 16 n_atoms) for K-SVD. Wide
        sparse X gets at least n_features / 16.
    n_epochs : int
        The most passes that :meth:`fit` makes.
    max_batches : int, optional
        The most updates that :meth:`fit` makes.
    tol : float
        :meth:`fit` checks the objective of some fixed rows whenever its work has grown by 41% or by five
        epochs, and stops once two checks in a row gain less than this fraction of it, or of twice what the
        codes take off it if that is less. 0 never stops early.
    forgetting : float
        The online method weighs the t-th row by ``t ** forgetting``. At 0 it never forgets. In
        :meth:`partial_fit`, t counts each atom's own uses, so that a sorted stream keeps its early topics.
    positive_atoms : bool
        Keep the atoms nonnegative. For nonnegative codes, set `positive` on the coder.
    replace_atoms : bool
        Replace dead and duplicate atoms by the residuals of the worst coded rows.
    shuffle : bool
        Whether :meth:`fit` takes rows in random order. False reads a file from start to end.
    sparse_output : bool
        Whether :meth:`transform` returns a ``csr_array`` or a dense array.
    random_state : int, RandomState or Generator, optional
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    components_ : array of shape (n_atoms, n_features)
    history_ : dict of arrays
        One entry per stretch of training: ``n_samples`` seen at its end, and the mean ``objective`` and
        ``nonzeros`` of its rows, each coded before it was learned from.
    objective_history_ : array
        ``history_["objective"]``.
    usage_ : array of shape (n_atoms,)
        The fraction of recent training rows that used each atom.
    n_samples_seen_, n_batches_, n_replaced_ : int
        Rows learned from, updates and replaced atoms so far.
    converged_ : bool
        Whether :meth:`fit` ended because the objective had levelled off.
    value_range_ : (low, high)
        Of the training values, or of an even sample of many. Pixels on another scale are refused by
        :meth:`partial_fit`, and by the other methods if the coder's settings depend on the scale.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(1000, 16))
    >>> learner = DictionaryLearner(32, OMPCoder(3), random_state=0).fit(X)
    >>> learner.components_.shape, learner.transform(X).nnz
    ((32, 16), 3000)
    """

    _model: "_Learner"
    _takes_sparse = True
    _cores = DictionaryLearner32, DictionaryLearner64

    def __init__(
        self,
        n_atoms: int | None = None,
        coder: Coder | None = None,
        *,
        method: Literal["online", "ksvd"] = "online",
        init: ArrayLike | None = None,
        batch_size: int | None = None,
        n_epochs: int = 100,
        max_batches: int | None = None,
        tol: float = 2e-3,
        forgetting: float = 8.0,
        positive_atoms: bool = False,
        replace_atoms: bool = True,
        shuffle: bool = True,
        sparse_output: bool = True,
        random_state: RandomState = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_atoms = n_atoms
        self.coder = coder
        self.method = method
        self.init = init
        self.batch_size = batch_size
        self.n_epochs = n_epochs
        self.max_batches = max_batches
        self.tol = tol
        self.forgetting = forgetting
        self.positive_atoms = positive_atoms
        self.replace_atoms = replace_atoms
        self.shuffle = shuffle
        self.sparse_output = sparse_output
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    def set_params(self, **params: Any) -> Self:
        super().set_params(**with_default_coder(self, params, OMPCoder()))
        return self

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        known: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn afresh, a batch at a time.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_samples, n_features)
        y : ignored
        known : bool array or sparse matrix shaped like X, or array of shape (n_features,), optional
            True where a value was observed. The other entries of `X` are ignored: NaN, NA or masked will do.
        sample_weight : array of shape (n_samples,), optional
            A row counts as that many copies of it would. Zero leaves it out.
        """
        if not is_dask_array(X):
            self._learn("fit", X, known, sample_weight)
        elif known is None and sample_weight is None:
            super().fit(X)
        else:
            raise ValueError(
                "fit takes neither known nor sample_weight with a Dask array: compute X, or pass its blocks "
                "to partial_fit"
            )
        if not self.usage_.any():
            message = (
                "every code was empty, so nothing was learned: lower the coder's alpha or max_squared_error"
            )
            warnings.warn(message, stacklevel=2)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: object = None,
        known: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Go on learning, in one pass. The arguments are those of :meth:`fit`; weights compare across calls.

        The parameters and the precision stay as they were when training began. A refused or interrupted call
        changes nothing.
        """
        return self._learn("partial_fit", X, known, sample_weight)

    def fit_transform(
        self,
        X: ArrayLike,
        y: object = None,
        known: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Any:
        """:meth:`fit`, then :meth:`transform`."""
        return self.fit(X, y, known, sample_weight).transform(X, known)

    @blockwise
    def transform(self, X: ArrayLike, known: ArrayLike | None = None) -> Any:
        """Code X of shape (n_samples, n_features) with the training's coder, giving (n_samples, n_atoms).

        `known`, shaped like X, is True where a value was observed.
        """
        require_fitted(self)
        rows = checked_rows(self, X, reset=False)
        codes = to_csr(self._model.encode(rows, as_mask(known, rows), run_on(self.n_threads)))
        return codes if as_flag(self.sparse_output, "sparse_output") else codes.toarray()

    def inverse_transform(self, codes: Any) -> Array:
        """The signals that sparse or dense codes of shape (n_samples, n_atoms) stand for."""
        return decode(codes, self.components_)

    def objective(
        self, X: ArrayLike, known: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The weighted mean objective of the rows of X, on their known values: lower is better."""
        require_fitted(self)
        with run_with_progress(self.n_threads, self.verbose) as run:
            return self._model.objective(*self._checked(X, known, sample_weight, reset=False), run)

    def score(
        self,
        X: ArrayLike,
        y: object = None,
        known: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        """Minus :meth:`objective`, for model selection. It compares only learners with the same coder."""
        return -self.objective(X, known, sample_weight)

    def top_samples(self, X: ArrayLike, n_samples: int = 10) -> tuple[Array, Array]:
        """Find the rows of X that excite each atom most, in one pass and without keeping the codes.

        Returns
        -------
        rows : array of shape (n_atoms, n_samples)
            Indices into X, by falling magnitude of the coefficient; −1 where too few rows use the atom.
        coefficients : array of shape (n_atoms, n_samples)
        """
        require_fitted(self)
        with run_with_progress(self.n_threads, self.verbose) as run:
            return self._model.top_samples(
                checked_rows(self, X, reset=False), as_integer(n_samples, "n_samples"), run
            )

    @property
    def components_(self) -> Array:
        require_fitted(self)
        return self._model.dictionary()

    @property
    def history_(self) -> dict[str, Array]:
        require_fitted(self)
        return dict(zip(("n_samples", "objective", "nonzeros"), self._model.history(), strict=True))

    @property
    def objective_history_(self) -> Array:
        return self.history_["objective"]

    @property
    def usage_(self) -> Array:
        require_fitted(self)
        return self._model.usage()

    @property
    def n_samples_seen_(self) -> int:
        return self._progress()[0]

    @property
    def n_batches_(self) -> int:
        return self._progress()[1]

    @property
    def n_replaced_(self) -> int:
        return self._progress()[2]

    @property
    def converged_(self) -> bool:
        return self._progress()[3]

    @property
    def _n_features_out(self) -> int:
        return len(self.usage_)

    def _checked(
        self, X: ArrayLike, known: ArrayLike | None, sample_weight: ArrayLike | None, *, reset: bool
    ) -> tuple[Samples, Samples | None, Array | None]:
        rows = checked_rows(self, X if known is None else masked_as_nan(X, "X"), reset=reset)
        weights = None if sample_weight is None else sample_weights(sample_weight, len(rows))
        return rows, as_mask(known, rows), weights

    @trains
    def _learn(
        self, method: str, X: ArrayLike, known: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> Self:
        afresh = method == "fit" or not self.__sklearn_is_fitted__()
        rows, mask, weights = self._checked(X, known, sample_weight, reset=afresh)
        if (values := rows if mask is None else known_values(rows, mask)) is not None:
            self._note_values(values, afresh=afresh)
        elif afresh:
            forget_values(self)
        self._call_core(method, rows, mask, weights, afresh=afresh)
        return self

    def _progress(self) -> tuple[int, int, int, bool]:
        require_fitted(self)
        return self._model.progress()

    def __sklearn_is_fitted__(self) -> bool:
        # A stream may open with blank rows.
        return super().__sklearn_is_fitted__() and self._model.is_started()

    def _depends_on_scale(self) -> bool:
        return self.coder is not None and self.coder._depends_on_scale() and super()._depends_on_scale()

    def _new_model(self, rows: Array) -> "_Learner":
        options = checked_options(DictionaryLearner.__init__, vars(self))
        options["coder"] = coder_options(OMPCoder() if self.coder is None else self.coder)
        initial = None if self.init is None else as_rows(self.init, "init")
        return self._cores[needs_float64(rows)](initial, options | {"seed": seed_from(self.random_state)})

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description:
        params = with_random_state(options_from(state, "options."))
        params |= {"coder": coder_from(params["coder"]), "init": state.get("initial")}
        return params, {"n_features": state["dictionary"].shape[1]} if "dictionary" in state else {}

    # Training in steps, for rows that are spread over machines.

    def _fit_dask(self, X: Any) -> None:
        from .._dask import fitting

        fitting.fit_learner(self, X)

    def _start(self, sample: ArrayLike) -> None:
        self._train("start", sample, afresh=True)

    def _find_blank(self, sample: Array, least_rows: int) -> tuple[float, float, Array]:
        return self._model.find_blank(
            checked_rows(self, sample, reset=False), least_rows, run_on(self.n_threads)
        )

    def _other_rows(self, block: ArrayLike, floor: float, backgrounds: Array) -> Array:
        rows = checked_rows(self, block, reset=False)
        return self._model.other_rows(rows, floor, backgrounds, run_on(self.n_threads))

    def _outweighs(self, faint_detail: float) -> bool:
        return self._model.outweighs(faint_detail)

    def _statistics(self, block: ArrayLike) -> "_Statistics":
        return self._model.statistics(checked_rows(self, block, reset=False), run_on(self.n_threads))

    def _update(self, statistics: "_Statistics", epoch_rows: int | None = None) -> None:
        self._model.update(statistics, epoch_rows, run_on(self.n_threads))

    def _has_converged(self, probe: Array, epoch_rows: int, record: StoppingRecord) -> bool:
        return self._model.check_convergence(probe, epoch_rows, record, run_on(self.n_threads))
