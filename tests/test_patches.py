import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fewatoms import patches


@st.composite
def layouts(draw):
    n_axes = draw(st.integers(1, 3))
    sizes = [draw(st.integers(1, 24 if n_axes < 3 else 9)) for _ in range(n_axes)]
    window = tuple(draw(st.integers(1, size)) for size in sizes)
    stride = tuple(draw(st.integers(1, 6)) for _ in sizes)
    shape = (draw(st.integers(1, 3)), *sizes, *draw(st.sampled_from([(), (1,), (3,)])))
    return shape, window, stride, draw(st.booleans())


def windows(shape, window, stride, flush):
    """The index of each patch, in order."""
    axes = [
        [slice(at, at + w) for at in sorted({*range(0, size - w + 1, s), (size - w) * flush})]
        for size, w, s in zip(shape[1:], window, stride, strict=False)
    ]
    counts = [len(axis) for axis in axes]
    return [
        (n, *(axis[i] for axis, i in zip(axes, at, strict=True))) for n, *at in np.ndindex(shape[0], *counts)
    ]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(layouts(), st.sampled_from([np.float32, np.float64]))
def test_extract_sample_and_rebuild_agree_with_slicing(layout, dtype):
    shape, window, stride, flush = layout
    rng = np.random.default_rng(0)
    images = rng.normal(size=shape).astype(dtype)
    places = windows(*layout)
    options = {"flush": flush, "channel_axis": -1 if len(shape) == len(window) + 2 else None}
    rows = patches.extract(images, window, stride, **options)
    assert rows.dtype == dtype
    assert_array_equal(rows, [images[place].ravel() for place in places])
    drawn = patches.sample(images, window, len(rows), stride, **options, random_state=0)
    assert sorted(drawn.tolist()) == sorted(rows.tolist())

    changed, sums, counts = rng.normal(size=rows.shape), np.zeros(shape), np.zeros(shape)
    for place, row in zip(places, changed, strict=True):
        sums[place] += row.reshape(sums[place].shape)
        counts[place] += 1
    options["fill"] = None if counts.all() else -7
    assert_array_equal(patches.rebuild(rows, shape, window, stride, **options), np.where(counts, images, -7))
    means = np.where(counts, sums / counts.clip(1), -7)
    assert_allclose(patches.rebuild(changed, shape, window, stride, **options), means, atol=1e-12)
    if not counts.all():
        uncovered = (counts[0] == 0).sum() // np.prod(shape[1 + len(window) :], dtype=int)
        with pytest.raises(ValueError, match=f"no patch covers {uncovered} pixel"):
            patches.rebuild(rows, shape, window, stride, **options | {"fill": None})


@pytest.mark.parametrize(("shape", "window"), [((403, 301), (5, 7)), ((100_001,), (9,))])
def test_one_large_input_is_cut_and_rebuilt_in_bands(shape, window):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[::-1]
    rows = patches.extract(image, window, 3, flush=True, n_threads=2)
    assert_array_equal(
        rows, [image[None][place].ravel() for place in windows((1, *shape), window, (3, 3), True)]
    )
    assert_array_equal(patches.rebuild(rows, shape, window, 3, flush=True, n_threads=2), image)


@pytest.mark.parametrize("window", [(4,), (2, 3), (2, 3, 2)])
def test_the_channels_may_lie_on_any_axis(window):
    item = np.random.default_rng(0).random((*(7, 6, 5)[: len(window)], 3))
    expected = patches.extract(item[None], window)
    for axis in range(item.ndim):
        moved = np.moveaxis(item, -1, axis)
        assert_array_equal(patches.extract(moved, window, channel_axis=axis), expected)
        assert_array_equal(patches.rebuild(expected, moved.shape, window, channel_axis=axis), moved)


def test_sampling_is_seeded_and_even():
    series = np.arange(1000.0)
    draws = np.hstack([patches.sample(series, (1,), 100, random_state=seed) for seed in range(200)])
    assert_array_equal(draws[:, :1], patches.sample(series, (1,), 100, random_state=0))
    assert_allclose(np.histogram(draws, 10)[0], 2000, rtol=0.08)


