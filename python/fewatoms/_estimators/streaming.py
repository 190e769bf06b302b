"""The training calls of the transformers that learn from a stream of rows."""

from typing import Any, Self

from numpy.typing import ArrayLike

from .._dask.blocks import is_dask_array
from .._input.validation import Array, Samples
from .._input.value_range import forget_values, record_values, refuse_another_scale
from .._runtime.calls import run_with_progress
from .conventions import Transformer, checked_rows
from .snapshots import publisher, reads_snapshots, trains


class StreamingTransformer(Transformer):
    """A subclass makes its core model in `_new_model`."""

    n_threads: int | None
    verbose: bool
    value_range_: tuple[float, float]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith("fewatoms."):  # The methods of a user's subclass may set attributes.
            reads_snapshots(cls)

    def _new_model(self, rows: Array) -> Any:
        raise NotImplementedError

    def _fit_dask(self, X: Any) -> None:
        raise NotImplementedError

    @trains
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn afresh from X of shape (n_samples, n_features), a batch at a time. y is ignored."""
        if is_dask_array(X):
            forget_values(self)
            self._reads_training_blocks = True
            self._fit_dask(X)
            del self._reads_training_blocks
        else:
            self._train("fit", X, afresh=True)
        return self

    @trains
    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Go on learning from X of shape (n_samples, n_features), in one pass. y is ignored.

        The parameters and the precision stay as they were when training began. A refused or interrupted call
        changes nothing.
        """
        self._train("partial_fit", X, afresh=not self.__sklearn_is_fitted__())
        return self

    def _train(self, method: str, X: ArrayLike, *, afresh: bool) -> None:
        rows = checked_rows(self, X, reset=afresh)
        self._note_values(rows, afresh=afresh)
        self._call_core(method, rows, afresh=afresh)

    def _note_values(self, rows: Samples, *, afresh: bool) -> None:
        if not afresh and not self._depends_on_scale():  # Even so, a row's scale is its weight in learning.
            refuse_another_scale(self, rows)
        record_values(self, rows, afresh=afresh)

    def _call_core(self, method: str, rows: Samples, *details: object, afresh: bool) -> None:
        model = self._new_model(rows) if afresh else self._model
        with run_with_progress(self.n_threads, self.verbose, None if afresh else publisher(self)) as run:
            getattr(model, method)(rows, *details, run)
        self._model: Any = model

    def _depends_on_scale(self) -> bool:
        return "_reads_training_blocks" not in vars(self)  # No part of the training data is on another scale.
