import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fewatoms as fa


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_mosaic_places_and_scales_each_atom(ax):
    assert fa.plot.atoms([[2, -2], [0, 0], [1, 0.5]], (1, 2), ax=ax) is ax
    assert_array_equal(ax.images[0].get_array(), [[1, 0, 1, 0.5, 0.5], [1] * 5, [1, 0.75, 1, 1, 1]])


def test_the_shape_of_atoms_is_guessed(ax):
    fa.plot.atoms(np.ones((6, 108)), n_columns=3, ax=ax)
    assert ax.images[0].get_array().shape == (13, 20, 3)
    fa.plot.atoms(np.ones((6, 50)), ax=ax)
    assert len(ax.lines) == 6


def test_a_learner_is_drawn(ax):
    learner = fa.DictionaryLearner(4, n_epochs=3).fit(np.random.default_rng(0).normal(size=(50, 9)))
    (line,) = fa.plot.learning_curve(learner, ax=ax, label="online").lines
    assert_array_equal(ax.collections[0].get_offsets().T, [[50, 100, 150], learner.objective_history_])
    assert_allclose(line.get_data(), [[50, 100, 150], learner.objective_history_])  # Too few to smooth.
    assert fa.plot.atoms(learner, ax=Figure().subplots()).images[0].get_array().shape == (7, 7)


def test_bad_input_is_named(ax):
    for name, value in {"shape": (2, 3), "n_columns": 0, "dictionary": [[np.nan]]}.items():
        with pytest.raises(ValueError, match=name):
            fa.plot.atoms(**{"dictionary": np.eye(4), name: value}, ax=ax)
    with pytest.raises(TypeError, match="learner"):
        fa.plot.learning_curve(np.eye(4), ax=ax)


def test_the_trend_is_smoother_than_the_history(ax):
    X = np.random.default_rng(0).normal(size=(30_000, 4))
    learner = fa.DictionaryLearner(4, fa.OMPCoder(1), n_epochs=2, tol=0, random_state=0).fit(X)
    trend, raw = (
        fa.plot.learning_curve(learner, ax=ax).lines[0].get_ydata()[-20:],
        learner.objective_history_[-20:],
    )
    assert np.diff(trend).std() < np.diff(raw).std() / 5
    assert trend.mean() == pytest.approx(raw.mean(), rel=0.02)


def test_curves_have_their_axis_and_names(ax):
    fa.plot.curves([[0, 2, 0], [5, 5, 5], [-1, 0, 1]], [400, 450, 600], labels=["a", "$^$", 3], ax=ax)
    assert_array_equal([line.get_xdata() for line in ax.lines], [[400, 450, 600]] * 3)
    heights = [[-0.42, 0.42, -0.42], [-1, -1, -1], [-2.42, -2, -1.58]]
    assert_allclose([line.get_ydata() for line in ax.lines], heights)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a", "$^$", "3"]
    ax.figure.draw_without_rendering()


def test_a_legend_names_each_channel_once(ax):
    handles, labels = fa.plot.curves(np.arange(24).reshape(3, 4, 2), ax=ax).get_legend_handles_labels()
    assert ([line.get_color() for line in handles], labels) == (["C0", "C1"], ["channel 0", "channel 1"])


def test_each_column_of_curves_repeats_the_scale(ax):
    flat = np.random.default_rng(0).normal(size=(6, 11 * 2))
    fa.plot.curves(flat, np.arange(10, -1, -1), n_columns=2, ax=ax)
    assert [line.get_color() for line in ax.lines] == ["C0"] * 6 + ["C1"] * 6
    assert np.corrcoef(ax.lines[7].get_ydata(), flat[1, 1::2])[0, 1] == pytest.approx(1)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "5", "10"] * 2
    assert_allclose(ax.get_xticks()[3:], ax.lines[1].get_xdata()[::-5])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", [1, 2, 3]),
        ("x", []),
        ("x", [0, np.nan]),
        ("labels", "ab"),
        ("n_columns", 0),
        ("dictionary", [1, 2]),
    ],
)
def test_bad_curves_are_named(ax, name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        fa.plot.curves(**{"dictionary": np.eye(4), name: value}, ax=ax)
