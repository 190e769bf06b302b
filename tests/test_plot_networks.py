"""The pictures of networks show what they claim to."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import fewatoms as fa


@pytest.fixture
def ax():
    return Figure().subplots()


def test_cells_and_imagined_digits_have_a_black_background(ax):
    digits = load_digits()
    model = fa.BidirectionalClassifier([(5, 6)], random_state=0).fit(digits.images[:300], digits.target[:300])
    for draw in fa.plot.cells, fa.plot.imagined:
        picture = draw(model, ax=ax).images[-1].get_array()
        assert picture[::9, ::9].mean() < 0.1  # Each tile's corner.
        assert picture[4::9, 4::9].max() > 0.9
    assert [label.get_text() for label in ax.get_yticklabels()] == list("0123456789")


def test_cells_of_a_table_share_a_scale(ax):
    rows = np.outer([1, 2, 3, 4], [1, 5, 2, 3, 3])
    model = fa.WinnerTakeAllMap((1, 4), metric="euclidean", random_state=0).fit(rows)
    heights = np.array([line.get_ydata() for line in fa.plot.cells(model, ax=ax).lines])
    assert np.corrcoef(heights.ravel(), model.components_.ravel())[0, 1] == pytest.approx(1)


def test_the_sketch_of_an_upper_atom_does_not_show_overlaps(ax):
    flat = np.arange(-10, 10.0)[:, None, None] * np.ones((10, 10))
    layers = [fa.Layer((4, 4), 1, fa.OMPCoder(1), pool=3), fa.Layer((2, 2), 1, fa.OMPCoder(1))]
    model = fa.DeepSparseEncoder(layers, random_state=0).fit(flat)
    assert np.ptp(fa.plot.layer_atoms(model, 1, ax=ax).images[0].get_array()) < 1e-3


def spots(shape):
    """Blank samples, each with one bright value away from its edges."""
    rng = np.random.default_rng(0)
    samples = np.zeros((30, *shape))
    for sample in samples:
        sample[*(rng.integers(10, size - 10) for size in shape)] = 1
    return samples


@pytest.mark.parametrize(("layer", "side"), [(0, 3), (1, 6)])
def test_examples_are_cut_where_the_atom_is_used(ax, layer, side):
    images = spots((26, 32))
    layers = [fa.Layer((3, 3), 9, fa.OMPCoder(1, positive=True), pool=2), fa.Layer((2, 2), 6)]
    model = fa.DeepSparseEncoder(layers, random_state=0).fit(images)
    picture = (
        fa.plot.layer_examples(model, images, layer, n_atoms=2, n_examples=3, ax=ax).images[0].get_array()
    )
    pieces = np.pad(picture, (0, 1)).reshape(2, side + 1, 3, side + 1)[:, :-1, :, :-1]
    assert_allclose(pieces.sum(axis=(1, 3)), 1)
    if layer == 0:
        shown = [int(label.get_text()) for label in ax.get_yticklabels()]
        assert_allclose(pieces[:, :, 0], model.patterns_[0][shown, ..., 0] > 0.5 * model.patterns_[0].max())


def test_examples_of_series_pass_over_those_that_are_too_short(ax):
    series = [steps[: 50 + n] for n, steps in enumerate(spots((60,)))]
    layers = [fa.Layer((4,), 4, dilation=3, smooth=True)]
    model = fa.DeepSparseEncoder(layers, random_state=0).fit(series)
    lines = fa.plot.layer_examples(model, [np.ones(5), *series], n_atoms=2, n_examples=2, ax=ax).lines
    assert [len(line.get_xdata()) for line in lines] == [12] * 4
    assert all(np.ptp(line.get_ydata()) > 0.5 for line in lines)
    with pytest.raises(ValueError, match="no sample"):
        fa.plot.layer_examples(model, [np.ones(5), np.ones(6)], ax=ax)
    with pytest.raises(ValueError, match="n_examples"):
        fa.plot.layer_examples(model, series, n_examples=0, ax=ax)
