import _thread
import io
import threading
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from sklearn.datasets import load_sample_image

import fewatoms as fa


def scene(height=120, width=150):
    """A ramp, a disc and slanted stripes, from 50 to 200."""
    y, x = np.mgrid[:height, :width]
    image = np.where(np.hypot(y - 40, x - 40) < 25, 200, 50 + 60 * x / width)
    return np.where(y > 80, 125 + 50 * np.sin(0.9 * x + 0.5 * y), image)


def waves(*shape):
    """Two waves that cross every axis."""
    place = np.indices(shape).T
    return (125 + 40 * np.sin(place @ [0.5, 0.3, 0.2][: len(shape)]) + 30 * np.sin(0.13 * place.sum(-1))).T


def with_noise(image, sigma=15):
    return image + np.random.default_rng(0).normal(0, sigma, image.shape)


def error(image, clean):
    return np.sqrt(np.mean((image - clean) ** 2))


@pytest.mark.parametrize("options", [{"sigma": 15}, {}, {"stride": 1, "refine": False}, {"patch_size": 11}])
@pytest.mark.parametrize("colour", [False, True])
def test_removes_most_of_the_noise(colour, options):
    clean = scene(110, 80)[..., None] * [1, 0.8, 0.4] if colour else scene()
    assert error(fa.denoise(with_noise(clean), **options), clean) < 0.4 * 15


@pytest.mark.parametrize(("channels", "refine"), [(1, False), (1, True), (3, True)])
def test_agrees_with_the_reference(channels, refine):
    noisy = with_noise(load_sample_image("china.jpg")[150:186, 150:186, :channels], 25)
    assert error(fa.denoise(noisy, 25, refine=refine), fa.reference.denoise(noisy, 25, refine)) < 0.01 * 25


@pytest.mark.parametrize("shape", [(3000,), (16, 20, 24)])
@pytest.mark.parametrize("axis", [None, 0])
def test_signals_and_volumes(shape, axis):
    clean = waves(*shape) if axis is None else np.array([waves(*shape), 0.5 * waves(*shape)])
    result, used = fa.denoise(with_noise(clean), channel_axis=axis, return_sigma=True)
    assert used == pytest.approx(15, rel=0.07)
    assert error(result, clean) < 0.3 * 15


@pytest.mark.parametrize("channels", [2, 16])
def test_a_few_long_columns_or_rows_are_the_channels_of_a_signal(channels):
    units = np.geomspace(1e-3, 1e3, channels)
    clean = np.column_stack([np.roll(waves(600), c) for c in range(channels)])
    result = fa.denoise(with_noise(clean) * units)
    assert error(result / units, clean) < 0.4 * 15
    assert_array_equal(fa.denoise((with_noise(clean) * units).T), result.T)


def test_a_volume_does_better_than_its_slices():
    clean = ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 400, (12, 32, 32)), 2)
    noisy = with_noise(clean)
    assert error(fa.denoise(noisy, 15), clean) < 0.8 * error([fa.denoise(part, 15) for part in noisy], clean)


@pytest.mark.parametrize("shape", [(300_000,), (20, 1100)])
def test_tiles_leave_no_seams(shape):
    clean = waves(*shape)
    result = fa.denoise(with_noise(clean), 15, stride=6, refine=len(shape) > 1)
    seam = np.s_[..., shape[-1] // 2 - 8 : shape[-1] // 2 + 8]
    assert error(result[seam], clean[seam]) < 1.5 * error(result, clean) < 15


@pytest.mark.parametrize("kind", ["photons", "speckle"])
def test_noise_that_grows_with_brightness(kind):
    rng, clean = np.random.default_rng(0), 1.6 * (scene() - 45)
    noisy = 6.0 * rng.poisson(clean / 6) if kind == "photons" else clean * rng.normal(1, 0.2, clean.shape)
    result, used = fa.denoise(noisy, return_sigma=True)
    assert used == pytest.approx(error(noisy, clean), rel=0.1)
    assert error(result, clean) < 0.85 * error(fa.denoise(noisy, used), clean)
    assert abs(np.mean(result - clean)) < 1


def test_shadows_that_clip_do_not_pass_for_growing_noise():
    clean = (2 * (scene() - 65)).clip(0, 220)
    noisy = to_bytes(with_noise(clean, 8))
    assert error(fa.denoise(noisy), clean) < 1.03 * error(fa.denoise(noisy, 8), clean)


def test_noise_that_texture_hides_is_found():
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(128), np.fft.fftfreq(128))) + 0.05
    grain = np.fft.ifft2(np.fft.fft2(np.random.default_rng(1).normal(size=(128, 128))) / frequency**2.5).real
    clean = 150 * grain / grain.std() * np.linspace(0.6, 1.4, 128)
    assert 4 < fa.denoise(with_noise(clean, 5), refine=False, return_sigma=True)[1] < 9


