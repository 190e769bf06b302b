"""A layer's options."""

from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias

from sklearn.base import clone

from ..._coding.coders import Coder, LassoCoder, OptionsValue, coder_from, coder_options
from ..._estimators.conventions import with_default_coder
from ..._input.options import Options, checked_options
from ..._input.validation import as_integer

Sizes: TypeAlias = int | Sequence[int]

_EXTENTS = ("window", "stride", "blocks", "pool", "readout", "levels")


class Layer(OptionsValue):
    """A layer of a deep network: it codes the windows of a map, and pools the codes into the next map.

    Before they are coded, windows are scaled to a mean length of 1 on the training data, so the coder's
    settings do not depend on the input's units. Sizes are tuples as long as `window`, or one number for all
    its axes.

    Parameters
    ----------
    window : (height, width), or (time,) for series
    n_atoms : int
    coder : LassoCoder or OMPCoder, optional
        By default ``LassoCoder(alpha=0.1)``.
    stride : int or tuple
    blocks : int or tuple
        Cut the map into this many equal blocks, and let no window cross their borders.
    contrast_floor : float, optional
        If given, each window loses its mean and is divided by the root of its variance plus this share of the
        mean such variance.
    whiten : "zca" or "pca", optional
    n_components, whiten_power, whiten_regularization
        As ``n_components``, ``power`` and ``regularization`` of :class:`Whitener`.
    pooling : "max", "mean" or "bilinear"
        The signed maximum with zeros included, the mean, or a mean in which each window is shared between the
        cells around it.
    pool : int or tuple
        n windows along an axis make ``ceil(n / pool)`` equal cells, which are the next layer's map.
    sqrt : bool
        Take the signed square root of pooled values, smoothed at zero.
    readout : int or tuple, optional
        Also pool the codes onto a grid of this many cells, as features for the output. Without it, the last
        layer gives its map and the others give nothing.
    n_windows : int, optional
        How many windows to pretrain on. The default grows with `n_atoms`.
    from_input : bool
        Read the network's input, as the first layer does. The layer before then counts as a last one.
    dilation : int
        For a layer that reads a series itself, the distance between the steps of a window.
    smooth : bool
        Make each of those steps the mean of `dilation` steps.
    levels : int or tuple, optional
        For the first layer. The output also gets each channel's mean on a grid of this many cells, and its
        overall level, deviation and roughness: what contrast normalization removes.

    Examples
    --------
    >>> layer = fa.Layer((3, 3), 16, fa.OMPCoder(2), whiten="zca", pool=3)
    >>> images = np.random.default_rng(0).normal(size=(20, 8, 8))
    >>> fa.DeepSparseEncoder([layer]).fit_transform(images).shape  # 2 x 2 cells of 16 atoms
    (20, 64)
    """

    def __init__(
        self,
        window: Sequence[int] = (1, 1),
        n_atoms: int = 256,
        coder: Coder | None = None,
        *,
        stride: Sizes = 1,
        blocks: Sizes = 1,
        contrast_floor: float | None = None,
        whiten: Literal["zca", "pca"] | None = None,
        n_components: int | None = None,
        whiten_power: float = 0.5,
        whiten_regularization: float = 0.1,
        pooling: Literal["max", "mean", "bilinear"] = "max",
        pool: Sizes = 1,
        sqrt: bool = False,
        readout: Sizes | None = None,
        n_windows: int | None = None,
        from_input: bool = False,
        dilation: int = 1,
        smooth: bool = False,
        levels: Sizes | None = None,
    ) -> None:
        self.window = window
        self.n_atoms = n_atoms
        self.coder = coder
        self.stride = stride
        self.blocks = blocks
        self.contrast_floor = contrast_floor
        self.whiten = whiten
        self.n_components = n_components
        self.whiten_power = whiten_power
        self.whiten_regularization = whiten_regularization
        self.pooling = pooling
        self.pool = pool
        self.sqrt = sqrt
        self.readout = readout
        self.n_windows = n_windows
        self.from_input = from_input
        self.dilation = dilation
        self.smooth = smooth
        self.levels = levels

    def set_params(self, **params: Any) -> Self:
        super().set_params(**with_default_coder(self, params, _default_coder()))
        return self


def _default_coder() -> LassoCoder:
    return LassoCoder(0.1)


def with_layer_options(layers: Sequence[Layer] | None, params: dict[str, Any]) -> dict[str, Any]:
    """Arguments for set_params, with those such as ``layers__0__n_atoms`` applied to copies of the layers."""
    names = [name for name in params if name.startswith("layers__")]
    if not names:
        return params
    layers = params.get("layers", layers)
    if layers is None:
        raise ValueError(
            f"cannot set {names[0]}: layers is None. Pass layers, such as a fitted network's layers_."
        )
    options: dict[str, dict[str, Any]] = {str(number): {} for number in range(len(layers))}
    for name in names:
        number, _, option = name.removeprefix("layers__").partition("__")
        if number not in options or not option:
            raise ValueError(
                f"cannot set {name}: write layers__N__option, with N from 0 to {len(layers) - 1}"
            )
        options[number][option] = params[name]
    changed = [clone(layer).set_params(**own) for layer, own in zip(layers, options.values(), strict=True)]
    return {name: value for name, value in params.items() if name not in names} | {"layers": changed}


def _extent(sizes: object, n_axes: int, name: str) -> tuple[int, ...]:
    """(height, width), where a series has height 1."""
    values = sizes if isinstance(sizes, tuple | list) else (sizes,) * n_axes
    if len(values) != n_axes:
        raise ValueError(f"{name} must have {n_axes} size(s), like the first layer's window, got {sizes!r}")
    return (1,) * (2 - n_axes) + tuple(as_integer(value, name) for value in values)


def _layer_options(layer: Layer, n_axes: int) -> Options:
    options = checked_options(Layer.__init__, vars(layer))
    if layer.whiten is None and layer.n_components is not None:
        raise ValueError("n_components needs whiten='pca' or 'zca'")
    for name in _EXTENTS:
        if name not in ("readout", "levels") or getattr(layer, name) is not None:
            options[name] = _extent(getattr(layer, name), n_axes, name)
    return options | {"coder": coder_options(_default_coder() if layer.coder is None else layer.coder)}


def layers_options(layers: object) -> tuple[list[Options], int]:
    """The checked options, and the number of axes that the windows have."""
    if (
        not isinstance(layers, tuple | list)
        or not layers
        or not all(isinstance(item, Layer) for item in layers)
    ):
        raise ValueError(f"layers must be None or a list of at least one Layer, got {layers!r}")
    window = layers[0].window
    if not isinstance(window, tuple | list) or len(window) not in (1, 2):
        raise ValueError(f"layers[0]: window must be (height, width) or (time,), got {window!r}")
    converted = []
    for number, layer in enumerate(layers):
        try:
            converted.append(_layer_options(layer, len(window)))
        except ValueError as error:
            raise ValueError(f"layers[{number}]: {error}") from None
    return converted, len(window)


def layers_from(options: Options, n_axes: int) -> tuple[Layer, ...]:
    """The layers among a network's options."""
    for layer in options["layers"]:
        layer.update({name: layer[name][-n_axes:] for name in _EXTENTS if name in layer})
    return tuple(Layer(**layer | {"coder": coder_from(layer["coder"])}) for layer in options["layers"])