@pytest.mark.parametrize("epsilon", [0, 10])
@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_contrast_normalization(epsilon, scale):
    rows = (np.random.default_rng(0).normal(3, 2, (50, 27)) * scale).astype(np.float32)
    wide = rows.astype(float)
    expected = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + epsilon)
    assert_allclose(patches.normalize_contrast(rows, epsilon), expected, atol=1e-5 * expected.max())
    assert not patches.normalize_contrast(np.full((2, 27), 0.1 * scale, np.float32), epsilon).any()


IMAGES = np.zeros((2, 6, 6))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: patches.extract(IMAGES, 7), "window"),
        (lambda: patches.extract(np.zeros((9, 9, 3)), 8), r"image\[None\]"),
        (lambda: patches.sample(IMAGES + np.nan, 2, 3), "images contains NaN"),
        (lambda: patches.normalize_contrast(np.float32([[3e38, -3e38]])), "too large"),
        (lambda: patches.rebuild(np.float32([[0, 3e38], [-3e38, 0]]), (3,), (2,)), "too large"),
        (lambda: patches.extract(IMAGES, (0, 2)), "window"),
        (lambda: patches.extract(IMAGES[None], (1, 2, 2, 2)), "window"),
        (lambda: patches.extract(np.zeros((9, 9, 9, 3)), (2, 2, 2)), "one colour volume"),
        (lambda: patches.extract(IMAGES, 2, channel_axis=3), "channel_axis"),
        (lambda: patches.extract(IMAGES[None], 2, channel_axis=None), "dimensions"),
        (lambda: patches.extract(IMAGES[None, None], 2), "dimensions"),
        (lambda: patches.extract(IMAGES, 2, 0), "stride"),
        (lambda: patches.extract(IMAGES, 2, (1,)), "stride"),
        (lambda: patches.extract(IMAGES + np.nan, 2), "images contains NaN"),
        (lambda: patches.sample(IMAGES, 6, 3), "n_patches"),
        (lambda: patches.rebuild(np.zeros((3, 4)), (6, 6), 2), "patches has shape"),
        (lambda: patches.normalize_contrast(IMAGES[0], -1), "epsilon"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64])
@pytest.mark.parametrize("window", [(2, 1), (3, 5), (2, 19)])
def test_sampling_depends_on_neither_type_nor_layout(dtype, window):
    images = np.random.default_rng(0).integers(0, 256, (3, 9, 20)).astype(dtype)
    spaced = np.repeat(images.astype(np.float32), 2, axis=2)[:, :, ::2]
    drawn = patches.sample(images, np.array(window), 40, random_state=0)
    assert np.array_equal(drawn, patches.sample(spaced, window, 40, random_state=0))


def test_no_images_give_no_patches():
    assert patches.extract(IMAGES[:0], 2).shape == (0, 4)


@pytest.mark.parametrize("shape", [(20, 24, 3), (24, 20, 4), (9, 9, 2), (4, 4, 3), (300, 5, 3), (7, 8, 1)])
@pytest.mark.parametrize("window", [1, 2, 3, (4, 1), (2, 4)])
def test_one_colour_image_is_never_read_as_many_grey_ones(shape, window):
    image = np.random.default_rng(0).random(shape)
    rows = patches.extract(image[None], window)
    assert_array_equal(patches.rebuild(rows, (1, *shape), window)[0], image)
    for call in (
        lambda: patches.extract(image, window),
        lambda: patches.sample(image, window, 1),
        lambda: patches.rebuild(rows, shape, window),
    ):
        with pytest.raises(ValueError, match=r"image\[None\]"):
            call()


@pytest.mark.parametrize(
    ("shape", "window"),
    [((50, 4, 4), 2), ((50, 3, 3), 3), ((3, 24, 3), 2), ((5, 40, 3), (10, 3)), ((20, 24, 5), 3)],
)
def test_small_grey_images_need_no_axis_for_channels(shape, window):
    images = np.random.default_rng(0).random(shape)
    assert_array_equal(patches.extract(images, window), patches.extract(images[..., None], window))