def test_a_sharp_photograph_is_not_taken_for_noise():
    clean = load_sample_image("china.jpg")[85:341, 192:448]
    assert fa.denoise(clean, refine=False, stride=6, return_sigma=True)[1] < 2


@pytest.mark.parametrize("kind", ["sweep", "tones", "zone plate"])
def test_waves_of_many_frequencies_are_not_taken_for_noise(kind):
    t, (y, x) = np.arange(3000), np.mgrid[-48:48, -48:48]
    clean = {
        "sweep": np.sin(t**2 / 3000),
        "tones": np.sin(np.outer(t + 99, np.random.default_rng(1).uniform(0, 2.5, 20))).sum(axis=1),
        "zone plate": np.cos((x**2 + y**2) / 40),
    }[kind]
    result, used = fa.denoise(with_noise(clean, 0.05), return_sigma=True)
    assert 0.04 < used < 0.1
    assert error(result, clean) < (1.1 if kind == "tones" else 0.6) * 0.05


@pytest.mark.parametrize(("blur", "sigma"), [(0, 0), (0, 5), (0.5, 3)])
def test_small_print_is_not_taken_for_noise(blur, sigma):
    page = Image.new("L", (96, 96), 235)
    lines = "\n".join("Few atoms make a picture whole again"[start:] for start in range(7))
    ImageDraw.Draw(page).text((0, 0), lines, 20, ImageFont.load_default(12), spacing=2)
    clean = ndimage.gaussian_filter(np.asarray(page, float), blur)
    result, used = fa.denoise(with_noise(clean, sigma), return_sigma=True)
    assert 0.8 * sigma <= used <= 1.6 * sigma
    assert error(result, clean) <= 0.95 * sigma


@pytest.mark.parametrize("background", [0, 0.1])
@pytest.mark.parametrize("shape", [(4000,), (80, 80)])
def test_counts_that_are_mostly_zero(shape, background):
    squares = np.square(np.indices(shape) % 40 - 20).sum(axis=0)
    clean = background + 6 * np.exp(-squares / 12)
    counts = np.random.default_rng(0).poisson(clean)
    result = (fa.denoise(0.3 * counts + 100) - 100) / 0.3
    assert error(result, clean) < min(error(ndimage.gaussian_filter(1.0 * counts, w), clean) for w in (1, 2))
    assert result.mean() == pytest.approx(counts.mean(), rel=0.15)


def test_a_black_background_that_clips_is_not_taken_for_counts():
    clean = np.pad(scene(40, 40), 30)
    assert fa.denoise(to_bytes(with_noise(clean, 1.3)), refine=False, return_sigma=True)[1] < 2


def test_a_tiny_image_that_clips_is_not_taken_for_print():
    assert fa.denoise(to_bytes(with_noise(np.full((18, 18), 8))), return_sigma=True)[1] > 8


def test_refining_helps():
    noisy = with_noise(scene())
    assert error(fa.denoise(noisy, 15), scene()) < 0.95 * error(fa.denoise(noisy, 15, refine=False), scene())


@pytest.mark.parametrize("sigma", [3, 15, 60])
def test_estimates_sigma(sigma):
    assert fa.denoise(with_noise(scene(), sigma), refine=False, return_sigma=True)[1] == pytest.approx(
        sigma, rel=0.05
    )


@pytest.mark.parametrize(("side", "corner"), [(48, 150), (96, 150), (96, 250)])
@pytest.mark.parametrize("sigma", [8, 20])
def test_the_texture_of_a_small_photograph_is_not_taken_for_noise(side, corner, sigma):
    clean = load_sample_image("china.jpg")[corner : corner + side, corner : corner + side].astype(float)
    noisy = to_bytes(with_noise(clean, sigma))
    assert error(fa.denoise(noisy), clean) < 1.04 * error(fa.denoise(noisy, sigma), clean)


