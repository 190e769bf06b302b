"""Real patches and noisy images for the dictionary benchmarks."""

import functools

import numpy as np
from PIL import Image

import fewatoms as fa

N_TRAIN = 102_400  # 200 batches of 512
N_HELD_OUT = 10_000
# Features: atoms. The lasso's alpha is 1.2 / √features, as Mairal et al. chose it.
ATOMS = {64: 256, 108: 432}


def alpha_for(n_features):
    return 1.2 / n_features**0.5


def grey_images(folder):
    return [np.asarray(Image.open(path).convert("L")) for path in sorted(folder.iterdir())]


@functools.cache
def unit_patches(data, n_features):
    """(train, held out) float32 patches of unit length, from different images.

    64 features are centred 8 × 8 patches of natural images; 108 are whitened 6 × 6 patches of CIFAR-10.
    """
    if n_features == 64:
        images = grey_images(data / "natural-images")
        rng = np.random.default_rng(0)
        parts = []
        for group, count in ((images[2:], N_TRAIN), (images[:2], N_HELD_OUT)):
            drawn = np.vstack(
                [fa.patches.sample(image, 8, count // 10 + 4000, random_state=rng) for image in group]
            )
            parts.append(
                fa.patches.normalize_contrast(rng.permutation(drawn[np.ptp(drawn, axis=1) > 0])[:count])
            )
    else:
        train, _, test, _ = fa.datasets.load_cifar10(data / "cifar-10-batches-bin")
        parts = [
            fa.patches.normalize_contrast(fa.patches.sample(group, 6, count, random_state=0), 10)
            for group, count in ((train, N_TRAIN), (test, N_HELD_OUT))
        ]
        whitener = fa.Whitener(regularization=0.1).fit(parts[0])
        parts = [whitener.transform(part) for part in parts]
    return tuple(part / np.linalg.norm(part, axis=1, keepdims=True) for part in parts)


def lasso_objective(X, D, alpha):
    codes = fa.lasso(X, D, alpha=alpha)
    return float(
        np.mean(0.5 * np.square(X - codes @ D).sum(axis=1) + alpha * abs(codes).sum(axis=1), dtype=float)
    )


def with_noise(images, sigma):
    rng = np.random.default_rng(0)
    return [(image + rng.normal(0, sigma, image.shape)).astype(np.float32) for image in images]


def mean_psnr(results, images):
    """In decibels, for values from 0 to 255. Results are clipped to that range first."""
    errors = [
        np.mean(np.square(a.clip(0, 255).astype(float) - b)) for a, b in zip(results, images, strict=True)
    ]
    return float(np.mean(10 * np.log10(255**2 / np.array(errors))))
