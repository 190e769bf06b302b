"""The convolutions in a deep network's head, on maps of shape (n, height, width, atoms).

A kernel has a row for each value of a window, and one for the bias.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .deep import Array


class _Stage(NamedTuple):
    side: int
    padding: int
    pool: int | None  # Maxima of so many positions along each axis, or else the mean of all.
    rectifies: bool


_STAGES = (
    _Stage(1, 0, 1, False),
    _Stage(3, 0, 2, True),
    _Stage(3, 1, 1, True),
    _Stage(3, 1, None, True),
    _Stage(1, 0, 1, False),
)
_WIDTHS = 48, 64, 96, 96


def _window_cells(stage: _Stage, shape: Sequence[int]) -> Array:
    """(rows, columns, cells of a window), with -1 for the padding."""
    cells = np.pad(np.arange(shape[1] * shape[2]).reshape(shape[1:3]), stage.padding, constant_values=-1)
    window = tuple(stage.side if size >= stage.side else 1 for size in cells.shape)
    views = np.lib.stride_tricks.sliding_window_view(cells, window)
    return views.reshape(*views.shape[:2], -1)


def _pool(stage: _Stage, units: Array) -> tuple[Array, Array, Array]:
    """The pooled map, the cell of each position, and the slope of that cell by each of its units."""
    n, height, width, channels = units.shape
    flat = units.reshape(n, -1, channels)
    flat, slopes = (np.maximum(flat, 0), 1.0 * (flat > 0)) if stage.rectifies else (flat, np.ones_like(flat))
    if stage.pool is None:
        return flat.mean(axis=1)[:, None, None], np.zeros(height * width, int), slopes / (height * width)
    rows, cols = (np.arange(size) * -(-size // stage.pool) // size for size in (height, width))
    owners = np.add.outer(rows * (cols[-1] + 1), cols).ravel()
    members = [flat[:, owners == cell] for cell in range(owners[-1] + 1)]
    for cell, values in enumerate(members):
        slopes[:, owners == cell] *= np.arange(values.shape[1])[:, None] == values.argmax(axis=1)[:, None]
    pooled = np.stack([values.max(axis=1) for values in members], axis=1)
    return pooled.reshape(n, rows[-1] + 1, -1, channels), owners, slopes


def _forward(maps: Array, kernels: Sequence[Array]) -> tuple[Array, list[tuple[Array, ...]]]:
    kept: list[tuple[Array, ...]] = []
    for stage, kernel in zip(_STAGES, kernels, strict=True):
        cells = _window_cells(stage, maps.shape)
        padded = np.pad(maps.reshape(len(maps), -1, maps.shape[3]), [(0, 0), (0, 1), (0, 0)])
        windows = padded[:, cells].reshape(-1, len(kernel) - 1)
        units = (windows @ kernel[:-1] + kernel[-1]).reshape(len(maps), *cells.shape[:2], -1)
        maps, owners, slopes = _pool(stage, units)
        kept.append((padded, cells, windows, owners, slopes))
    return maps[:, 0, 0], kept


def deep_convolutions(maps: Array, kernels: Sequence[Array]) -> Array:
    """The outputs, of shape (n, n_outputs)."""
    return _forward(maps, kernels)[0]


def differentiate_convolutions(
    maps: Array, kernels: Sequence[Array], by_outputs: Array
) -> tuple[Array, list[Array]]:
    """∂loss/∂maps and ∂loss/∂kernels."""
    by_maps, by_kernels = by_outputs[:, None], []
    for kernel, (padded, cells, windows, owners, slopes) in zip(
        kernels[::-1], _forward(maps, kernels)[1][::-1], strict=True
    ):
        by_units = (by_maps[:, owners] * slopes).reshape(len(windows), -1).astype(windows.dtype)
        by_kernels.append(np.vstack([windows.T @ by_units, by_units.sum(axis=0)]))
        by_windows = (by_units @ kernel[:-1].T).reshape(len(maps), cells.size, -1)
        by_maps = np.eye(padded.shape[1], dtype=windows.dtype)[:-1, cells.ravel()] @ by_windows
    return by_maps.reshape(maps.shape), by_kernels[::-1]


def _orthogonalized(step: Array) -> Array:
    step = np.divide(step, np.linalg.norm(step))
    for _ in range(4):
        gram = step.T @ step
        step = 3.4445 * step + step @ (2.0315 * gram @ gram - 4.775 * gram)
    return step


def _disturbed(one: Array, rng: np.random.Generator) -> Array:
    """A map moved by up to one cell, without a patch and a tenth of its atoms."""
    height, width, channels = one.shape
    down, right = (rng.integers(3) if size > 3 else 1 for size in (height, width))
    moved = np.pad(one, [(1, 1), (1, 1), (0, 0)])[down : down + height, right : right + width]
    tall, wide = max(height // 3, 1), width // 3
    top, left = rng.integers(height) - tall // 2, rng.integers(width) - wide // 2
    moved[max(top, 0) : top + tall, max(left, 0) : left + wide] = 0
    thinned: Array = moved * (rng.random(channels) >= 0.1) / 0.9
    return thinned


def deep_train_convolutions(maps: Array, targets: Array, n_epochs: int = 16, seed: int = 0) -> list[Array]:
    """Muon on the cross-entropy, for one-hot targets."""
    rng = np.random.default_rng(seed)
    means, variances = maps.mean(axis=(0, 1, 2)), maps.var(axis=(0, 1, 2))
    gains = 1 / np.sqrt(variances + 0.1 * variances.mean())
    kernels, shape = [], maps.shape
    for stage, width in zip(_STAGES, (*_WIDTHS, targets.shape[1]), strict=True):
        cells = _window_cells(stage, shape)
        size = cells.shape[2] * shape[3]
        kernels.append(np.pad(rng.normal(0, np.sqrt(0.5 / size), (size, width)), [(0, 1), (0, 0)]))
        shape = _pool(stage, np.zeros((1, *cells.shape[:2], width)))[0].shape
    momenta = [np.zeros_like(kernel) for kernel in kernels]
    orders = [rng.permutation(len(maps)) for _ in range(n_epochs)]
    each = min(-(-len(maps) // 6), 96)
    batches = [order[first : first + each] for order in orders for first in range(0, len(maps), each)]
    for step, batch in enumerate(batches):
        shown = np.array([_disturbed((one - means) * gains, rng) for one in maps[batch]])
        logits = deep_convolutions(shown, kernels)
        shares = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        errors = shares - 0.9 * targets[batch] - 0.1 * targets.mean(axis=0)
        gradients = differentiate_convolutions(shown, kernels, errors)[1]
        rate = 0.03 * min((step + 1) / (0.05 * len(batches)), 1 - step / len(batches))
        for kernel, momentum, gradient in zip(kernels, momenta, gradients, strict=True):
            momentum[:] = 0.85 * momentum + gradient
            kernel -= rate * (_orthogonalized(0.85 * momentum + gradient) + 0.05 * kernel)
    kernels[0][:-1] *= gains[:, None]
    kernels[0][-1] -= means @ kernels[0][:-1]
    return kernels
