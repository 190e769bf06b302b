"""Denoising without being told the noise. A problem is a list of noisy photographs."""

import io
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import fewatoms as fa

from . import sources
from .case import Case


class Photograph(NamedTuple):
    """Errors count from the row `top` down."""

    clean: np.ndarray
    noisy: np.ndarray
    top: int = 0

    def squared_error(self, image):
        return np.mean(np.square(image.astype(float) - self.clean)[self.top :])


def as_is(clean, noisy):
    return Photograph(clean, noisy)


def as_jpeg(clean, noisy):
    file = io.BytesIO()
    Image.fromarray(noisy).save(file, "jpeg", quality=95)
    return Photograph(clean, np.asarray(Image.open(file)))


def as_colour(clean, noisy):
    return Photograph(np.dstack([clean] * 3), np.dstack([noisy] * 3))


def half_flat(clean, noisy):
    noisy[: len(noisy) // 2] = 200
    return Photograph(clean, noisy, top=len(noisy) // 2 + 8)


def on_pedestal(clean, noisy):
    return Photograph(clean + np.uint16(30_000), noisy + np.uint16(30_000))


def noisy_photographs(folder, count, sigma, store, data):
    rng = np.random.default_rng(0)
    return [
        store(clean, rng.normal(clean, sigma).round().clip(0, 255).astype(np.uint8))
        for clean in sources.photographs(data, folder)[:count]
    ]


def judge(restore, photographs):
    errors = np.array([photo.squared_error(restore(photo)) for photo in photographs])
    return {"PSNR": np.mean(10 * np.log10(255**2 / errors))}


def blind(photo):
    return fa.denoise(photo.noisy, n_threads=1)


def informed(photo):
    """Sigma is that of the noise which is left after clipping and compression."""
    return fa.denoise(photo.noisy, np.sqrt(photo.squared_error(photo.noisy)), n_threads=1)


def best_blur(photo):
    noisy = photo.noisy.astype(float)
    blurred = (gaussian_filter(noisy, width, axes=(0, 1)) for width in (0.3, 0.45, 0.6, 0.8, 1, 1.4, 2))
    return min(blurred, key=photo.squared_error)


def case(data, folder, count, sigma, store=as_is):
    return Case(
        "denoise",
        f"{data}, σ = {sigma}",
        partial(noisy_photographs, folder, count, sigma, store),
        partial(judge, blind),
        baselines={"best blur": partial(judge, best_blur)},
        controls={"σ given": partial(judge, informed)},
    )


CASES = [
    case("Set12", "set12", 12, 25),
    case("colour", "colour", 12, 25),
    case("4 of Set12", "set12", 4, 5),
    case("4 natural images", "natural-images", 4, 10),
    case("4 colour", "colour", 4, 50),
    case("4 colour as JPEG", "colour", 4, 25, as_jpeg),
    case("4 colour, half flat", "colour", 4, 25, half_flat),
    case("4 of Set12 stored as colour", "set12", 4, 25, as_colour),
    case("4 of Set12 on a 16-bit pedestal", "set12", 4, 25, on_pedestal),
]