@pytest.mark.parametrize("sigma", [5, 20])
def test_an_even_texture_under_white_noise_is_kept(sigma):
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(128), np.fft.fftfreq(128))) + 0.05
    grain = np.fft.ifft2(np.fft.fft2(np.random.default_rng(1).normal(size=(128, 128))) / frequency**2).real
    clean = 40 * grain / grain.std()
    noisy = with_noise(clean, sigma)
    assert error(fa.denoise(noisy), clean) < 1.1 * error(fa.denoise(noisy, sigma), clean)


def colour_scene():
    return scene()[..., None] * [1, 0.8, 0.5] + [0, 10, 30]


def to_bytes(image):
    return image.round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("sigma", [None, 15])
def test_equal_and_blank_channels_count_for_nothing(sigma):
    grey = with_noise(scene())
    expected, used = fa.denoise(grey, sigma, return_sigma=True)
    dead, mask = np.full_like(grey, -9999), 255.0 * (scene() > 100)
    for arrange in (lambda x: [x, x, x], lambda x: [x, x, x, mask], lambda x: [dead, x, mask]):
        result, found = fa.denoise(np.dstack(arrange(grey)), sigma, return_sigma=True)
        assert_array_equal(result, np.dstack(arrange(expected)))
        assert found == used


@pytest.mark.parametrize("sigmas", [(3, 10, 30), (20, 20, 0), (0, 25, 0)])
def test_channels_of_unequal_noise(sigmas):
    result, used = fa.denoise(with_noise(colour_scene(), sigmas), return_sigma=True)
    assert used == pytest.approx(error(np.array(sigmas), 0), rel=0.05)
    for c, sigma in enumerate(sigmas):
        assert error(result[..., c], colour_scene()[..., c]) < 0.5 + 0.4 * sigma


def test_channels_in_unlike_units():
    units = np.array([1, 1e4, 1e-4])
    assert error(fa.denoise(with_noise(colour_scene()) * units) / units, colour_scene()) < 0.3 * 15


def test_tinted_grey():
    tint = [1, 0.8, 0.5]
    assert error(fa.denoise(with_noise(scene())[..., None] * tint), scene()[..., None] * tint) < 0.35 * 15


def compressed(quality):
    def compress(image):
        file = io.BytesIO()
        Image.fromarray(to_bytes(image)).save(file, "jpeg", quality=quality)
        return np.asarray(Image.open(file), float)

    return compress


