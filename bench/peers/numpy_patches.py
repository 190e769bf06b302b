"""Patches in plain NumPy, and the usual denoising recipe around someone else's learner and coder."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def extract(image, side):
    return sliding_window_view(image, (side, side)).reshape(-1, side * side)


def sample(image, side, count):
    windows = sliding_window_view(image, (side, side))
    places = np.random.default_rng().choice(windows.shape[0] * windows.shape[1], count, replace=False)
    return windows[np.divmod(places, windows.shape[1])].reshape(count, -1)


def rebuild(patches, shape, side):
    down, across = shape[0] - side + 1, shape[1] - side + 1
    grid = patches.reshape(down, across, side, side)
    sums = np.zeros(shape, patches.dtype)
    for i, j in np.ndindex(side, side):
        sums[i : i + down, j : j + across] += grid[:, :, i, j]
    return sums / np.outer(
        np.convolve(np.ones(down), np.ones(side)), np.convolve(np.ones(across), np.ones(side))
    )


def denoise(image, sigma, learn, code):
    """learn(patches, error) gives the atoms, and code(patches, atoms, error) the codes."""
    patches = extract(image, 8)
    means = patches.mean(axis=1, keepdims=True)
    patches = patches - means
    error = 64 * (1.15 * sigma) ** 2
    atoms = learn(patches, error)
    return rebuild(code(patches, atoms, error) @ atoms + means, image.shape, 8)
