"""The deep network without labels."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from ..._dask.blocks import blockwise
from ..._estimators.conventions import Description, Transformer
from ..._estimators.snapshots import reads_snapshots, trains
from ..._input.validation import Array, as_flag
from ..._runtime.seeds import RandomState
from .base import DeepSparseBase, describe_network
from .checkpoints import Folder
from .layer import Layer


@reads_snapshots
class DeepSparseEncoder(Transformer, DeepSparseBase):
    """Layers of sparse coding and pooling, learned one after another without labels.

    Images are (n, height, width) or (n, height, width, channels), and series (n, time) or (n, time,
    channels). Series of unequal length come as a list. The length of given layers' windows says which it is.
    The default layers tell that from the data, and also take series as (n, channels, time).

    Parameters
    ----------
    layers : list of Layer, optional
        By default they are sized from the input.
    input_shape : tuple of int, optional
        Of one sample, for X given as flat rows.
    mirror : bool
        Average the features of each input and its left-right mirror image.
    scale_channels : bool
        Give each of several channels a mean of 0 and a deviation of 1, so that their units do not matter.
    n_threads : int, optional
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    layers_ : tuple of Layer
    dictionaries_ : list of arrays of shape (n_atoms, n_values)
        Each layer's atoms, of unit length, in the space of its preprocessed windows.
    patterns_ : list of arrays of shape ``(n_atoms, *window, channels)``
        The atoms with the preprocessing's whitening and scaling undone.
    preprocessing_ : list of dict
        For each layer, the ``epsilon`` of its contrast normalization, and the ``mean``, ``matrix`` and
        ``scale`` of ``(window - mean) @ matrix * scale``. The mean and matrix are None without whitening.
        ``channels``, ``level_channels`` and ``level_measures`` are None or the (offsets, gains) that
        standardize the input's channels, then those of ``levels``, and the three measures of each.
    layout_ : "image", "time_first" or "time_last"
        What the samples were taken for.
    input_shape_ : tuple of int
        For series of unequal length, with the length that the layers are laid out for.
    value_range_ : (low, high)
        Of the training values, or of an even sample of many. Pixels on another scale are refused.

    Examples
    --------
    >>> series = np.random.default_rng(0).normal(size=(30, 40, 2))
    >>> layers = [fa.Layer((5,), 12, pool=4), fa.Layer((2,), 20, pool=4)]
    >>> fa.DeepSparseEncoder(layers).fit_transform(series).shape
    (30, 40)
    """

    def __init__(
        self,
        layers: Sequence[Layer] | None = None,
        *,
        input_shape: Sequence[int] | None = None,
        mirror: bool = False,
        scale_channels: bool = True,
        n_threads: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.layers = layers
        self.input_shape = input_shape
        self.mirror = mirror
        self.scale_channels = scale_channels
        self.n_threads = n_threads
        self.random_state = random_state
        self.verbose = verbose

    @trains
    def fit(self, X: ArrayLike, y: object = None, *, checkpoint: Folder | None = None) -> Self:
        """Learn the dictionaries from the bottom up.

        With a `checkpoint` folder, each finished layer is saved there, and the same call made again resumes.
        """
        mirror = as_flag(self.mirror, "mirror")
        self._fit_network(self._training_inputs(X), None, checkpoint, mirror=mirror, ridge=None)
        return self

    @blockwise
    def transform(self, X: ArrayLike) -> Array:
        """Features of shape (n_samples, n_features), ordered by layer, cell and atom. Levels come last."""
        return self._apply(self._network().transform, X)

    @property
    def _n_features_out(self) -> int:
        return int(self._describe()["n_features"])

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description | None:
        return None if "head.weights" in state else describe_network(state)
