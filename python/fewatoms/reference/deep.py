"""The deep sparse-coded network of Gwon, Cha and Kung, on maps of shape (n, height, width, channels).

Windows and codes have the shape (n, positions, values). A series is a map of height 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .coding import lasso, omp
from .dictionary_learning import online_dictionary
from .whitening import whitening

Array: TypeAlias = NDArray[Any]
Head: TypeAlias = tuple[Array, Array]  # weights (n_features, n_outputs) and bias
Scale: TypeAlias = tuple[Array, Array]  # offsets and gains

_KNEE = 0.003


def _pair(sizes: Any) -> tuple[int, ...]:
    return (sizes, sizes) if isinstance(sizes, int) else (1, *sizes)[-2:]


def _scaled(values: Array, scale: Scale | None) -> Array:
    return values if scale is None else ((values - scale[0]) * scale[1]).astype(np.result_type(values, 1.0))


def _standardizer(values: Array, least_deviation: float = 0) -> Scale:
    columns = values.reshape(-1, values.shape[-1])
    return columns.mean(axis=0), 1 / (columns.std(axis=0) + least_deviation)


def _measures(maps: Array) -> Array:
    """Each channel's mean, and the logarithms of its variance and its mean squared step."""
    steps = sum(np.square(np.diff(maps, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
    spreads = np.log(1e-6 + np.stack([maps.var(axis=(1, 2)), steps / maps[0, ..., 0].size], axis=2))
    return np.dstack([maps.mean(axis=(1, 2)), spreads]).reshape(len(maps), -1)


def unit(rows: Array) -> Array:
    scaled: Array = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return scaled


@dataclass
class DeepLayer:
    """A ``fewatoms.Layer`` with what it has learned. ``code(X, D)`` returns dense codes."""

    options: Any
    code: Callable[[Array, Array], Array]
    atoms: Array
    epsilon: float = 0.0
    mean: Array | None = None
    matrix: Array | None = None
    scale: float = 1.0
    channels: Scale | None = None
    level_channels: Scale | None = None
    level_measures: Scale | None = None

    @classmethod
    def of(cls, options: Any, atoms: Array, **learned: Any) -> Self:
        params = options.coder.get_params() if options.coder else {"alpha": 0.1}
        return cls(options, partial(lasso if "alpha" in params else omp, **params), atoms, **learned)

    def indices(self, shape: tuple[int, ...]) -> Array:
        """For each row and column of windows, where their values lie in a flattened map of this shape."""
        options = self.options
        window, dilation = _pair(options.window), options.dilation
        span = window[0], (window[1] - 1) * dilation + (dilation if options.smooth else 1)
        rows, cols = (
            np.add.outer(np.arange(blocks) * (size // blocks), np.arange(0, size // blocks - side + 1, step))
            for size, side, step, blocks in zip(
                shape[:2], span, _pair(options.stride), _pair(options.blocks), strict=True
            )
        )
        flat = np.arange(np.prod(shape)).reshape(shape)
        corners = flat[rows.reshape(-1, 1), cols.ravel(), :1]
        indices: Array = corners + flat[: window[0], : window[1] * dilation : dilation].ravel()
        return indices

    def cut(self, maps: Array) -> Array:
        maps = _scaled(maps, self.channels)
        if self.options.smooth:  # No window reaches the steps that wrap around.
            maps = np.mean([np.roll(maps, -step, axis=2) for step in range(self.options.dilation)], axis=0)
        indices = self.indices(maps.shape[1:])
        return maps.reshape(len(maps), -1).take(indices.reshape(-1, indices.shape[2]), axis=1)

    def levels(self, maps: Array) -> Array:
        """The means of the cells, and each measure shared between two of nine knots."""
        if self.options.levels is None:
            return np.empty((len(maps), 0), self.atoms.dtype)
        means = maps = _scaled(_scaled(maps, self.channels), self.level_channels)
        for axis, count in enumerate(_pair(self.options.levels), 1):
            cells = np.split(means, np.arange(1, count) * maps.shape[axis] // count, axis)
            means = np.stack([cell.mean(axis) for cell in cells], axis)
        places = np.clip(2 * _scaled(_measures(maps), self.level_measures) + 4, 0, 8)
        shares = np.maximum(1 - np.abs(places[..., None] - np.arange(9)), 0)
        return np.hstack([means.reshape(len(maps), -1), shares.reshape(len(maps), -1)])

    def contrast(self, windows: Array) -> Array | float:
        if self.options.contrast_floor is None:
            return 1.0
        deviations: Array = np.sqrt(windows.var(axis=2, keepdims=True) + self.epsilon)
        return deviations

    def signals(self, maps: Array) -> Array:
        x = self.cut(maps)
        if self.options.contrast_floor is not None:
            x = (x - x.mean(axis=2, keepdims=True)) / self.contrast(x)
        if self.matrix is not None:
            x = ((x - self.mean).reshape(-1, x.shape[2]) @ self.matrix).reshape(*x.shape[:2], -1)
        return x * self.scale

    def encode(self, maps: Array) -> Array:
        x = self.signals(maps)
        return self.code(x.reshape(-1, x.shape[2]), self.atoms).reshape(*x.shape[:2], -1)

    def shares(self, shape: tuple[int, ...], readout: bool) -> Array:
        """(rows of cells, columns of cells, positions): how much of each position goes to each cell."""
        counts = self.indices(shape).shape[:2]
        cells = [-(-count // pool) for count, pool in zip(counts, _pair(self.options.pool), strict=True)]
        if readout and self.options.readout is not None:
            cells = list(_pair(self.options.readout))
        by_axis = []
        for count, n_cells in zip(counts, cells, strict=True):
            centres, numbers = (np.arange(count) + 0.5) * n_cells / count, np.arange(n_cells)[:, None]
            if self.options.pooling == "bilinear":
                by_axis.append(np.maximum(1 - np.abs(np.clip(centres - 0.5, 0, n_cells - 1) - numbers), 0))
            else:
                by_axis.append(1.0 * (np.floor(centres) == numbers))
        return np.kron(by_axis[0], by_axis[1]).reshape(*cells, -1)

    def pool(self, y: Array, shares: Array) -> Array:
        """Before the square root."""
        groups = shares.reshape(-1, y.shape[1])
        if self.options.pooling == "max":
            z = np.stack([y[:, group > 0].max(axis=1) for group in groups], axis=1)
        else:
            z = (groups / groups.sum(axis=1, keepdims=True)).astype(y.dtype) @ y
        return z.reshape(len(y), *shares.shape[:2], -1)

    def activate(self, z: Array) -> Array:
        root: Array = np.sign(z) * (np.sqrt(np.abs(z) + _KNEE**2) - _KNEE) if self.options.sqrt else z
        return root

    def put_back(self, y: Array, shares: Array, correction: Array) -> Array:
        """y* − y, for z* = z + correction (Figure 3). A mean is corrected through all of its members."""
        z = self.pool(y, shares)
        target = self.activate(z) + correction.reshape(z.shape)
        if self.options.sqrt:
            target *= np.abs(target) + 2 * _KNEE
        return self.unpool(y, shares, target - z)

    def differentiate_pool(self, y: Array, shares: Array, by_map: Array) -> Array:
        """∂loss/∂y, from the derivative by the activated map."""
        z = self.pool(y, shares)
        by_z = by_map.reshape(z.shape)
        if self.options.sqrt:
            by_z = by_z / (2 * np.sqrt(np.abs(z) + _KNEE**2))
        if self.options.pooling != "max":
            by_z = by_z / shares.sum(axis=2, keepdims=True)
        return self.unpool(y, shares, by_z)

    def unpool(self, y: Array, shares: Array, changes: Array) -> Array:
        """Hands each cell's change to its first maximum, or to all its members by their shares."""
        groups = shares.reshape(-1, y.shape[1]).astype(y.dtype)
        changes = changes.reshape(len(y), len(groups), -1).astype(y.dtype)
        if self.options.pooling != "max":
            spread: Array = groups.T @ changes
            return spread
        difference = np.zeros_like(y)
        for cell, group in enumerate(groups):
            members = np.flatnonzero(group)
            first_maxima = members[y[:, members].argmax(axis=1, keepdims=True)]
            np.put_along_axis(difference, first_maxima, changes[:, cell, None], axis=1)
        return difference

    def correct_map(self, maps: Array, residuals: Array) -> Array:
        """z* − z for the input, where z* = y* D with the preprocessing undone and overlaps averaged."""
        changes = residuals / self.scale
        if self.matrix is not None:
            changes = changes @ np.linalg.pinv(self.matrix, rcond=1e-10)
        changes = changes * self.contrast(self.cut(maps))
        coverage = np.bincount(self.indices(maps.shape[1:]).ravel(), minlength=maps[0].size)
        averages: Array = self.overlap(maps, changes) / np.maximum(coverage, 1).astype(changes.dtype)
        return averages

    def differentiate_signals(self, maps: Array, by_signals: Array) -> Array:
        """∂loss/∂maps."""
        by_windows = by_signals * self.scale
        if self.matrix is not None:
            by_windows = by_windows @ self.matrix.T
        if self.options.contrast_floor is not None:
            windows = self.cut(maps)
            deviations = self.contrast(windows)
            normalized = (windows - windows.mean(axis=2, keepdims=True)) / deviations
            along = (by_windows * normalized).mean(axis=2, keepdims=True)
            by_windows = (
                by_windows - by_windows.mean(axis=2, keepdims=True) - along * normalized
            ) / deviations
        return self.overlap(maps, by_windows)

    def overlap(self, maps: Array, windows: Array) -> Array:
        """The sum of `windows`, each in its place in a flattened map."""
        indices = self.indices(maps.shape[1:]).ravel()
        return np.array(
            [np.bincount(indices, values.ravel(), maps[0].size) for values in windows], windows.dtype
        )


def deep_layers(model: Any) -> list[DeepLayer]:
    """The layers of a fitted estimator."""
    parts = zip(model.layers_, model.dictionaries_, model.preprocessing_, strict=True)
    return [DeepLayer.of(options, atoms, **steps) for options, atoms, steps in parts]


def _map_above(layer: DeepLayer, maps: Array, y: Array, readout: bool = False) -> Array:
    return layer.activate(layer.pool(y, layer.shares(maps.shape[1:], readout)))


def first_map(maps: Array, layers: Sequence[DeepLayer]) -> Array:
    """What the head's convolutions read."""
    return _map_above(layers[0], maps, layers[0].encode(maps))


def deep_pretrain(
    maps: Array, layers: Sequence[Any], n_epochs: int = 3, seed: int = 0, scale_channels: bool = True
) -> list[DeepLayer]:
    """Section 3.2.1, for a list of ``fewatoms.Layer``, on all windows, blank ones too."""
    rng, inputs = np.random.default_rng(seed), maps
    learned: list[DeepLayer] = []
    for options in layers:
        layer = DeepLayer.of(options, np.empty(0))
        if options.from_input or not learned:
            maps = inputs
            layer.channels = _standardizer(maps) if scale_channels and maps.shape[3] > 1 else None
        if options.levels is not None:
            scaled = _scaled(maps, layer.channels)
            layer.level_channels = _standardizer(scaled)
            layer.level_measures = _standardizer(_measures(_scaled(scaled, layer.level_channels)), 0.01)
        layer.epsilon = (options.contrast_floor or 0) * float(layer.cut(maps).var(axis=2).mean())
        if options.whiten:
            settings = options.n_components, options.whiten_regularization, options.whiten_power
            layer.mean, layer.matrix = whitening(
                np.concatenate(layer.signals(maps)), options.whiten, *settings
            )
        layer.scale = 1 / float(np.linalg.norm(layer.signals(maps), axis=2).mean())
        x = rng.permutation(np.concatenate(layer.signals(maps)))
        batches = np.array_split(x, -(-len(x) // 256)) * n_epochs
        layer.atoms = online_dictionary(batches, unit(x[x.any(axis=1)][: options.n_atoms]), layer.code)
        learned.append(layer)
        maps = _map_above(layer, maps, layer.encode(maps))
    return learned


def step_up(layer: DeepLayer, maps: Array, is_last: bool) -> tuple[Array, Array, Array]:
    """The layer's codes, its features, and the input of the next layer."""
    y = layer.encode(maps)
    is_read = layer.options.readout is not None or is_last
    z = _map_above(layer, maps, y, readout=True) if is_read else y[:, :0]
    return y, z.reshape(len(y), -1), y[:, :0] if is_last else _map_above(layer, maps, y)


def ends_a_branch(layer: DeepLayer, layers: Sequence[DeepLayer]) -> bool:
    """Whether no other layer reads the map of this one."""
    return not any(below is layer and not above.options.from_input for below, above in pairwise(layers))


def forward(maps: Array, layers: Sequence[DeepLayer]) -> list[tuple[Array, Array, Array]]:
    """For each layer: its input, its codes and its features."""
    steps, below = [], maps
    for layer in layers:
        is_last = ends_a_branch(layer, layers)
        y, z, above = step_up(layer, below, is_last)
        steps.append((below, y, z))
        below = maps if is_last else above
    return steps


def deep_features(maps: Array, layers: Sequence[DeepLayer], mirror: bool = False) -> Array:
    """φ, of shape (n, n_features)."""
    features = np.hstack([z for _, _, z in forward(maps, layers)] + [layers[0].levels(maps)])
    return (features + deep_features(maps[:, :, ::-1], layers)) / 2 if mirror else features


def feature_gains(features: Array) -> Array:
    """What standardizes each feature, without blowing up the rare ones."""
    variances = features.var(axis=0)
    return np.asarray(1 / np.sqrt(variances + 0.1 * variances.mean()))


def deep_head(features: Array, targets: Array, ridge: float, gain: Array | None = None) -> Head:
    """Section 3.2.2: least squares on standardized features, for targets such as one-hot rows.

    By default the `gain` that standardizes them is their own. A network with levels has its own gains.
    """
    mean = features.mean(axis=0)
    gain = feature_gains(features) if gain is None else gain
    z = (features - mean) * gain
    if len(z) < len(mean):  # The dual system is the smaller.
        solution = z.T @ np.linalg.solve(z @ z.T + ridge * np.eye(len(z)), targets - targets.mean(axis=0))
    else:
        solution = np.linalg.solve(z.T @ z + ridge * np.eye(len(mean)), z.T @ targets)
    weights = gain[:, None] * solution
    return weights, targets.mean(axis=0) - mean @ weights
