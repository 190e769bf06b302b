"""What the deep estimators share: the shapes of their input, pretraining, and the learned layers."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._core.deep import DeepSparseNetwork32, DeepSparseNetwork64, paper_options
from ..._estimators.conventions import Description, Estimator, checked_rows, require_fitted
from ..._estimators.snapshots import reads_snapshots
from ..._input.options import options_from
from ..._input.validation import Array, as_choice, as_integer, as_real_array, needs_float64
from ..._input.value_range import record_values
from ..._runtime.calls import Run, run_with_progress
from ..._runtime.seeds import RandomState, seed_from, with_random_state
from .checkpoints import Folder, Store
from .layer import Layer, layers_from, layers_options, with_layer_options

if TYPE_CHECKING:
    from ..._core.deep import _DeepSparseNetwork


def _flattened(X: ArrayLike) -> tuple[ArrayLike, tuple[int, ...] | None]:
    """X with one row per sample, and the shape of a sample if it was not a row already."""
    if hasattr(X, "columns"):
        return X, None
    array = as_real_array(X, "X")
    if array.ndim <= 2:
        return array, None
    return array.reshape(len(array), math.prod(array.shape[1:])), array.shape[1:]


def _map_shape(shape: tuple[int, ...], n_axes: int) -> tuple[int, ...]:
    """(height, width, channels), where a series has height 1."""
    if len(shape) - n_axes not in (0, 1):
        wanted = (
            "(time,) or (time, channels)" if n_axes == 1 else "(height, width) or (height, width, channels)"
        )
        raise ValueError(
            f"each sample of X must be {wanted} for these layers, got {shape}. Flat rows need input_shape."
        )
    return ((1,) * (2 - n_axes) + shape + (1,))[:3]


def _refuse_channels_first(shape: tuple[int, ...]) -> None:
    # One line of several channels is how a series is given, so only a square one is taken for a grey image.
    if len(shape) == 3 and min(shape[1:]) >= 8 and (shape[0] in (3, 4) or shape == (1, shape[1], shape[1])):
        raise ValueError(
            f"the samples of X are {shape}, like (channels, height, width), but channels come last: "
            f"pass np.moveaxis(X, 1, -1). If there really are {shape[2]} channels, set input_shape={shape}."
        )


def describe_network(state: dict[str, Any], **fields: Any) -> Description:
    params = with_random_state(options_from(state, "options."))
    n_axes = 1 if params["input"][0] == 1 else 2
    shape = params["input"][2 - n_axes :]
    params |= {"layers": layers_from(params, n_axes), "input_shape": shape}
    return params, fields | {"n_features": math.prod(shape), "input_shape": shape, "n_axes": n_axes}


@reads_snapshots
class DeepSparseBase(Estimator):
    layers: Sequence[Layer] | None
    input_shape: Sequence[int] | None
    n_threads: int | None
    random_state: RandomState
    verbose: bool
    value_range_: tuple[float, float]
    _model: "_DeepSparseNetwork"
    _cores = DeepSparseNetwork32, DeepSparseNetwork64
    _saved_fields: ClassVar = {"n_axes": "_n_axes"}

    @classmethod
    def paper(cls, coder: Literal["lars", "omp"] = "lars", **params: Any) -> Self:
        """The network that Gwon et al. published for CIFAR-10, with either of their coders.

        `params` are further parameters of the estimator, such as ``random_state``.
        """
        options = options_from(paper_options(as_choice(coder, "coder", ("lars", "omp")) == "omp"))
        layers = layers_from(options, 2)
        published: dict[str, Any] = {"layers": layers, "input_shape": (32, 32, 3), "mirror": False}
        return cls(**published | params)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. Names such as ``layers__0__n_atoms`` reach into one layer."""
        super().set_params(**with_layer_options(self.layers, params))
        return self

    @property
    def layers_(self) -> tuple[Layer, ...]:
        return layers_from(options_from(self._network().options()), self._n_axes)

    @property
    def mirror_(self) -> bool:
        return bool(self._network().options()["mirror"])

    @property
    def dictionaries_(self) -> list[Array]:
        return [self._model.dictionary(number) for number, _ in enumerate(self.layers_)]

    @property
    def patterns_(self) -> list[Array]:
        return [
            self._model.patterns(number).reshape(layer.n_atoms, *layer.window, -1)
            for number, layer in enumerate(self.layers_)
        ]

    @property
    def preprocessing_(self) -> list[dict[str, Any]]:
        return [self._model.preprocessing(number) for number, _ in enumerate(self.layers_)]

    def _network(self) -> "_DeepSparseNetwork":
        require_fitted(self)
        return self._model

    def _describe(self) -> dict[str, Any]:
        return self._network().describe()

    def _training_rows(self, X: ArrayLike) -> Array:
        flat, shape = _flattened(X)
        rows = checked_rows(self, flat, reset=True)
        if self.input_shape is not None:
            if not isinstance(self.input_shape, tuple | list):
                raise ValueError(f"input_shape must be a tuple of sizes, got {self.input_shape!r}")
            given = tuple(as_integer(size, "input_shape") for size in self.input_shape)
            if math.prod(given) != rows.shape[1] or shape not in (None, given, (*given, 1), given[:-1]):
                raise ValueError(
                    f"input_shape is {given}, but the samples of X are {shape or rows.shape[1:]}"
                )
            shape = given
        elif shape is not None:
            _refuse_channels_first(shape)
        self.input_shape_: tuple[int, ...] = shape or rows.shape[1:]
        record_values(self, rows, afresh=True)
        return rows

    def _rows(self, X: ArrayLike) -> Array:
        self._network()
        flat, shape = _flattened(X)
        if shape is not None and [n for n in shape if n != 1] != [n for n in self.input_shape_ if n != 1]:
            raise ValueError(
                f"the samples of X are {shape}, but the network was fitted on {self.input_shape_}"
            )
        return checked_rows(self, flat, reset=False)

    def _apply(self, method: Callable[[Array, Run], Array], X: ArrayLike) -> Array:
        rows = self._rows(X)
        with run_with_progress(self.n_threads, self.verbose) as run:
            return method(rows, run)

    def _fit_network(
        self, rows: Array, targets: Array | None, n_classes: int, checkpoint: Folder | None, **options: Any
    ) -> None:
        default: tuple[list[dict[str, Any]], int] = [], min(len(self.input_shape_), 2)
        layers, self._n_axes = default if self.layers is None else layers_options(self.layers)
        options["input"] = _map_shape(self.input_shape_, self._n_axes)
        seed = seed_from(self.random_state)
        store = None
        if checkpoint is not None:
            fixed_seed = seed if isinstance(self.random_state, int | np.integer) else None
            settings = [sorted(layer.get_params().items()) for layer in self.layers or ()]
            store = Store(checkpoint, [rows, targets, options, settings, fixed_seed])
            seed = store.first_seed(seed)
        network = self._cores[needs_float64(rows)]
        with run_with_progress(self.n_threads, self.verbose) as run:
            self._model = network(
                rows, targets, n_classes, options | {"layers": layers, "seed": seed}, store, run
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
