"""What the deep estimators share: the shapes of their input, pretraining, and the learned layers."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..._core.deep import DeepSparseNetwork32, DeepSparseNetwork64, guess_layout, paper_options
from ..._estimators.conventions import Description, Estimator, checked_rows, require_fitted
from ..._estimators.snapshots import reads_snapshots
from ..._input.options import options_from
from ..._input.validation import Array, as_choice, as_flag, as_integer, as_rows, needs_float64
from ..._input.value_range import record_values
from ..._runtime.calls import Run, run_with_progress
from ..._runtime.seeds import RandomState, seed_from, with_random_state
from .checkpoints import Folder, Store
from .layer import Layer, layers_from, layers_options, with_layer_options
from .shapes import (
    Inputs,
    Series,
    flattened,
    joined,
    map_shape,
    refuse_channels_first,
    unequal_samples,
    usual_shape,
)

if TYPE_CHECKING:
    from ..._core.deep import _DeepSparseNetwork


# The values of y, the number of classes, and the samples' weights.
Targets: TypeAlias = tuple[Array, int, Array]


def arrays_of(inputs: Inputs) -> list[Array]:
    """The values first."""
    return list(inputs) if isinstance(inputs, Series) else [inputs]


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
    scale_channels: bool
    n_threads: int | None
    random_state: RandomState
    verbose: bool
    value_range_: tuple[float, float]
    _model: "_DeepSparseNetwork"
    _cores = DeepSparseNetwork32, DeepSparseNetwork64
    _saved_fields: ClassVar = {"n_axes": "_n_axes", "time_last": "_time_last", "any_length": "_any_length"}
    _time_last = False
    _any_length = False

    @classmethod
    def paper(cls, coder: Literal["lars", "omp"] = "lars", **params: Any) -> Self:
        """The network that Gwon et al. published for CIFAR-10, with either of their coders.

        `params` are further parameters of the estimator, such as ``random_state``.
        """
        options = options_from(paper_options(as_choice(coder, "coder", ("lars", "omp")) == "omp"))
        layers = layers_from(options, 2)
        published: dict[str, Any] = {
            "layers": layers,
            "input_shape": (32, 32, 3),
            "mirror": False,
            "scale_channels": False,
        }
        return cls(**published | params)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. Names such as ``layers__0__n_atoms`` reach into one layer."""
        super().set_params(**with_layer_options(self.layers, params))
        return self

    @property
    def layers_(self) -> tuple[Layer, ...]:
        return layers_from(options_from(self._network().options()), self._n_axes)

    @property
    def layout_(self) -> Literal["image", "time_first", "time_last"]:
        self._network()
        return "image" if self._n_axes == 2 else "time_last" if self._time_last else "time_first"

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

    def _training_inputs(self, X: ArrayLike) -> Inputs:
        """X for the core. It also records how samples are laid out."""
        samples = unequal_samples(X)
        self._any_length = samples is not None
        inputs = self._training_rows(X) if samples is None else self._training_series(samples)
        record_values(self, arrays_of(inputs)[0], afresh=True)
        return inputs

    def _training_series(self, samples: list[Array]) -> Series:
        if self.input_shape is not None or (self.layers is not None and layers_options(self.layers)[1] == 2):
            raise ValueError(
                "samples of unequal shape must be series, with windows (time,) and no input_shape"
            )
        self._n_axes, self._time_last = 1, len({sample.shape[:1] for sample in samples}) == 1
        series = joined(samples, self._time_last)
        shape = usual_shape(series, samples[0], self._time_last)
        checked_rows(self, np.empty((1, math.prod(shape))), reset=True)  # Forgets an earlier fit's columns.
        self.input_shape_: tuple[int, ...] = shape
        return series

    def _training_rows(self, X: ArrayLike) -> Array:
        flat, shape = flattened(X)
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
            refuse_channels_first(shape)
        self.input_shape_ = shape or rows.shape[1:]
        self._n_axes, self._time_last = self._choose_layout(rows)
        return self._time_first(rows)

    def _choose_layout(self, rows: Array) -> tuple[int, bool]:
        """The number of axes that windows have, and whether time is the last axis of two."""
        shape = self.input_shape_
        if self.layers is not None:
            layers, n_axes = layers_options(self.layers)
            # Time comes first for given layers, unless they fit only the other way round.
            span = max(layer["window"][1] * layer["dilation"] for layer in layers)
            may_be_last = n_axes == 1 and len(shape) == 2 and span > shape[0]
            return n_axes, may_be_last and guess_layout(rows, *shape) == "time_last"
        if len(shape) != 2:
            return 1 if len(shape) == 1 or (len(shape) == 3 and 1 in shape[:2]) else 2, False
        layout = guess_layout(rows, *shape)
        return 2 if layout == "image" else 1, layout == "time_last"

    def _time_first(self, rows: Array) -> Array:
        if not self._time_last:
            return rows
        return rows.reshape(len(rows), *self.input_shape_).swapaxes(1, 2).reshape(rows.shape)

    def _inputs(self, X: ArrayLike) -> Inputs:
        self._network()
        if (samples := unequal_samples(X)) is not None:
            return joined(samples, self._time_last)
        flat, shape = flattened(X)
        if self._any_length and np.ndim(flat) == 2 and len(rows := as_rows(flat, "X")) > 0:
            return joined(list(rows.reshape(len(rows), *shape or rows.shape[1:])), self._time_last)
        if shape is not None and [n for n in shape if n != 1] != [n for n in self.input_shape_ if n != 1]:
            raise ValueError(
                f"the samples of X are {shape}, but the network was fitted on {self.input_shape_}"
            )
        return self._time_first(checked_rows(self, flat, reset=False))

    def _apply(self, method: Callable[[Inputs, Run], Array], X: ArrayLike) -> Array:
        inputs = self._inputs(X)
        with run_with_progress(self.n_threads, self.verbose) as run:
            return method(inputs, run)

    def _fit_network(
        self, inputs: Inputs, targets: Targets | None, checkpoint: Folder | None, **options: Any
    ) -> None:
        layers = [] if self.layers is None else layers_options(self.layers)[0]
        options["input"] = map_shape(self.input_shape_[:: -1 if self._time_last else 1], self._n_axes)
        options["scale_channels"] = as_flag(self.scale_channels, "scale_channels")
        seed = seed_from(self.random_state)
        store = None
        if checkpoint is not None:
            fixed_seed = seed if isinstance(self.random_state, int | np.integer) else None
            settings = [sorted(layer.get_params().items()) for layer in self.layers or ()]
            store = Store(checkpoint, [*arrays_of(inputs), *(targets or ()), options, settings, fixed_seed])
            seed = store.first_seed(seed)
        network = self._cores[needs_float64(arrays_of(inputs)[0])]
        with run_with_progress(self.n_threads, self.verbose) as run:
            self._model = network(inputs, targets, options | {"layers": layers, "seed": seed}, store, run)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
