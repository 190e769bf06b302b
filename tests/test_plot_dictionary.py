import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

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
    assert_array_equal(line.get_data(), [[50, 100, 150], learner.objective_history_])
    assert fa.plot.atoms(learner, ax=ax).images[0].get_array().shape == (7, 7)


def test_bad_input_is_named(ax):
    for name, value in {"shape": (2, 3), "n_columns": 0, "dictionary": [[np.nan]]}.items():
        with pytest.raises(ValueError, match=name):
            fa.plot.atoms(**{"dictionary": np.eye(4), name: value}, ax=ax)
    with pytest.raises(TypeError, match="learner"):
        fa.plot.learning_curve(np.eye(4), ax=ax)
