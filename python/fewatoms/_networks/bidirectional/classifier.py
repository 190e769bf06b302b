"""The network with labels."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from ..._dask.blocks import blockwise
from ..._estimators.conventions import Description
from ..._estimators.snapshots import publisher, reads_snapshots, trains
from ..._input.labels import checked_labels
from ..._input.options import Options, checked_options
from ..._input.validation import Array, as_choice, as_integer, as_number
from ..._input.weights import ClassWeight, sample_weights, with_class_weights
from ..._runtime.calls import run_on, run_with_progress
from ..._runtime.seeds import RandomState, seed_from
from .base import Grid, checked_grids, describe_network, is_map
from .labels import numbered
from .local import LocalLayerMixin, describe_local

_PUBLISHED: dict[str, dict[str, Any]] = {
    "mnist": {
        "grids": ((50, 50),),
        "top_down": 0.4,
        "pretrain_grids": ((25, 25),),
        "pretrain_samples": 20_000,
        "n_epochs": 3,
    },
    "norb": {
        "grids": ((80, 80), (40, 40)),
        "top_down": 0.3,
        "pretrain_grids": ((40, 40), (20, 20)),
        "pretrain_samples": 10_000,
        "n_epochs": 3,
    },
}


def _is_balanced(class_weight: ClassWeight) -> bool:
    return isinstance(class_weight, str) and class_weight == "balanced"


@reads_snapshots
class BidirectionalClassifier(ClassifierMixin, LocalLayerMixin):
    """Grids of cells that compete for each sample, driven by the input from below and the label from above.

    X has the shape (n_samples, n_features), or holds images, with their channels first or last. The default
    rule learns each feature's scale and relevance, so a table needs no scaler.

    Parameters
    ----------
    grids : sequence of (rows, columns), optional
        One per hidden layer. By default `fit` sizes one from the data, up to 50×50; a stream gets 50×50.
        Under the default rule, such a grid grows with the samples and classes that `partial_fit` brings.
    local : "auto", True or False
        Whether a layer of local receptive fields comes before the grids. By default it does for images of at
        least 16×16 pixels under the default rule, unless the training images do better whole.
    top_down : float from 0 to 1, or one per layer
        The label's influence, the paper's α. At 0, cells are only named after what they win.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's samples. "balanced" makes all classes count the same, in a
        stream too.
    rule : "contrastive" or "paper"
        The default also pushes off the cells of other classes, and is much more accurate.
    learning_rate, lateral, shared_response, n_nonzero, pretrain_grids, pretrain_samples
        For ``rule="paper"``; see :class:`WinnerTakeAllMap`. ``n_nonzero`` above 1 needs a single layer.
    n_epochs : int, optional
        Passes that `fit` makes: by default 7, some of which easy samples sit out. The paper's rule
        has the map's default.
    shuffle : bool
        Whether `fit` takes the samples in random order.
    random_state : int, RandomState or Generator, optional
    n_threads : int, optional
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    components_ : array of shape (n_cells, n_features)
        The first layer, in the grid's order: in the units of X, or at unit length under the paper's rule.
    grids_ : list of (rows, columns)
    input_shape_ : tuple
    local_filters_ : array of shape (rows, columns, height, width[, channels]), or None
        The local layer's grid of filters, if there is one. ``components_`` then holds the images that the
        first grid's cells stand for.
    n_samples_seen_ : int
    value_range_ : (low, high)
        Of the training values, or of an even sample of many. The default rule refuses another scale.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> images, y = load_digits().images, load_digits().target
    >>> model = BidirectionalClassifier(random_state=0).fit(images[::2], y[::2])
    >>> model.score(images[1::2], y[1::2]) > 0.96
    True
    >>> model.imagine([3, 7]).shape
    (2, 8, 8)
    """

    # Classes in the order of the core, which numbers them as they arrive. It may list more than the core has.
    _arrivals: Array
    _saved_fields: ClassVar = {"classes": "_arrivals"}

    def __init__(
        self,
        grids: Sequence[Grid] | None = None,
        *,
        local: Literal["auto"] | bool = "auto",
        top_down: float | Sequence[float] = 0.4,
        class_weight: ClassWeight = None,
        rule: Literal["contrastive", "paper"] = "contrastive",
        learning_rate: float = 1.0,
        lateral: float = 1.0,
        shared_response: bool = False,
        n_nonzero: int = 1,
        pretrain_grids: Sequence[Grid] | None = None,
        pretrain_samples: int = 0,
        n_epochs: int | None = None,
        shuffle: bool = True,
        random_state: RandomState = None,
        n_threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.grids = grids
        self.local = local
        self.top_down = top_down
        self.class_weight = class_weight
        self.rule = rule
        self.learning_rate = learning_rate
        self.lateral = lateral
        self.shared_response = shared_response
        self.n_nonzero = n_nonzero
        self.pretrain_grids = pretrain_grids
        self.pretrain_samples = pretrain_samples
        self.n_epochs = n_epochs
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_threads = n_threads
        self.verbose = verbose

    @classmethod
    def paper(cls, name: Literal["mnist", "norb"], **changes: Any) -> Self:
        """The published network for a data set, with the published rule. `changes` replace its parameters.

        Examples
        --------
        >>> BidirectionalClassifier.paper("mnist", top_down=0).grids
        ((50, 50),)
        """
        published = _PUBLISHED[as_choice(name, "name", tuple(_PUBLISHED))]
        return cls(**{"rule": "paper", **published, **changes})

    @trains
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn afresh from X and its labels y, of any type. A sample of weight 0 is left out."""
        rows = self._rows(X, reset=True)
        self._arrivals, numbers = np.unique(checked_labels(y), return_inverse=True)
        weights = self._weights(numbers, sample_weight, self.class_weight)
        self._fit(rows, numbers.astype(np.int32), len(self._arrivals), weights)
        return self

    @trains
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn the samples in order. New classes may appear in any call; `classes` announces some early.

        How a stream is cut into calls makes no difference. The parameters and the precision stay as they
        were when training began. A refused or interrupted call changes nothing.
        """
        labels = checked_labels(y)
        started = self.__sklearn_is_fitted__()
        known = self._core_classes if started else labels[:0]
        if classes is not None:
            _, known = numbered(checked_labels(classes, "classes"), known)
        numbers, self._arrivals = numbered(labels, known)
        class_weight = self.class_weight
        if isinstance(class_weight, Mapping):  # It may name classes that are still to come.
            class_weight = {label: class_weight.get(label, 1) for label in self._arrivals.tolist()}
        weights = self._weights(numbers, sample_weight, class_weight)
        self._partial_fit(self._rows(X, reset=not started), numbers, len(self._arrivals), weights)
        return self

    @trains
    def forget_samples(self) -> Self:
        """Replace the samples that `partial_fit` keeps for rehearsal with blends of several, as `fit` does.

        No prediction changes, and the model can go on learning. This does not make the model private: a cell
        that has learned from one sample is that sample, as is a class of one, and both stay. After a short
        stream, `components_` may still hold every row.
        """
        core = self._fitted()
        with run_with_progress(self.n_threads, False, publisher(self)) as run:
            core.forget_samples(run)
        return self

    @blockwise
    def predict_proba(self, X: ArrayLike) -> Array:
        """Probabilities of shape (n_samples, n_classes). Only the default rule calibrates them."""
        probabilities = self._fitted().predict_proba(self._rows(X), run_on(self.n_threads))
        return self._sorted_by_class(probabilities)

    @blockwise
    def predict(self, X: ArrayLike) -> Array:
        """The most probable class of each sample: (n_samples,)."""
        ranks = self._core_classes.argsort().argsort().astype(np.int32)
        return np.asarray(self._arrivals[self._model.predict(self._rows(X), ranks, run_on(self.n_threads))])

    @blockwise
    def decision_function(self, X: ArrayLike) -> Array:
        """Log probabilities: (n_samples, n_classes). For two classes, the second's log odds: (n_samples,)."""
        probabilities = self.predict_proba(X)
        logs: Array = np.log(np.maximum(probabilities, np.finfo(probabilities.dtype).tiny))
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def imagine(self, y: ArrayLike, *, random_state: RandomState = None) -> Array:
        """Draw one input for each label in y, by descending the layers: ``(len(y), *input_shape_)``."""
        known = self._core_classes
        numbers, extended = numbered(checked_labels(y), known)
        if len(extended) > len(known):
            raise ValueError(f"y has the label {extended[len(known)]!r}, which is not in classes_")
        samples = self._model.imagine(numbers, seed_from(random_state), run_on(self.n_threads))
        return samples.reshape(len(samples), *self.input_shape_)

    def top_down_weights(self, layer: int = 0) -> Array:
        """(n_cells, n_classes), or (n_cells, cells above) in a lower layer under the paper's rule."""
        weights = self._fitted().top_down_weights(as_integer(layer, "layer"))
        # The rule that was fitted, which set_params does not change.
        from_cells = layer < len(self.grids_) - 1 and self._model.options()["rule"] == "paper"
        return weights if from_cells else self._sorted_by_class(weights)

    def class_probabilities(self, layer: int = 0) -> Array:
        """Each class's share of what a cell has seen (Eq. 13): (rows, columns, n_classes)."""
        return self._sorted_by_class(self._summary(layer)[2])

    def class_map(self, layer: int = 0) -> Array:
        """Each cell's class as an index into `classes_`, or -1 for a cell not yet in use: (rows, columns)."""
        places = np.append(np.argsort(np.argsort(self._core_classes)), -1)
        return np.asarray(places[self._summary(layer)[1]])

    def entropy_map(self, layer: int = 0) -> Array:
        """The entropy of each cell's class probabilities, in nats (Eq. 14): (rows, columns)."""
        return self._summary(layer)[3]

    @property
    def classes_(self) -> Array:
        return np.sort(self._core_classes)

    @property
    def _core_classes(self) -> Array:
        n_classes = self._fitted().n_classes()
        return self._arrivals[:n_classes]

    def _weights(
        self, numbers: Array, sample_weight: ArrayLike | None, class_weight: ClassWeight
    ) -> Array | None:
        if _is_balanced(class_weight):  # The core sees to that, since it knows the whole stream.
            class_weight = None
        if sample_weight is None and class_weight is None:
            return None
        weights = sample_weights(sample_weight, len(numbers))
        return with_class_weights(weights, class_weight, self._arrivals, numbers)

    def _sorted_by_class(self, values: Array) -> Array:
        return values.take(np.argsort(self._arrivals[: values.shape[-1]]), axis=-1)

    def _checked_params(self) -> Options:
        alphas = np.array(self.top_down, dtype=object).ravel()
        return checked_options(BidirectionalClassifier.__init__, vars(self)) | {
            "grids": checked_grids(self.grids, "grids"),
            "pretrain_grids": checked_grids(self.pretrain_grids, "pretrain_grids"),
            "top_down": tuple(as_number(alpha, "top_down") for alpha in alphas),
            "balanced": _is_balanced(self.class_weight),
        }

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        params, fields = describe_local(state) if "local.image" in state else describe_network(state)
        return None if is_map(core, params) else (params, fields | {"classes": np.arange(core.n_classes())})
