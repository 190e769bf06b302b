"""Denoising and inpainting. The reference restores only a part of one image."""

import numpy as np
import pytest
from patch_sets import grey_images, mean_psnr, with_noise
from peers import spams_learning
from PIL import Image
from skimage.restoration import denoise_nl_means, inpaint_biharmonic

import fewatoms as fa


def photographs(data, name, side):
    if name == "Set12":
        images = grey_images(data / "set12")
    else:
        images = [np.asarray(Image.open(path)) for path in sorted((data / name).iterdir())]
    return [images[0][80:176, 80:176]] if side == "reference" else images


def by_reference(restore, image, *arguments):
    return restore(np.atleast_3d(image), *arguments).reshape(image.shape)


def non_local_means(image):
    """With the settings of scikit-image's own example."""
    axis = -1 if image.ndim == 3 else None
    return denoise_nl_means(image, patch_size=5, patch_distance=6, h=0.8 * 25, sigma=25, channel_axis=axis)


DENOISERS = {
    "fewatoms": lambda image, refine: fa.denoise(image, 25, refine=refine, n_threads=1),
    "SPAMS": lambda image, _: spams_learning.denoise(image, 25),
    "scikit-image": lambda image, _: non_local_means(image),
    "reference": lambda image, refine: by_reference(fa.reference.denoise, image, 25, refine),
}
INPAINTERS = {
    "fewatoms": lambda image, known: fa.inpaint(image, known, n_threads=1),
    "scikit-image": lambda image, known: inpaint_biharmonic(image, ~known),
    "reference": lambda image, known: by_reference(fa.reference.inpaint, image, known[..., None]),
}


def compare(measure, restore, images, least, **labels):
    results, notes = measure(restore, **labels, items=sum(len(a) * len(a[0]) for a in images), rounds=1)
    psnr = mean_psnr(results, images)
    assert psnr > least
    if labels["side"] != "reference":
        notes["dB"] = f"{psnr:.2f}"


@pytest.mark.parametrize("side", DENOISERS)
@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("name", ["Set12", "colour"])
def test_denoise(measure, data, name, refine, side):
    """Without refining, the quality is nearer to that of non-local means."""
    if side == "SPAMS" and (name == "colour" or not refine):
        pytest.skip("its recipe is for grey images, and is timed once")
    images = photographs(data, name, side)
    noisy = with_noise(images, 25)
    compare(
        measure,
        lambda: [DENOISERS[side](image, refine) for image in noisy],
        images,
        mean_psnr(noisy, images) + 4,
        table="Denoising, pixels per second",
        row=f"{name}, σ = 25" + ("" if refine else ", `refine=False`"),
        side=side,
    )


@pytest.mark.parametrize("side", INPAINTERS)
def test_inpaint(measure, data, side):
    images = photographs(data, "Set12", side)
    rng = np.random.default_rng(0)
    masks = [rng.random(image.shape) < 0.4 for image in images]
    damaged = [np.float32(image * known) for image, known in zip(images, masks, strict=True)]
    compare(
        measure,
        lambda: list(map(INPAINTERS[side], damaged, masks)),
        images,
        20,
        table="Inpainting, pixels per second",
        row="Set12, 40% known",
        side=side,
    )
