"""The deep network under a linear head: classification, regression and fine-tuning."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from ..._dask.blocks import blockwise
from ..._estimators.conventions import Description
from ..._estimators.snapshots import reads_snapshots, trains
from ..._input.labels import checked_labels
from ..._input.options import checked_options
from ..._input.validation import Array, as_optional_number, as_real_array, as_rows
from ..._input.value_range import record_values
from ..._runtime.calls import run_with_progress
from ..._runtime.seeds import RandomState
from .base import DeepSparseBase, describe_network
from .checkpoints import Folder, Store
from .layer import Layer


@reads_snapshots
class DeepSparsePredictor(DeepSparseBase):
    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        input_shape: Sequence[int] | None = None,
        mirror: bool | Literal["auto"] = "auto",
        ridge: float | None = None,
        n_threads: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.layers = layers
        self.input_shape = input_shape
        self.mirror = mirror
        self.ridge = ridge
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    @trains
    def fit(self, X: ArrayLike, y: ArrayLike, *, checkpoint: Folder | None = None) -> Self:
        """Pretrain the layers, then fit the head by least squares.

        With a `checkpoint` folder, each layer and the features of every 4,000 samples are saved there as they
        are finished, and the same call made again resumes. The files stay until you remove them.
        """
        if not isinstance(self.mirror, bool | np.bool_) and self.mirror != "auto":
            raise ValueError(f"mirror must be True, False or 'auto', got {self.mirror!r}")
        mirror = None if self.mirror == "auto" else bool(self.mirror)
        ridge = as_optional_number(self.ridge, "ridge")
        rows = self._training_rows(X)
        self._fit_network(rows, *self._targets(y, reset=True), checkpoint, mirror=mirror, ridge=ridge)
        return self

    @trains
    def finetune(
        self,
        X: ArrayLike,
        y: ArrayLike,
        rule: Literal["gradient", "putback"] = "gradient",
        *,
        n_epochs: int = 6,
        learning_rate: float | None = None,
        head_rate: float | None = None,
        batch_size: int = 32,
        flip: bool = False,
        shift: int = 0,
        validation_fraction: float = 0.1,
        checkpoint: Folder | None = None,
    ) -> Self:
        """Adjust the dictionaries and the head of a fitted network to the labels.

        It goes on from the network as it is. Some samples are held out, and the epoch that does best on them
        is kept if it beats the start by more than chance, and by more than the classes or values that y lacks
        could lose. Otherwise the network stays as it was. ``history_`` and ``best_epoch_`` tell which.

        Parameters
        ----------
        X, y
            As for :meth:`fit`.
        rule : "gradient" or "putback"
            Adam on the exact gradient through the codes and the pooling, or Algorithm 1 of Gwon et al., which
            keeps the codes of all samples in memory and makes one step per epoch.
        n_epochs : int
        learning_rate : float, optional
            About how far an atom, of length 1, moves in a step: by default 0.02 for the gradient rule and
            0.15 for putback. 0 freezes the dictionaries.
        head_rate : float, optional
            For the gradient rule, about how far the weights of one output move in a step (0.02). For putback,
            the share of the head's error that the corrected features remove (0.02).
        batch_size : int
            For the gradient rule.
        flip : bool
            For the gradient rule: mirror half of the samples at random.
        shift : int
            For the gradient rule: move each sample at random by up to this many positions.
        validation_fraction : float
        checkpoint : path, optional
            A folder in which each epoch is saved. The same call on the same network then resumes.
        """
        options = checked_options(DeepSparsePredictor.finetune, locals())
        rows = self._rows(X)
        targets, n_classes = self._targets(y, reset=False)
        store = None
        if checkpoint is not None:
            store = Store(checkpoint, [rows, targets, options, *self._model.state().values()])
        with run_with_progress(self.n_threads, self.verbose) as run:
            self._model = self._model.finetuned(rows, targets, n_classes, options, store, run)
        record_values(self, rows, afresh=False)
        return self

    @blockwise
    def features(self, X: ArrayLike) -> Array:
        """What the head reads, of shape (n_samples, n_features), ordered by layer, cell and atom."""
        return self._apply(self._network().transform, X)

    def loss_gradient(self, X: ArrayLike, y: ArrayLike) -> tuple[float, list[Array]]:
        """The mean loss of the gradient rule, and its exact derivative by each of ``dictionaries_``."""
        rows = self._rows(X)
        with run_with_progress(self.n_threads, self.verbose) as run:
            return self._model.gradient(rows, *self._targets(y, reset=False), run)

    @property
    def coef_(self) -> Array:
        return self._network().head()[0].T

    @property
    def intercept_(self) -> Array:
        return self._network().head()[1]

    @property
    def ridge_(self) -> float:
        return self._network().head()[2]

    @property
    def history_(self) -> dict[str, Array]:
        description = self._describe()
        names = ["training_loss", "validation_loss"] + ["validation_accuracy"] * hasattr(self, "classes_")
        return {name: description[name] for name in names}

    @property
    def best_epoch_(self) -> int:
        return int(self._describe()["best_epoch"])

    def _targets(self, y: ArrayLike | None, *, reset: bool) -> tuple[Array, int]:
        """y as the core takes it, and the number of classes."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return self._encode(y, reset)

    def _encode(self, y: ArrayLike, reset: bool) -> tuple[Array, int]:
        raise NotImplementedError


