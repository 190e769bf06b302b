"""The default rule on ordinary data: units, idle features, overlap, long streams and weights."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics import log_loss

import fewatoms as fa

METHODS = pytest.mark.parametrize("method", ["fit", "partial_fit"])
RULES = pytest.mark.parametrize("rule", ["contrastive", "paper"])


def trained(method, X, y, sample_weight=None, **options):
    model = fa.BidirectionalClassifier(random_state=0, n_threads=1, **options)
    return getattr(model, method)(X, y, sample_weight=sample_weight)


def gaussians(seed, n, n_features, gap, share=0.5):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < share).astype(int)
    return rng.normal(size=(n, n_features)) + (y[:, None] - 0.5) * gap / np.sqrt(n_features), y


def checkerboard(seed, n, n_features):
    """No plane parts its classes, and only two features matter."""
    X = np.random.default_rng(seed).normal(size=(n, n_features))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.fixture(scope="module")
def digits():
    X, y = datasets.load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return X[order[:1300]], y[order[:1300]], X[order[1300:]], y[order[1300:]]


@METHODS
def test_a_column_s_unit_changes_nothing(method):
    X, y = checkerboard(0, 700, 6)
    units = 2.0 ** np.array([-20, 0, 7, 20, -3, 40])
    assert_allclose(
        trained(method, X * units, y).predict_proba(X * units), trained(method, X, y).predict_proba(X)
    )


@METHODS
def test_idle_features_are_ignored(method):
    assert trained(method, *checkerboard(0, 1500, 14)).score(*checkerboard(1, 1000, 14)) > 0.88


@METHODS
def test_a_wandering_baseline_does_not_hide_small_peaks(method):
    rng, at = np.random.default_rng(0), np.linspace(0, 1, 60)
    y = rng.integers(3, size=500)
    peaks = 0.05 * np.exp(-(((at - np.c_[[0.3, 0.5, 0.7]]) / 0.03) ** 2))
    X = peaks[y] + 3 * rng.normal(size=(500, 3)) @ [at**0, at, at**2] + rng.normal(0, 0.01, (500, 60))
    assert trained(method, X[:200], y[:200]).score(X[200:], y[200:]) > 0.98


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("n_fitted", [0, 150, 600])
def test_row_numbers_are_ignored(shuffled, n_fitted):
    X, y = checkerboard(0, 1200, 2)
    X = np.c_[X, np.random.default_rng(0).permutation(1200) if shuffled else np.arange(1200)]
    model = fa.BidirectionalClassifier([(9, 9)], random_state=0, n_threads=1)
    if n_fitted > 0:
        model.fit(X[:n_fitted], y[:n_fitted])
    if n_fitted < 600:
        model.partial_fit(X[n_fitted:600], y[n_fitted:600])
    assert_allclose(model.predict_proba(X[600:]), model.predict_proba(X[600:] * [1, 1, 0]), atol=0.02)
    assert model.score(X[600:], y[600:]) > 0.9


@pytest.mark.parametrize("seed", [1, 2])
def test_a_stream_sorted_by_a_feature_keeps_the_regions_that_it_has_left(seed):
    X = np.random.default_rng(seed).normal(size=(1200, 4))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    order = np.argsort(X[:700, 0])
    whole = trained("partial_fit", X[order], y[order])
    assert whole.score(X[700:], y[700:]) > 0.88
    resumed = pickle.loads(pickle.dumps(trained("partial_fit", X[order[:333]], y[order[:333]])))
    resumed.partial_fit(X[order[333:]], y[order[333:]])
    assert_array_equal(resumed.predict_proba(X), whole.predict_proba(X))


def test_the_key_of_a_sorted_table_still_counts():
    X, y = checkerboard(0, 400, 2)
    order = np.argsort(X[:, 0])
    assert trained("fit", X[order], y[order]).score(*checkerboard(1, 500, 2)) > 0.9


def test_a_dense_feature_that_says_little_does_not_outweigh_sparse_ones():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=500)
    words = rng.random((500, 100)) < rng.gamma(0.5, 0.1, (3, 100))[y]
    relevance = trained("fit", np.c_[words, y + 2 * rng.normal(size=500)], y)._model.state()["relevance"]
    assert relevance[-1] < 1.5


def distances_to_held_rows(model, X):
    """From each row that the model holds, in its reservoir, exemplars or cells, to the nearest of X."""
    state = model._model.state()
    exemplars = type(model._model).from_state(state | {"layer0.bottom_up": state["layer0.exemplars"]})
    return cdist(np.vstack([state["kept_samples"], exemplars.weights(0), model.components_]), X).min(axis=1)


def test_a_fitted_model_holds_no_sample_and_goes_on_learning(digits, tmp_path):
    X, y, X_test, y_test = digits
    fa.save(trained("fit", X[:500], y[:500]), tmp_path / "model")
    model = fa.load(tmp_path / "model")
    assert distances_to_held_rows(model, X).min() > 1
    assert model.partial_fit(X[500:], y[500:]).score(X_test, y_test) > 0.97


def test_a_stream_forgets_its_samples_when_asked(digits):
    X, y, X_test, y_test = digits
    model = trained("partial_fit", X[:900], y[:900], grids=[(8, 8)])
    before = model.predict_proba(X_test)
    assert np.sum(distances_to_held_rows(model, X) < 0.01) > 900
    assert distances_to_held_rows(model.forget_samples(), X).min() > 1
    assert_array_equal(model.predict_proba(X_test), before)
    assert model.partial_fit(X[900:], y[900:]).score(X_test, y_test) > 0.95


def test_a_large_grid_learns_with_the_same_bits_on_any_threads_and_at_full_top_down(digits):
    X, y, X_test, y_test = digits
    X, y = np.tile(X, (3, 1)) + np.random.default_rng(0).normal(0, 3, (3900, 64)), np.tile(y, 3)
    one, two = (
        fa.BidirectionalClassifier([(32, 32)], top_down=1, n_epochs=2, random_state=0, n_threads=n).fit(X, y)
        for n in (1, 2)
    )
    assert_equal(one._model.state(), two._model.state())
    assert one.score(X_test, y_test) > 0.97


def test_a_rare_pixel_counts_no_more_than_a_common_one():
    rng = np.random.default_rng(0)
    X = 255.0 * (rng.random((600, 30)) < np.geomspace(0.005, 0.5, 30))
    gains = trained("fit", X, np.zeros(600, int))._model.state()["gains"]
    assert gains.max() < 2 / 255
    assert_allclose(gains[-8:], 2 / 255, rtol=0.2)


@METHODS
def test_overlapping_classes_get_honest_probabilities(method):
    X, y = gaussians(1, 5000, 20, 1)
    best = log_loss(y, 1 / (1 + np.exp(-X.sum(axis=1) / np.sqrt(20))))
    assert log_loss(y, trained(method, *gaussians(0, 3000, 20, 1)).predict_proba(X)) < best + 0.03


def test_few_wide_samples_get_honest_probabilities():
    model, (X, y) = trained("fit", *gaussians(0, 80, 500, 4)), gaussians(1, 1000, 500, 4)
    assert len(model._model.state()["axes"]) == 0
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.1)


def test_labels_without_a_cause_get_even_odds():
    X, y = gaussians(1, 2000, 30, 0)
    assert log_loss(y, trained("fit", *gaussians(0, 400, 30, 0)).predict_proba(X)) < np.log(2) + 0.03


def test_old_cells_go_on_improving():
    def tilted(seed, n):
        X, _ = checkerboard(seed, n, 4)
        return X, (X[:, 0] * X[:, 1] + 0.4 * X[:, 2] > 0).astype(int)

    few, many = (
        trained("fit", *tilted(0, n), grids=[(3, 3)]).score(*tilted(1, 5000)) for n in (2000, 20_000)
    )
    assert many > max(few - 0.005, 0.95)


def test_a_default_grid_grows_with_its_stream_however_that_is_cut():
    X, y = checkerboard(0, 3000, 3)
    whole, pieces = (trained("fit", X[:40], y[:40]) for _ in range(2))
    assert whole.grids_ == [(3, 3)]
    whole.partial_fit(X[40:], y[40:])
    for rows in np.split(np.arange(40, 3000), [39, 40, 41, 600, 1240]):
        pieces = pickle.loads(pickle.dumps(pieces)).partial_fit(X[rows], y[rows])
    assert_equal(pieces._model.state(), whole._model.state())
    assert whole.grids_ == [(26, 26)]
    assert whole.score(*checkerboard(1, 1000, 3)) > 0.93


def test_a_refit_of_the_input_map_leaves_the_cells_where_they_were():
    X, y = gaussians(0, 512, 5, 3)
    X[256:] *= [1, 5, 1, 1, 0.2]
    model = trained("partial_fit", X[:511], y[:511])
    cells, gains = model.components_, model._model.state()["gains"]
    model.partial_fit(X[511:], y[511:])
    assert model._model.state()["gains"][1] < gains[1] / 2
    assert np.isclose(model.components_, cells).all(axis=1).sum() == len(cells) - 1


@pytest.mark.parametrize("grids", [None, [(6, 6)]])
def test_a_sorted_stream_keeps_its_first_classes(digits, grids):
    X, y, X_test, y_test = digits
    order = np.argsort(y, kind="stable")
    model = trained("partial_fit", X[order], y[order], grids=grids)
    assert model.score(X_test[y_test < 3], y_test[y_test < 3]) > 0.9
    assert model.score(X_test, y_test) > 0.92


@METHODS
@RULES
def test_a_weight_of_zero_leaves_a_sample_out_and_the_weights_unit_does_not_matter(digits, method, rule):
    X, y, X_test, _ = digits
    kept = np.arange(600) % 3 > 0
    options = {"rule": rule, "grids": [(7, 7)]}
    assert_allclose(
        trained(method, X[:600], np.where(kept, y[:600], 9 - y[:600]), 1e300 * kept, **options).predict_proba(
            X_test
        ),
        trained(method, X[:600][kept], y[:600][kept], **options).predict_proba(X_test),
    )


@METHODS
def test_heavy_samples_outvote_light_ones(method):
    X, y = checkerboard(0, 1500, 2)
    heavy = np.arange(1500) % 3 == 0
    model = trained(method, X, np.where(heavy, y, 1 - y), np.where(heavy, 50, 1))
    assert model.score(*checkerboard(1, 1000, 2)) > 0.85


@METHODS
def test_class_weights_move_the_odds_as_bayes_rule_says(method):
    X, y = gaussians(0, 1500, 4, 2, share=0.1)
    plain, given, balanced = (
        trained(method, X, np.array(["b", "a"])[y], class_weight=weight)
        for weight in (None, {"a": 5}, "balanced")
    )
    assert_allclose(given.decision_function(X), plain.decision_function(X) - np.log(5), atol=1e-9)
    assert_allclose(
        balanced.decision_function(X), plain.decision_function(X) - np.log(1 / y.mean() - 1), atol=1e-9
    )
    rare = gaussians(1, 1000, 4, 2, share=1)[0]
    assert np.mean(plain.predict(rare) == "a") < 0.6 < 0.75 < np.mean(balanced.predict(rare) == "a")


def test_a_weighted_stream_may_be_cut_anywhere_and_name_later_classes(digits):
    X, y, _, _ = digits
    weights = np.random.default_rng(0).exponential(size=len(y)) * (np.arange(len(y)) % 7 > 0)
    options = {"grids": [(8, 8)], "class_weight": {9: 3}, "random_state": 0}
    whole, pieces = (fa.BidirectionalClassifier(**options) for _ in range(2))
    whole.partial_fit(X, y, sample_weight=weights)
    for rows in np.split(np.arange(len(y)), [1, 2, 9, 200, 700]):
        pieces = pickle.loads(pickle.dumps(pieces)).partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    assert_equal(pieces._model.state(), whole._model.state())


@pytest.mark.parametrize(
    ("sample_weight", "class_weight", "message"),
    [
        ([1, -1, 1], None, "sample_weight"),
        ([1, np.nan, 1], None, "sample_weight"),
        ([1, 1], None, "sample_weight"),
        ([0, 0, 0], None, "sample_weight is all zeros"),
        (None, "even", "class_weight"),
        (None, {0: -1}, "class_weight"),
    ],
)
def test_bad_weights_are_named(sample_weight, class_weight, message):
    with pytest.raises(ValueError, match=message):
        trained("fit", np.eye(3), [0, 1, 2], sample_weight, class_weight=class_weight)


@RULES
def test_scores_probabilities_and_predictions_agree_even_in_ties(digits, rule):
    X, y, X_test, _ = digits
    model = trained("partial_fit", X, 9 - y, rule=rule, top_down=0, grids=[(20, 20)])
    probabilities = model.predict_proba(X_test)
    assert_array_equal(model.predict(X_test), probabilities.argmax(axis=1))
    assert_allclose(np.exp(model.decision_function(X_test)), probabilities, atol=1e-12)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_predictions_take_no_memory_for_each_class():
    X = np.random.default_rng(0).normal(size=(500, 4))
    model, queries = trained("fit", X, np.arange(500)), np.tile(X, (4, 1))
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(queries) * 500 / 2
