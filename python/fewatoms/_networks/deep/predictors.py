"""The deep network under a head: classification, regression and fine-tuning."""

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
from ..._input.validation import Array, as_flag, as_integer, as_optional_number, as_real_array, as_rows
from ..._input.value_range import record_values
from ..._input.weights import ClassWeight, sample_weights, with_class_weights
from ..._runtime.calls import run_with_progress
from ..._runtime.seeds import RandomState
from .base import DeepSparseBase, Targets, arrays_of, describe_network
from .checkpoints import Folder, Store
from .layer import Layer


def _flag_or_auto(value: object, name: str) -> bool | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if not isinstance(value, str) or value != "auto":
        raise ValueError(f"{name} must be True, False or 'auto', got {value!r}")
    return None


@reads_snapshots
class DeepSparsePredictor(DeepSparseBase):
    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        input_shape: Sequence[int] | None = None,
        mirror: bool | Literal["auto"] = "auto",
        ridge: float | None = None,
        convolutions: bool | Literal["auto"] = "auto",
        scale_channels: bool = True,
        n_threads: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.layers = layers
        self.input_shape = input_shape
        self.mirror = mirror
        self.ridge = ridge
        self.convolutions = convolutions
        self.scale_channels = scale_channels
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    @trains
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        checkpoint: Folder | None = None,
    ) -> Self:
        """Pretrain the layers, then fit the head by least squares, and train any convolutions.

        A sample of weight 2 counts exactly as two copies of it do, and one of weight 0 is left out.

        With a `checkpoint` folder, each layer and the features of every 4,000 samples are saved there as they
        are finished, and the same call made again resumes. The files stay until you remove them.
        """
        options = {
            "mirror": _flag_or_auto(self.mirror, "mirror"),
            "ridge": as_optional_number(self.ridge, "ridge"),
            "convolutions": _flag_or_auto(self.convolutions, "convolutions"),
        }
        inputs = self._training_inputs(X)
        self._fit_network(inputs, self._targets(y, sample_weight, reset=True), checkpoint, **options)
        return self

    @trains
    def finetune(
        self,
        X: ArrayLike,
        y: ArrayLike,
        rule: Literal["gradient", "putback"] = "gradient",
        *,
        sample_weight: ArrayLike | None = None,
        n_epochs: int = 6,
        learning_rate: float | None = None,
        head_rate: float | None = None,
        batch_size: int = 32,
        flip: bool | Literal["auto"] = "auto",
        shift: int | Literal["auto"] = "auto",
        validation_fraction: float = 0.1,
        checkpoint: Folder | None = None,
    ) -> Self:
        """Adjust the dictionaries and the head of a fitted network to the labels.

        It goes on from the network as it is. Some samples are held out, and the epoch that does best on them
        is kept if it beats the start by more than chance, and by more than the classes or values that y lacks
        could lose. Otherwise the network stays as it was. ``history_`` and ``best_epoch_`` tell which.
        A network with convolutions runs no epochs on the very samples of its fit, which it remembers too well
        to be judged on.

        Parameters
        ----------
        X, y, sample_weight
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
        flip : bool or "auto"
            For the gradient rule: mirror half of the samples at random. "auto" does so for images if the
            network reads the mirror images of held-out samples nearly as well as the samples.
        shift : int or "auto"
            For the gradient rule: move each sample at random by up to this many positions. "auto" is 1 or 0,
            by the same test.
        validation_fraction : float
        checkpoint : path, optional
            A folder in which each epoch is saved. The same call on the same network then resumes.
        """
        options = checked_options(DeepSparsePredictor.finetune, locals())
        options["flip"] = None if flip == "auto" else as_flag(flip, "flip")
        options["shift"] = None if shift == "auto" else as_integer(shift, "shift")
        inputs = self._inputs(X)
        targets = self._targets(y, sample_weight, reset=False)
        store = None
        if checkpoint is not None:
            store = Store(checkpoint, [*arrays_of(inputs), *targets, options, *self._model.state().values()])
        with run_with_progress(self.n_threads, self.verbose) as run:
            self._model = self._model.finetuned(inputs, targets, options, store, run)
        record_values(self, arrays_of(inputs)[0], afresh=False)
        return self

    @blockwise
    def features(self, X: ArrayLike) -> Array:
        """What ``coef_`` weighs, of shape (n_samples, n_features), by layer, cell and atom, then levels."""
        return self._apply(self._network().transform, X)

    def loss_gradient(self, X: ArrayLike, y: ArrayLike) -> tuple[float, list[Array]]:
        """The mean loss of the gradient rule, and its exact derivative by each of ``dictionaries_``."""
        inputs = self._inputs(X)
        with run_with_progress(self.n_threads, self.verbose) as run:
            return self._model.gradient(inputs, self._targets(y, None, reset=False), run)

    @property
    def coef_(self) -> Array:
        return self._network().head()[0].T

    @property
    def intercept_(self) -> Array:
        return self._network().head()[1]

    @property
    def kernels_(self) -> list[Array]:
        return self._network().kernels()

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

    @property
    def augmentation_(self) -> dict[str, int]:
        description = self._describe()
        return {name: description[name] for name in ("flip", "shift")}

    def _targets(self, y: ArrayLike | None, sample_weight: ArrayLike | None, *, reset: bool) -> Targets:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return self._encode(y, sample_weight, reset)

    def _encode(self, y: ArrayLike, sample_weight: ArrayLike | None, reset: bool) -> Targets:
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
        digits. "auto" mirrors images where that is clearly better on samples that are left out.
    ridge : float, optional
        The penalty on the head's squared weights, for standardized features. By default samples that are
        left out decide.
    convolutions : bool or "auto"
        Also train a small convolutional network on the first layer's pooled codes, and give it the share of
        the scores that held-out samples ask for. "auto" does so with the default layers, for 5,000 images or
        more of at least 14 x 14 pixels.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's samples. "balanced" gives all classes the same total, and
        probabilities are then those for classes that are equally common.
    scale_channels : bool
        Give each of several channels a mean of 0 and a deviation of 1, so that their units do not matter.
    n_threads : int, optional
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    layers_, dictionaries_, patterns_, preprocessing_, layout_, input_shape_, value_range_
        As in :class:`DeepSparseEncoder`.
    mirror_ : bool
    ridge_ : float
    coef_ : array of shape (n_classes, n_features)
    intercept_ : array of shape (n_classes,)
    kernels_ : list of arrays of shape (n_values + 1, n_units)
        Of the convolutions, each with its bias last, or empty if they got no share. Their outputs are added
        to ``features(X) @ coef_.T + intercept_``.
    history_ : dict of arrays
        ``training_loss``, ``validation_loss`` (both cross-entropy) and ``validation_accuracy`` of the latest
        :meth:`finetune`, at its start and after each epoch.
    best_epoch_ : int
        The entry of ``history_`` that was kept.
    augmentation_ : dict
        The ``flip`` and ``shift`` of the latest :meth:`finetune`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = fa.DeepSparseClassifier(random_state=0).fit(digits.images[:300], digits.target[:300])
    >>> model.predict(digits.images[300:303])
    array([7, 3, 5])
    """

    _saved_fields: ClassVar = {"classes": "classes_"}

    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        input_shape: Sequence[int] | None = None,
        mirror: bool | Literal["auto"] = "auto",
        ridge: float | None = None,
        convolutions: bool | Literal["auto"] = "auto",
        class_weight: ClassWeight = None,
        scale_channels: bool = True,
        n_threads: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            layers,
            input_shape=input_shape,
            mirror=mirror,
            ridge=ridge,
            convolutions=convolutions,
            scale_channels=scale_channels,
            n_threads=n_threads,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight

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

    def _encode(self, y: ArrayLike, sample_weight: ArrayLike | None, reset: bool) -> Targets:
        labels = checked_labels(y)
        if reset:
            self.classes_: Array = np.unique(labels)
        elif not (known := np.isin(labels, self.classes_)).all():
            raise ValueError(f"y has a class that fit did not see: {labels[~known][0]!r}")
        indices = np.searchsorted(self.classes_, labels)
        weights = sample_weights(sample_weight, len(indices))
        weights = with_class_weights(weights, self.class_weight, self.classes_, indices)
        return indices[:, None], len(self.classes_), weights

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        if not state.get("head.has_classes"):
            return None
        return describe_network(state, classes=np.arange(len(state["head.bias"])))


@reads_snapshots
class DeepSparseRegressor(MultiOutputMixin, RegressorMixin, DeepSparsePredictor):
    """A deep sparse-coded network under a linear regression with one or more outputs.

    The parameters and attributes are those of :class:`DeepSparseClassifier`, with outputs in place of
    classes, and no `class_weight`.
    The losses in ``history_`` are half the squared error over the variance of y, averaged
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

    def _encode(self, y: ArrayLike, sample_weight: ArrayLike | None, reset: bool) -> Targets:
        values = as_real_array(y, "y")
        if reset:
            self._flat_output = values.ndim == 1
        values = as_rows(values[:, None] if values.ndim == 1 else values, "y")
        return values, 0, sample_weights(sample_weight, len(values))

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        if state.get("head.has_classes", True):
            return None
        return describe_network(state, flat_output=len(state["head.bias"]) == 1)
