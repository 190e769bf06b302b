"""Inpainting. A problem is a list of pairs: a whole signal or photograph, and where it is known."""

from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage.restoration import inpaint_biharmonic

import fewatoms as fa

from . import sources
from .case import Case


def scattered(share, shape, rng):
    return rng.random(shape) < share


def scratches(shape, rng):
    known = Image.new("1", shape[::-1], 1)
    for width in rng.integers(1, 6, 12).tolist():
        ImageDraw.Draw(known).line(rng.integers(0, min(shape), 4).tolist(), 0, width)
    return np.array(known)


def text(shape, _):
    known = Image.new("1", shape[::-1], 1)
    lines = "\n".join("Few atoms make a picture whole again"[start:] for start in range(10))
    ImageDraw.Draw(known).text((0, 0), lines, 0, ImageFont.load_default(22))
    return np.array(known)


def holes(side, shape, _):
    return (np.indices(shape) % (4 * side) // side != 2).any(axis=0)


def terrain(_):
    """Smooth random relief, from 0 to 255."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(256), np.fft.fftfreq(256))) + 0.004
    noise = np.random.default_rng(0).normal(size=(3, 256, 256))
    reliefs = np.fft.ifft2(np.fft.fft2(noise) / frequency**2).real[:, :128, :128]
    return [255 * (relief - relief.min()) / np.ptp(relief) for relief in reliefs]


def recording(data):
    """Three signals side by side."""
    signals = sources.signals(data)
    return [np.column_stack([signal[: min(map(len, signals))] for signal in signals])]


def damaged(load, damage, data):
    rng = np.random.default_rng(0)
    return [(whole.astype(float), damage(whole.shape[:2], rng)) for whole in load(data)]


def judge(fill, pairs):
    errors = [np.mean((fill((whole.T * known.T).T, known) - whole) ** 2) for whole, known in pairs]
    return {"PSNR": np.mean(10 * np.log10(255**2 / np.array(errors)))}


def biharmonic(image, known):
    return inpaint_biharmonic(image, ~known, channel_axis=-1 if image.ndim == 3 else None)


def linear(signal, known):
    if signal.ndim == 2:
        return np.column_stack([linear(*column) for column in zip(signal.T, known.T, strict=True)])
    return np.interp(np.arange(len(signal)), np.flatnonzero(known), signal[known])


def case(name, load, damage, baseline=biharmonic):
    return Case(
        "inpaint",
        name,
        partial(damaged, load, damage),
        partial(judge, partial(fa.inpaint, n_threads=1)),
        baselines={baseline.__name__: partial(judge, baseline)},
    )


CASES = [
    case("Set12, 40% known", sources.first(12, "set12"), partial(scattered, 0.4)),
    case("4 colour, 15% known", sources.first(4, "colour"), partial(scattered, 0.15)),
    case("4 of Set12, scratches", sources.first(4, "set12"), scratches),
    case("4 colour, text", sources.first(4, "colour"), text),
    case("4 of Set12, holes of 12 × 12", sources.first(4, "set12"), partial(holes, 12)),
    case("4 colour, holes of 40 × 40", sources.first(4, "colour"), partial(holes, 40)),
    case("3 smooth terrains, 2% known", terrain, partial(scattered, 0.02)),
    case("3 signals, gaps of 30", sources.signals, partial(holes, 30), linear),
    case("3 signals as columns, 70% known", recording, partial(scattered, 0.7), linear),
]
