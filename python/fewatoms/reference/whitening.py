"""ZCA and PCA whitening."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def whitening(
    X: NDArray[Any],
    method: str = "zca",
    n_components: int | None = None,
    regularization: float = 0.0,
    power: float = 0.5,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The mean and the matrix for which ``(X - mean) @ matrix`` is white.

    Without regularization, X needs full rank and features of like units.
    """
    mean = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
    centered = X - mean
    variances, axes = np.linalg.eigh(centered.T @ centered / (len(X) - 1))
    scales = (variances.clip(0) + regularization * variances.mean()) ** -power
    axes, scales = axes[:, ::-1][:, :n_components], scales[::-1][:n_components]
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(scales))])
    return mean, axes * scales if method == "pca" else (axes * scales) @ axes.T
