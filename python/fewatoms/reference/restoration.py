"""Denoising by sparse codes (Elad and Aharon) and by ridge regressions among like patches (Herbreteau and
Kervrann), and inpainting by the same regressions.

An image is (height, width, channels). Its noise is white and given, and its gaps are thin.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .coding import omp
from .dictionary_learning import online_dictionary

Array: TypeAlias = NDArray[Any]


def _cosines(count: int, size: int) -> Array:
    waves = np.cos(np.pi / count * np.outer(np.arange(count), np.arange(size) + 0.5))
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    unit: Array = waves / np.linalg.norm(waves, axis=1, keepdims=True)
    return unit


def _patches(image: Array, side: int) -> Array:
    """(y, x, channel, side, side)"""
    return sliding_window_view(image, (side, side), axis=(0, 1))


def _corners(patches: Array, stride: int) -> list[tuple[int, ...]]:
    return list(itertools.product(*(sorted({*range(0, n, stride), n - 1}) for n in patches.shape[:2])))


def _average(shape: tuple[int, ...], side: int, estimates: Iterable[tuple[Any, Array, float]]) -> Array:
    arch = np.sin(np.pi * np.arange(1, side + 1) / (side + 1))
    taper = np.outer(arch, arch)
    sums, weights = np.zeros((shape[2], *shape[:2])), np.zeros(shape[:2])
    for (y, x), patch, weight in estimates:
        sums[:, y : y + side, x : x + side] += weight * taper * patch.reshape(-1, side, side)
        weights[y : y + side, x : x + side] += weight * taper
    return np.moveaxis(sums / weights, 0, 2)


def _coding_pass(noisy: Array, slack: float) -> Array:
    """The noise has a variance of 1."""
    channels = noisy.shape[2]
    side = 8 if channels == 1 else 6
    patches = _patches(noisy, side)
    means = patches.mean(axis=(3, 4), keepdims=True)
    X = (patches - means).reshape(*patches.shape[:2], -1)
    error = X.shape[2] + slack * np.sqrt(2 * X.shape[2])

    def code(rows: Array, atoms: Array) -> Array:
        return omp(rows, atoms, max_squared_error=error, select="residual")

    waves = [_cosines(side if c else 2 * side, side) for c in range(channels)]
    D = np.vstack([np.kron(c, np.kron(w, w)[1:]) for c, w in zip(np.eye(channels), waves, strict=True)])
    detailed = np.random.default_rng(0).permutation(X[np.square(X).sum(axis=2) > error])[: 80 * len(D)]
    if len(detailed) >= 8 * len(D):
        D = online_dictionary(np.array_split(detailed, len(detailed) // (4 * len(D))), D, code)
    corners = _corners(patches, 2)
    Y = code(np.array([X[corner] for corner in corners]), D)
    rebuilt = (Y @ D).reshape(-1, *patches.shape[2:]) + [means[corner] for corner in corners]
    return _average(noisy.shape, side, zip(corners, rebuilt, 1 / (1 + (Y != 0).sum(axis=1)), strict=True))


def _regress(guide: Array, noisy: Array, variance: float) -> tuple[Array, Array]:
    """Stacks are (patch, channel, pixel), centred. Returns the estimates, and the noise that each keeps."""
    count, channels, _ = guide.shape
    # The mirror that swaps the first channel with the colour that varies most, after four power iterations.
    scatter = np.einsum("icp,ikp->ck", guide, guide) + 1e-12 * np.eye(channels)
    leading = np.linalg.matrix_power(scatter, 4)[0]
    normal = leading / np.linalg.norm(leading) + np.eye(channels)[0]
    mirror = np.eye(channels) - 2 * np.outer(normal, normal) / (normal @ normal)
    guide, noisy, result = mirror @ guide, mirror @ noisy, np.zeros(guide.shape)
    gains = np.full(count, 0.3 / count)
    for part in [slice(0, 1), slice(1, channels)][:channels]:
        G = guide[:, part].reshape(count, -1)
        mix = np.linalg.solve(G @ G.T + variance * G.shape[1] * np.eye(count), G @ G.T)
        result[:, part] = np.tensordot(mix, noisy[:, part], 1)
        gains += np.square(mix).sum(axis=1)
    return mirror @ result, gains


def _ridge_pass(
    noisy: Array, guide: Array, stacking: tuple[int, ...], variance: float, most_share: float = np.inf
) -> Array:
    side, stride, count, reach = stacking
    guides, patches = _patches(guide, side), _patches(noisy, side)

    def estimates() -> Iterator[tuple[Any, Array, float]]:
        for y, x in _corners(patches, stride):
            top, left = max(0, y - reach), max(0, x - reach)
            distances = np.square(guides[top : y + reach, left : x + reach] - guides[y, x]).sum(
                axis=(2, 3, 4)
            )
            distances[y - top, x - left] = -1
            down, across = np.divmod(distances.argsort(axis=None)[:count], distances.shape[1])
            G, N = (p[top + down, left + across].reshape(len(down), -1, side**2) for p in (guides, patches))
            mean = N.mean(axis=(0, 2), keepdims=True)
            G = G - G.mean(axis=(0, 2), keepdims=True)
            result, gains = _regress(G, N - mean, min(variance, most_share * (np.mean(G**2) + 1e-16)))
            yield from zip(
                np.column_stack([top + down, left + across]), result + mean, 1 / gains, strict=True
            )

    return _average(noisy.shape, side, estimates())


def denoise(image: Array, sigma: float, refine: bool = True) -> Array:
    """The twin of :func:`fewatoms.denoise`."""
    colours = _cosines(image.shape[2], image.shape[2])
    noisy = image @ colours.T / sigma
    estimate = coded = _coding_pass(noisy, 0.3 if refine else 1.2)
    rounds = [((11, 7, 32, 20), 1), ((8, 6, 48, 20), 0.8), ((6, 4, 64, 20), 0.65)]
    for stacking, returned in rounds if refine else []:
        estimate = _ridge_pass(estimate + returned * (noisy - estimate), estimate, stacking, 0.62)
    result: Array = (0.9 * estimate + 0.1 * coded) @ colours * sigma
    return np.clip(result, image.min(axis=(0, 1)), image.max(axis=(0, 1)), out=result)


def _laplacian(image: Array) -> Array:
    wide = np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge")
    excess: Array = 4 * image - wide[2:, 1:-1] - wide[:-2, 1:-1] - wide[1:-1, 2:] - wide[1:-1, :-2]
    return excess


def _smooth_fill(image: Array, known: Array, stiffness: float, steps: int) -> Array:
    """The least stiffness ‖Δu‖² + ‖∇u‖², by conjugate gradients."""

    def force(u: Array) -> Array:
        return np.where(known, 0, _laplacian(stiffness * _laplacian(u) + u))

    u = np.where(known, image, image.mean(axis=(0, 1), where=known))
    direction = slope = force(u)
    for _ in range(steps):
        push = force(direction)
        length = np.sum(slope**2) / np.sum(direction * push)
        u, before, slope = u - length * direction, slope, slope - length * push
        direction = slope + np.sum(slope**2) / np.sum(before**2) * direction
    return u


def inpaint(image: Array, known: Array) -> Array:
    """The twin of :func:`fewatoms.inpaint`. `known` has the image's shape."""
    estimate = previous = _smooth_fill(image, known, 10, 200)
    views = estimate, estimate.swapaxes(0, 1)
    contrast = np.mean([np.mean((u[apart:] - u[:-apart]) ** 2) for u in views for apart in (4, 5)])
    for turn, share in enumerate(np.geomspace(0.36, 0.01, 12)):
        fitted = _ridge_pass(estimate, estimate, (8, 5 + turn % 2, 32, 16), share * contrast, 4 * share)
        fitted -= (0.5 if image.shape[2] == 1 else 0.3) * _smooth_fill(fitted - estimate, known, 0, 20)
        estimate, previous = np.where(known, image, fitted + 0.7 * (fitted - previous)), fitted
    seen = np.where(known, image, np.nan)
    result: Array = np.where(known, image, fitted)
    return np.clip(result, np.nanmin(seen, axis=(0, 1)), np.nanmax(seen, axis=(0, 1)), out=result)
