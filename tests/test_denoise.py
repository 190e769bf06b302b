import _thread
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fewatoms as fa


def scene(height=120, width=150):
    """A ramp, a disc and slanted stripes, from 50 to 200."""
    y, x = np.mgrid[:height, :width]
    image = np.where(np.hypot(y - 40, x - 40) < 25, 200, 50 + 60 * x / width)
    return np.where(y > 80, 125 + 50 * np.sin(0.9 * x + 0.5 * y), image)


def with_noise(image, sigma=15):
    return image + np.random.default_rng(0).normal(0, sigma, image.shape)


def error(image, clean):
    return np.sqrt(np.mean((image - clean) ** 2))


@pytest.mark.parametrize("options", [{"sigma": 15}, {}, {"stride": 1, "refine": False}, {"patch_size": 11}])
@pytest.mark.parametrize("colour", [False, True])
def test_removes_most_of_the_noise(colour, options):
    clean = scene()[..., None] * [1, 0.8, 0.4] if colour else scene()
    assert error(fa.denoise(with_noise(clean), **options), clean) < 0.4 * 15


def test_refining_helps():
    noisy = with_noise(scene())
    assert error(fa.denoise(noisy, 15), scene()) < 0.95 * error(fa.denoise(noisy, 15, refine=False), scene())


@pytest.mark.parametrize("sigma", [3, 15, 60])
def test_estimates_sigma(sigma):
    assert fa.denoise(with_noise(scene(), sigma), return_sigma=True)[1] == pytest.approx(sigma, rel=0.05)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        (np.uint8, 1, 0),
        (np.uint16, 257, 0),
        (np.int16, 4, -1000),
        (np.int64, 1, 10**12),
        (np.float16, 1 / 256, 0),
        (np.float32, 1e-30, 0),
        (np.float64, 1e200, -1e203),
    ],
)
def test_works_in_the_images_own_type_and_units(dtype, scale, offset):
    noisy = with_noise(scene(60, 60)).round().clip(0, 255)
    image = (noisy * scale + offset).astype(dtype)
    result = fa.denoise(image, 15 * scale)
    assert result.dtype == dtype
    assert image.min() <= result.min() < result.max() <= image.max()
    assert error((result.astype(float) - offset) / scale, fa.denoise(noisy, 15)) < 1


def test_bits_depend_on_neither_threads_nor_layout():
    image = with_noise(scene(400, 260)).clip(0, 255).astype(np.uint8)
    expected = fa.denoise(image.astype(np.float64), n_threads=1).round()
    assert_array_equal(fa.denoise(np.asfortranarray(image), n_threads=3), expected)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    st.integers(1, 90),
    st.sampled_from([1, 2, 7, 13, 300]),
    st.sampled_from([1, 3]),
    st.integers(2, 4),
    st.data(),
)
def test_faint_noise_leaves_every_pixel_in_place(height, width, channels, patch_size, data):
    image = np.random.default_rng(0).random((height, width, channels))
    stride = data.draw(st.integers(1, patch_size))
    assert_allclose(fa.denoise(image, 1e-4, patch_size=patch_size, stride=stride), image, atol=2e-3)


def test_images_without_noise_come_back_unchanged():
    assert_array_equal(fa.denoise(scene(), 0), scene())
    for shape in [(1, 1), (30, 30)]:
        assert_array_equal(fa.denoise(np.full(shape, 7, np.uint8)), np.full(shape, 7))


def test_an_interrupt_is_prompt():
    image = np.tile(with_noise(scene()).clip(0, 255).astype(np.uint8), (50, 40))
    start = time.process_time()
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fa.denoise(image, 15, n_threads=1)
    assert time.process_time() - start < 3


def test_the_largest_integers_do_not_wrap_around():
    image = np.kron([[0, 2**63 - 1]], np.ones((16, 8), np.int64))
    assert fa.denoise(image, 1e17).min() >= 0


def test_opacity_is_left_alone():
    image = np.random.default_rng(0).integers(0, 256, (20, 20, 4), np.uint8)
    assert_array_equal(fa.denoise(image, 30), np.dstack([fa.denoise(image[..., :3], 30), image[..., 3]]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("image", np.zeros(9)),
        ("image", np.zeros((0, 9))),
        ("image", np.zeros((3, 9, 9))),
        ("image", np.zeros((9, 9), bool)),
        ("image", np.full((9, 9), np.inf)),
        ("sigma", -1),
        ("sigma", np.nan),
        ("patch_size", 1),
        ("patch_size", 1000),
        ("stride", 9),
    ],
)
def test_bad_input_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        fa.denoise(**{"image": np.eye(9), name: value})
