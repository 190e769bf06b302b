"""Denoising without being told the noise. A problem is a list of noisy photographs, signals or volumes."""

import io
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont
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


def with_gaps(clean, noisy):
    """Errors count below the gaps."""
    noisy = noisy.astype(np.float32)
    noisy[: len(noisy) // 2][np.random.default_rng(1).random(noisy[: len(noisy) // 2].shape) < 0.2] = np.nan
    return Photograph(clean, noisy, top=len(noisy) // 2)


def crops(data):
    return [image[96:160, 96:160] for image in sources.photographs(data, "natural-images")]


def cube(data):
    """The hyperspectral scene as a volume, at every third wavelength."""
    values = sources.spectra(data)[0].reshape(95, 95, -1)[:64, :64, ::3]
    return [255 * values / values.max()]


def sweeps(_):
    """A chirp, a chord of twenty tones and a zone plate."""
    t, (y, x) = np.arange(4000), np.mgrid[-80:80, -80:80]
    chord = np.sin(np.outer(t + 500, np.random.default_rng(0).uniform(0, 2.5, 20))).sum(axis=1) / 12
    return [128 + 100 * wave for wave in (np.sin(t**2 / 3500), chord, np.cos((x**2 + y**2) / 64))]


def small_print(_):
    """A page as it is drawn, and as a scanner blurs it."""
    page = Image.new("L", (160, 160), 230)
    lines = "\n".join("Sparse codes explain a signal by a few atoms"[start:] for start in range(12))
    ImageDraw.Draw(page).text((0, 0), lines, 25, ImageFont.load_default(12), spacing=2)
    return [gaussian_filter(np.asarray(page, float), blur) for blur in (0, 0.5)]


def dim_spots(_):
    """An image and a signal, in which 255 stands for 30 photons and the background has 0.05."""
    rng = np.random.default_rng(1)
    spots = [gaussian_filter(1.0 * (rng.random(shape) < 0.002), 2) for shape in [(160, 160), (8000,)]]
    return [255 / 30 * (0.05 + 10 * spot / spot.max()) for spot in spots]


def four_slices(data):
    """Four wavelengths of the hyperspectral scene, along the last axis."""
    return [cube(data)[0][..., 20::8]]


def unrounded(sigma):
    return lambda clean, rng: Photograph(clean, rng.normal(clean, sigma))


def white(sigma, store=as_is):
    return lambda clean, rng: store(clean, rng.normal(clean, sigma).round().clip(0, 255).astype(np.uint8))


def photons(clean, rng):
    return Photograph(clean, rng.poisson(clean / 255 * 30) / 30 * 255)


def speckle(clean, rng):
    return Photograph(clean, clean * rng.normal(1, 0.2, clean.shape))


def noisy_photographs(load, spoil, data):
    rng = np.random.default_rng(0)
    return [spoil(clean, rng) for clean in load(data)]


def judge(restore, photographs):
    errors = np.array([photo.squared_error(restore(photo)) for photo in photographs])
    return {"PSNR": np.mean(10 * np.log10(255**2 / errors))}


def blind(photo):
    return fa.denoise(photo.noisy, n_threads=1)


def informed(photo):
    """Sigma is that of the noise which is left after clipping and compression."""
    return fa.denoise(photo.noisy, np.sqrt(photo.squared_error(photo.noisy)), n_threads=1)


def best_blur(photo):
    noisy = np.nan_to_num(photo.noisy.astype(float), nan=128)
    axes = [axis for axis, size in enumerate(noisy.shape) if size > 3]
    blurred = (gaussian_filter(noisy, width, axes=axes) for width in (0.3, 0.45, 0.6, 0.8, 1, 1.4, 2, 3, 4))
    return min(blurred, key=photo.squared_error)


def case(name, load, spoil):
    return Case(
        "denoise",
        name,
        partial(noisy_photographs, load, spoil),
        partial(judge, blind),
        baselines={"best blur": partial(judge, best_blur)},
        controls={"σ given": partial(judge, informed)},
    )


CASES = [
    case("Set12, σ = 25", sources.first(12, "set12"), white(25)),
    case("colour, σ = 25", sources.first(12, "colour"), white(25)),
    case("4 of Set12, σ = 5", sources.first(4, "set12"), white(5)),
    case("4 natural images, σ = 10", sources.first(4, "natural-images"), white(10)),
    case("4 colour, σ = 50", sources.first(4, "colour"), white(50)),
    case("4 colour as JPEG, σ = 25", sources.first(4, "colour"), white(25, as_jpeg)),
    case("4 colour, half flat, σ = 25", sources.first(4, "colour"), white(25, half_flat)),
    case("4 of Set12 stored as colour, σ = 25", sources.first(4, "set12"), white(25, as_colour)),
    case("4 of Set12 on a 16-bit pedestal, σ = 25", sources.first(4, "set12"), white(25, on_pedestal)),
    case("4 of Set12 with NaN, σ = 25", sources.first(4, "set12"), white(25, with_gaps)),
    case("4 of Set12, 30 photons at most", sources.first(4, "set12"), photons),
    case("4 colour, speckle of 20%", sources.first(4, "colour"), speckle),
    case("13 small textured crops, σ = 8", crops, white(8)),
    case("3 signals, σ = 10", sources.signals, white(10)),
    case("a hyperspectral volume, σ = 10", cube, white(10)),
    case("3 sweeps and chords, σ = 3", sweeps, unrounded(3)),
    case("2 pages of small print, σ = 3", small_print, white(3)),
    case("2 of dim spots, 0.05 photons between", dim_spots, photons),
    case("4 bands as floats, σ = 10", four_slices, unrounded(10)),
]
