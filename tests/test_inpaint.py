import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.interpolate import RBFInterpolator
from sklearn.datasets import load_sample_image
from test_denoise import colour_scene, error, scene, waves

import fewatoms as fa


def scattered(shape, share=0.4):
    return np.random.default_rng(0).random(shape) < share


def nearest(image, known):
    return image[tuple(ndimage.distance_transform_edt(~known, return_indices=True)[1])]


def damage(kind):
    y, x = np.mgrid[:120, :150]
    return {
        "scattered": scattered(y.shape),
        "scratches": (x + y // 3) % 23 > 2,
        "lines": y % 2 == 0,
        "holes": (abs(y - 100) > 7) | (x % 50 < 35),
    }[kind]


@pytest.mark.parametrize("kind", ["scattered", "scratches", "lines", "holes"])
@pytest.mark.parametrize("clean", [scene(), colour_scene()], ids=["grey", "colour"])
def test_fills_far_better_than_the_nearest_pixel_and_keeps_what_is_known(clean, kind):
    clean, known = clean[40:, :100], damage(kind)[40:, :100]
    image = clean.copy()
    image[~known] = np.inf
    result = fa.inpaint(image, known)
    assert_array_equal(result[known], clean[known])
    assert error(result, clean) < 0.5 * error(nearest(clean, known), clean)


@pytest.mark.parametrize("channels", [1, 3])
def test_agrees_with_the_reference(channels):
    image = load_sample_image("china.jpg")[150:178, 150:178, :channels].astype(float)
    known = np.broadcast_to(scattered((28, 28, 1)), image.shape)
    expected = fa.reference.inpaint(image, known)
    assert error(fa.inpaint(image, known), expected) < 0.1 * error(expected, image)


@pytest.mark.parametrize("length", [5, 40, 150])
def test_a_rhythm_goes_on_across_a_gap(length):
    clean = waves(2000)
    known = np.arange(2000) % 700 < 700 - length
    assert error(fa.inpaint(clean, known)[~known], clean[~known]) < 0.05 * clean.std()


@pytest.mark.parametrize("length", [60, 150])
def test_a_rhythm_on_a_trend_goes_on_too(length):
    t = np.arange(2000)
    clean, known = np.sin(t / 8) + 0.02 * t, abs(t - 1000) > length / 2
    assert error(fa.inpaint(clean, known)[~known], clean[~known]) < 0.05


@pytest.mark.parametrize("kind", ["sparse", "subsampled", "corner"])
def test_smooth_terrain_is_filled_nearly_as_well_as_by_a_thin_plate(kind):
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(96), np.fft.fftfreq(96))) + 0.005
    relief = np.fft.ifft2(np.fft.fft2(np.random.default_rng(1).normal(size=(96, 96))) / frequency**2).real
    y, x = np.mgrid[:48, :48]
    clean = relief[:48, :48] / relief.std() + (kind == "corner") * (x + y / 2)
    known = {
        "sparse": scattered(y.shape, 0.03),
        "subsampled": (y % 2 == 0) & (x % 2 == 0),
        "corner": (y > 16) | (x > 20),
    }[kind]
    plate = RBFInterpolator(np.argwhere(known), clean[known])(np.argwhere(~known))
    plate = plate.clip(clean[known].min(), clean[known].max())
    slack = 1.5 if kind == "corner" else 1.2
    assert error(fa.inpaint(clean, known)[~known], clean[~known]) < slack * error(plate, clean[~known])


def test_a_regular_mask_leaves_plain_paper_plain():
    clean = np.full((64, 64), 200.0)
    clean[:24] = np.where(scattered((24, 64), 0.3), 0, 200)
    known = np.indices(clean.shape)[0] % 2 == 0
    assert error(fa.inpaint(clean, known)[27:40], 200) < 0.01 * 200