@reads_snapshots
class DeepSparseClassifier(ClassifierMixin, DeepSparsePredictor):
    """A deep sparse-coded network (Gwon, Cha and Kung) under one-vs-all linear classifiers.

    Inputs are shaped as for :class:`DeepSparseEncoder`. :meth:`paper` gives the published configuration.

    Parameters
    ----------
    layers : list of Layer, optional
        By default they are sized from the input.
    input_shape : tuple of int, optional
        Of one sample, for X given as flat rows.
    mirror : bool or "auto"
        Average the features of each input and its left-right mirror image, which suits photographs but not
        digits. "auto" decides on held-out samples.
    ridge : float, optional
        The penalty on the head's squared weights, for standardized features. By default held-out samples
        decide.
    n_threads : int, optional
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    layers_, dictionaries_, patterns_, preprocessing_, input_shape_, value_range_
        As in :class:`DeepSparseEncoder`.
    mirror_ : bool
    ridge_ : float
    coef_ : array of shape (n_classes, n_features)
    intercept_ : array of shape (n_classes,)
    history_ : dict of arrays
        ``training_loss``, ``validation_loss`` (both cross-entropy) and ``validation_accuracy`` of the latest
        :meth:`finetune`, at its start and after each epoch.
    best_epoch_ : int
        The entry of ``history_`` that was kept.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = fa.DeepSparseClassifier(random_state=0).fit(digits.images[:300], digits.target[:300])
    >>> model.predict(digits.images[300:303])
    array([7, 3, 5])
    """

    _saved_fields: ClassVar = {"classes": "classes_"}

    @blockwise
    def decision_function(self, X: ArrayLike) -> Array:
        """Scores of shape (n_samples, n_classes), or (n_samples,) in favour of the second of two classes."""
        scores = self._apply(self._network().scores, X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @blockwise
    def predict(self, X: ArrayLike) -> Array:
        """The class with the best score, of shape (n_samples,)."""
        best = self._apply(self._network().scores, X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    @blockwise
    def predict_proba(self, X: ArrayLike) -> Array:
        """The scores' softmax, of shape (n_samples, n_classes), calibrated on held-out samples."""
        return self._apply(self._network().probabilities, X)

    def _encode(self, y: ArrayLike, reset: bool) -> tuple[Array, int]:
        labels = checked_labels(y)
        if reset:
            self.classes_: Array = np.unique(labels)
        elif not (known := np.isin(labels, self.classes_)).all():
            raise ValueError(f"y has a class that fit did not see: {labels[~known][0]!r}")
        return np.searchsorted(self.classes_, labels)[:, None], len(self.classes_)

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        if not state.get("head.has_classes"):
            return None
        return describe_network(state, classes=np.arange(len(state["head.bias"])))


@reads_snapshots
class DeepSparseRegressor(MultiOutputMixin, RegressorMixin, DeepSparsePredictor):
    """A deep sparse-coded network under a linear regression with one or more outputs.

    The parameters and attributes are those of :class:`DeepSparseClassifier`, with outputs in place of
    classes. The losses in ``history_`` are half the squared error over the variance of y, averaged
    over the outputs.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> pitch = rng.uniform(0.3, 1.0, 200)
    >>> tones = np.sin(pitch[:, None] * np.arange(64) + rng.uniform(0, 6, (200, 1)))
    >>> model = fa.DeepSparseRegressor(random_state=0).fit(tones[:150], pitch[:150])
    >>> model.score(tones[150:], pitch[150:]) > 0.99
    True
    """

    _saved_fields: ClassVar = {"flat_output": "_flat_output"}

    @blockwise
    def predict(self, X: ArrayLike) -> Array:
        """Values shaped like the rows of y, in float64 whatever the type of X."""
        values = self._apply(self._network().precise_scores, X)
        return values[:, 0] if self._flat_output else values

    def _encode(self, y: ArrayLike, reset: bool) -> tuple[Array, int]:
        values = as_real_array(y, "y")
        if reset:
            self._flat_output = values.ndim == 1
        return as_rows(values[:, None] if values.ndim == 1 else values, "y"), 0

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        if state.get("head.has_classes", True):
            return None
        return describe_network(state, flat_output=len(state["head.bias"]) == 1)