def demosaiced(image):
    mosaic = image * np.tile([[[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [0, 0, 1]]], (60, 75, 1))
    square, cross = np.outer([1, 2, 1], [1, 2, 1]) / 4, np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    kernels = (square, cross, square)
    return np.dstack([ndimage.convolve(mosaic[..., c], kernels[c], mode="mirror") for c in range(3)])


def enlarged(image):
    return ndimage.zoom(image[20:100, :80, 0], 2)


@pytest.mark.parametrize("process", [compressed(75), compressed(85), compressed(95), demosaiced, enlarged])
def test_smoothed_noise(process):
    clean, noisy = process(colour_scene())[:, :104], process(with_noise(colour_scene()))[:, :104]
    blind, *given = (error(fa.denoise(noisy, sigma), clean) for sigma in (None, 10, 15, 20))
    assert blind < min(1.2 * min(given), 0.7 * error(noisy, clean))


@pytest.mark.parametrize(
    ("background", "lines"),
    [
        ((20, 40, 200), 400),
        (np.linspace(0, 255, 150)[:, None], 400),
        (with_noise(np.full((80, 150, 3), 100), 1), 80),
        (with_noise(np.full((200, 150, 3), -10)), 200),
        (with_noise(np.full((200, 150, 3), 270)), 200),
    ],
    ids=["plain", "graded", "faint", "black", "blown"],
)
def test_regions_that_lost_their_noise_do_not_lower_the_estimate(background, lines):
    image = np.vstack([with_noise(colour_scene()), np.broadcast_to(background, (lines, 150, 3))])
    assert fa.denoise(to_bytes(image), refine=False, return_sigma=True)[1] == pytest.approx(15, rel=0.07)


def gaps_of(kind):
    y, x = np.mgrid[:120, :150]
    return {
        "pixels": (y % 40 == 5) & (x % 40 == 5),
        "frame": (abs(y - 60) > 40) | (abs(x - 70) > 50),
        "lines": y % 6 == 0,
        "scattered": np.random.default_rng(1).random(y.shape) < 0.1,
    }[kind]


@pytest.mark.parametrize("kind", ["pixels", "frame", "lines", "scattered"])
@pytest.mark.parametrize("clean", [scene(), colour_scene()], ids=["grey", "colour"])
def test_no_data_stays_and_spoils_nothing(kind, clean):
    gaps = gaps_of(kind)
    results = []
    for marker in (-9999, -3.4e38, 65535, np.nan):
        image = with_noise(clean).astype(np.float32)
        image[gaps] = marker
        result, used = fa.denoise(image, refine=False, return_sigma=True)
        assert_array_equal(result[gaps], image[gaps])
        results.append(result[~gaps])
    assert_array_equal(results[1:], [results[0]] * 3)
    part = np.s_[10:70, 10:90]
    result, clean, gaps = fa.denoise(image[part]), clean[part], gaps[part]
    assert used == pytest.approx(15, rel=0.1)
    beside = ndimage.binary_dilation(gaps, iterations=2) & ~gaps
    assert error(result[beside], clean[beside]) < 0.55 * 15


@pytest.mark.parametrize("sigma", [None, 15])
def test_several_markers_of_no_data(sigma):
    image = with_noise(colour_scene())
    image[3, 3], image[50, 60, 1], image[100:, :, 2] = -1.7e308, -9999, 65535
    data = abs(image) < 1000
    result = fa.denoise(image, sigma)
    assert_array_equal(result[~data], image[~data])
    assert error(result[data], colour_scene()[data]) < 0.3 * 15


def test_noise_that_cannot_be_measured_is_refused():
    image = with_noise(scene())
    image[::2] = -9999
    with pytest.raises(ValueError, match="too few neighbouring pixels"):
        fa.denoise(image)


def test_clean_textures_and_drawings_are_not_taken_for_noise():
    rng = np.random.default_rng(0)
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(150), np.fft.fftfreq(150))) + 0.02
    grain, contrast = (
        np.fft.ifft2(np.fft.fft2(rng.normal(size=(150, 150))) / frequency**power).real for power in (1.2, 2)
    )
    texture = 15 * grain / grain.std() * np.exp(0.4 * contrast / contrast.std())
    drawing = np.kron(rng.integers(0, 256, (12, 12, 3)), np.ones((11, 11, 1)))
    for image in (texture, drawing):
        assert error(fa.denoise(image), image) < 0.5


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
    image = with_noise(scene(200, 260)).clip(0, 255).astype(np.uint8)
    expected = fa.denoise(image.astype(np.float64), n_threads=1).round()
    assert_array_equal(fa.denoise(np.asfortranarray(image), n_threads=3), expected)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.integers(1, 40),
    st.sampled_from([1, 2, 7, 13, 90]),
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
    image = np.kron([[0, 2**62, 2**63 - 1]], np.ones((16, 8), np.int64))
    assert fa.denoise(image, 1e17).min() >= 0


def test_opacity_is_left_alone():
    image = np.random.default_rng(0).integers(0, 256, (20, 20, 4), np.uint8)
    assert_array_equal(fa.denoise(image, 30), np.dstack([fa.denoise(image[..., :3], 30), image[..., 3]]))


def test_a_fourth_channel_of_floats_is_opacity_only_if_it_is_plain():
    clean = np.dstack([scene(50, 50)] * 4)
    image = with_noise(clean)
    assert error(fa.denoise(image)[..., 3], clean[..., 3]) < 0.3 * 15
    image[..., 3] = np.arange(50)
    assert_array_equal(fa.denoise(image, 15)[..., 3], image[..., 3])


def test_a_short_recording_is_a_signal_too():
    image = with_noise(waves(60, 3)) * [1e3, 1, 1e-3]
    assert_array_equal(fa.denoise(image), fa.denoise(image, channel_axis=1))


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.float32, np.longdouble])
def test_masked_entries_are_no_data(dtype):
    image, hidden = to_bytes(with_noise(scene(40, 40))).astype(dtype), gaps_of("scattered")[:40, :40]
    result = fa.denoise(np.ma.array(image, mask=hidden), 15)
    assert result.dtype == fa.inpaint(image, ~hidden).dtype == dtype
    assert_array_equal(result.mask, hidden)
    expected = np.where(hidden, image, fa.denoise(np.where(hidden, np.nan, image), 15))
    assert_allclose(result.data, expected, atol=0.51)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("image", np.zeros(())),
        ("image", np.zeros((9, 9, 9, 3))),
        ("image", np.zeros((20, 20, 6))),
        ("channel_axis", 2),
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
