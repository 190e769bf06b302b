"""The local layer of the bidirectional network, on maps of shape (n, height, width, channels).

The core also shrinks large images, and brings their values, but for wild ones, to the range from -1 to 1.
"""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .bidirectional import BidirectionalNetwork
from .deep import DeepLayer
from .whitening import whitening

Array: TypeAlias = NDArray[Any]


def _thumbnails(maps: Array, side: int) -> Array:
    """The means of side × side blocks, and then their deviations."""
    down, across = (np.arange(1, side) * size // side for size in maps.shape[1:3])
    blocks = [block for band in np.split(maps, down, 1) for block in np.split(band, across, 2)]
    return np.hstack([measure(block, axis=(1, 2)) for measure in (np.mean, np.std) for block in blocks])


def ordered_filters(signals: Array, side: int) -> Array:
    """A growing grid with lateral updates orders itself, and then seeds one without them."""
    start, width = len(signals) // 8, signals.shape[1]
    rough = BidirectionalNetwork([(side // 2, side // 2)], width, shared_response=True)
    rough.partial_fit(signals[:start])
    rough.grow([(side, side)])
    rough.partial_fit(signals[start : len(signals) // 2])
    fine = BidirectionalNetwork([(side, side)], width, lateral=0)
    fine.partial_fit(np.vstack([rough.layers[0].bottom_up, signals]))
    return fine.layers[0].bottom_up


def _compete(n_winners: int, signals: Array, filters: Array) -> Array:
    """A single winner responds with its product, and several with their lead over the best loser."""
    products = signals @ filters.T
    best_loser = np.sort(products)[:, -n_winners - 1, None]
    threshold = best_loser if n_winners > 1 else 0
    return np.where(products > best_loser, np.maximum(products - threshold, 0), 0)


def filter_map(window: int, pools: int, n_winners: int, filters: Array, **learned: Any) -> DeepLayer:
    """A layer of the deep network whose atoms compete for each window."""
    options = SimpleNamespace(
        window=window, stride=1, blocks=1, dilation=1, smooth=False, contrast_floor=0.05
    )
    vars(options).update(pooling="bilinear", pool=1, readout=pools, sqrt=True)
    return DeepLayer(options, partial(_compete, n_winners), filters, **learned)


def learn_filter_map(maps: Array, rng: np.random.Generator, windows_per_cell: int = 400) -> DeepLayer:
    window, side, pools, n_winners = (5, 8, 5, 1) if maps.shape[3] == 1 else (4, 16, 4, 6)
    layer = filter_map(window, pools, n_winners, np.empty(0))
    windows = np.concatenate(layer.cut(maps))
    sample = rng.choice(windows[np.ptp(windows, axis=1) > 0], windows_per_cell * side**2)
    layer.epsilon = layer.options.contrast_floor * sample.var(axis=1).mean()
    sample = (sample - sample.mean(axis=1, keepdims=True)) / np.sqrt(
        sample.var(axis=1)[:, None] + layer.epsilon
    )
    mean, layer.matrix = whitening(sample, regularization=0.25)
    signals = (sample - mean) @ layer.matrix
    layer.mean = np.zeros_like(mean)  # So that a flat window gets no response.
    layer.scale = 1 / np.linalg.norm(signals, axis=1).mean()
    layer.atoms = ordered_filters(signals, side)
    return layer


def _responses(filters: DeepLayer, maps: Array) -> Array:
    pooled = filters.pool(filters.encode(maps), filters.shares(maps.shape[1:], readout=True))
    return filters.activate(pooled).reshape(len(maps), -1)


@dataclass
class LocalLayer:
    """From maps to the features that the first grid learns, and back."""

    filters: DeepLayer
    projection: Array
    offsets: Array
    decoder: Array
    mean_map: Array

    @classmethod
    def learn(cls, maps: Array, filters: DeepLayer) -> Self:
        count, power = (256, 0.2) if maps.shape[3] == 1 else (512, 0.3)
        pooled, thumbnails = _responses(filters, maps), _thumbnails(maps, filters.options.readout)
        _, lengths, axes = np.linalg.svd(pooled - pooled.mean(axis=0), full_matrices=False)
        rank = min(count, np.count_nonzero(lengths > 1e-3 * lengths[0]))
        whitened = axes[:rank].T * (lengths[:rank] / lengths[0]) ** (-2 * power)
        variance = max(thumbnails.var(axis=0).sum(), 1e-4 * thumbnails.shape[1])
        gain = np.sqrt(0.2 * (pooled @ whitened).var(axis=0).sum() / variance)
        odd = 2 * np.arange(count + thumbnails.shape[1]) + 1
        cosines = np.sqrt(2 / len(odd)) * np.cos(np.pi * np.outer(odd, odd) / (4 * len(odd)))
        projection = np.vstack([whitened @ cosines[:rank], gain * cosines[count:]])

        features, rows = np.hstack([pooled, thumbnails]) @ projection, maps.reshape(len(maps), -1)
        centered = features - features.mean(axis=0)
        gram = centered.T @ centered
        gram += 0.05 * gram.diagonal().mean() * np.eye(len(gram))
        decoder = np.linalg.solve(gram, centered.T @ rows)
        return cls(filters, projection, -features.mean(axis=0), decoder, rows.mean(axis=0))

    def features(self, maps: Array) -> Array:
        parts = _responses(self.filters, maps), _thumbnails(maps, self.filters.options.readout)
        return np.asarray(np.hstack(parts) @ self.projection + self.offsets)

    def maps(self, features: Array) -> Array:
        """The flattened maps that rows of features stand for."""
        return np.asarray(self.mean_map + features @ self.decoder)