def test_a_random_walk_is_not_taken_for_a_rhythm_on_a_trend():
    clean, known = np.cumsum(np.random.default_rng(1).normal(size=3000)), scattered(3000, 0.3)
    straight = np.interp(np.arange(3000), np.flatnonzero(known), clean[known])
    assert error(fa.inpaint(clean, known), clean) < 1.1 * error(straight, clean)


def test_a_lost_slice_comes_back_from_its_neighbours():
    clean = waves(12, 20, 20)
    known = scattered(clean.shape, 0.7)
    known[5] = False
    assert error(fa.inpaint(clean, known), clean) < 0.1 * error(nearest(clean, known), clean)


def test_channels_fill_each_other():
    clean = load_sample_image("china.jpg")[150:198, 150:198].astype(float)
    known = scattered(clean.shape, 0.6)
    alone = np.dstack([fa.inpaint(clean[..., c], known[..., c]) for c in range(3)])
    together = fa.inpaint(clean, known)
    assert error(together, clean) < 0.7 * error(alone, clean)
    first = fa.inpaint(np.moveaxis(clean, 2, 0), np.moveaxis(known, 2, 0), channel_axis=0)
    assert_array_equal(first, np.moveaxis(together, 2, 0))


def test_a_bright_spot_does_not_blur_the_rest():
    clean, known = scene()[60:, :80], scattered((60, 80))
    spotted = clean.copy()
    spotted[0, 0], known[0, 0] = 6e4, True
    assert error(fa.inpaint(spotted, known)[12:], clean[12:]) < 0.25 * error(nearest(clean, known), clean)


def test_a_gap_wider_than_a_tile_is_bridged():
    clean = np.linspace(0, 1, 1100 * 3) * np.ones((2, 1))
    known = np.broadcast_to(abs(clean[0] - 0.5) > 0.3, clean.shape)
    result = fa.inpaint(clean, known, channel_axis=None)
    assert abs(np.diff(result)).max() < 0.02
    assert_allclose(result, clean, atol=0.1)


def test_nan_and_masks_say_what_is_missing():
    image, known = scene(30, 40).astype(np.uint8), scattered((30, 40))
    expected = fa.inpaint(image, known, n_threads=3)
    assert expected.dtype == np.uint8
    assert_array_equal(fa.inpaint(np.where(known, image, np.nan), n_threads=1).round(), expected)
    assert_array_equal(fa.inpaint(np.ma.array(image, mask=~known)), expected)
    assert_array_equal(fa.inpaint(np.ma.array(image, mask=~known), known.astype(int)), expected)


@pytest.mark.parametrize("shape", [(2,), (1, 9), (9, 1), (2, 2), (3, 40), (2, 2, 2), (5, 1, 6)])
def test_one_known_value_or_all_are_enough(shape):
    image = 2**60 + np.arange(np.prod(shape)).reshape(shape)
    assert_array_equal(fa.inpaint(image, image > 0, channel_axis=None), image)
    assert_array_equal(fa.inpaint(image % 99 + 7, image == 2**60, channel_axis=None), 2**60 % 99 + 7)
    two = fa.inpaint(image % 2.0**70, image < 2**60 + 2, channel_axis=None)
    assert np.isfinite(two).all()


@pytest.mark.parametrize(
    ("image", "known", "cause"),
    [
        (np.eye(4), np.zeros((4, 4), bool), "no pixel"),
        (np.eye(4), np.ones((4, 3), bool), "known has shape"),
        (np.eye(4), 255 * np.eye(4), "only True and False"),
        (np.eye(4) + np.nan, np.eye(4), "NaN where it is known"),
        (np.eye(4) + np.inf, np.eye(4), "infinity"),
        (np.ma.masked_equal(np.eye(4), 1), np.eye(4), "masked entries where it is known"),
        (np.eye(4, dtype=int), None, "known is required"),
    ],
)
def test_bad_input_is_named(image, known, cause):
    with pytest.raises(ValueError, match=cause):
        fa.inpaint(image, known)
