"""The self-organizing map: its order, its search, its streams, its choice of rule and its pictures."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs
from sklearn.preprocessing import normalize, scale
from sklearn.utils.estimator_checks import check_estimator

import fewatoms as fa

_random = np.random.default_rng(0)
DIGITS, LABELS = load_digits(return_X_y=True)
SQUARE = _random.uniform(size=(1500, 2))
DATA = {
    "iris": scale(load_iris().data),
    "raw wine": load_wine().data,
    "pixels": DIGITS.astype(np.uint8),
    "line": _random.normal(size=(800, 3)) * [1, 1e-3, 1e-3] + [0, 5, 5],
    "many": _random.normal(size=(10_000, 3)).astype(np.float32),
    "few": _random.normal(size=(30, 5)),
}
METRICS = ["cosine", "euclidean"]


def som(grid=(12, 10), metric="euclidean", **params):
    return fa.WinnerTakeAllMap(grid, metric=metric, **{"random_state": 0, "n_threads": 1} | params)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", DATA)
def test_the_map_is_ordered(name, metric):
    X = DATA[name]
    for grid, most in ((12, 10), 0.05), ((4, 15), 0.07), ((1, 25), 0.07):
        assert som(grid, metric).fit(X).topographic_error(X) <= most, grid
        assert som(grid, metric).partial_fit(X).topographic_error(X) <= 0.1, grid


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_map_unfolds_over_a_square_and_along_a_line(method):
    cells = getattr(som((9, 7)), method)(SQUARE).components_
    assert np.corrcoef(pdist(cells), pdist(np.argwhere(np.ones((9, 7)))))[0, 1] > 0.95
    assert np.ptp(cells, axis=0).min() > 0.65
    for grid in (1, 20), (20, 1):
        steps = np.diff(getattr(som(grid), method)(SQUARE[:, :1]).components_[:, 0])
        assert (steps * steps[0] > 0).all()


def test_a_sorted_stream_fits_about_as_well_as_fit():
    streamed = som().partial_fit(DIGITS[np.argsort(LABELS, kind="stable")])
    assert streamed.quantization_error(DIGITS) < 1.04 * som().fit(DIGITS).quantization_error(DIGITS)
    assert streamed.topographic_error(DIGITS) < 0.06


def test_order_to_spare_is_spent_on_keeping_clusters_apart():
    X, _ = make_blobs(3000, 20, centers=40, random_state=0)
    chosen, wide = som().fit(X[:2000]), som(radius=1).fit(X[:2000])
    assert chosen.quantization_error(X[2000:]) < 0.75 * wide.quantization_error(X[2000:])
    assert chosen.topographic_error(X[2000:]) <= 0.05


def test_the_radius_trades_fit_for_smoothness():
    errors = [som(radius=radius).fit(SQUARE).quantization_error(SQUARE) for radius in (0, 0.7, 1, 2)]
    assert (np.diff(errors) > 0).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("name", "grid", "radius"),
    [
        ("pixels", (5, 7), None),
        ("raw wine", (8, 6), 1),
        ("many", (5, 4), None),
        ("iris", (1, 9), 0.6),
        ("many", (6, 6), 1.5),
    ],
)
def test_the_core_follows_the_reference(name, grid, radius, metric):
    X = DATA[name].astype(float)
    model = som(grid, metric, radius=radius, n_epochs=2, shuffle=False).fit(X)
    first = 0xE220A8397B1DCDAF % len(X)  # SplitMix64's first number from the seed 0.
    twin = fa.reference.SelfOrganizingMap(grid, X.shape[1], metric=metric, radius=radius)
    assert_allclose(model.components_, np.vstack(twin.fit(X, first=first, n_epochs=2).sheet), atol=1e-9)
    more = np.resize(X, (2500, X.shape[1])) * np.linspace(0.9, 1.1, 2500)[:, None] + 0.1
    more[700] *= 1e4
    assert_allclose(model.partial_fit(more).components_, np.vstack(twin.partial_fit(more).sheet), atol=1e-9)
    assert_array_equal(model.predict(X), twin.predict(X))


@pytest.mark.parametrize("metric", METRICS)
def test_cuts_threads_and_saving_change_no_bit(metric):
    X = np.insert(DIGITS, [0, 0, 5, 900], 0, axis=0).astype(np.float32)
    whole, cut = som(metric=metric).partial_fit(X), som(metric=metric, n_threads=3)
    for part in np.split(X, [1, 2, 3, 3, 40, 41, 700, 1500]):
        cut = pickle.loads(pickle.dumps(cut.partial_fit(part)))
    assert_array_equal(cut.components_, whole.components_)
    assert cut.n_samples_seen_ == len(X)
    assert_array_equal(*(som(metric=metric, n_threads=n).fit(X).components_ for n in (1, 3)))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("grid", "width", "n_rows"), [((3, 4), 5, 300), ((9, 8), 64, 300), ((24, 22), 64, 8200)]
)
def test_answers_are_those_of_a_plain_search(grid, width, n_rows, dtype, metric):
    X = np.resize(DIGITS[:, -width:] + 1, (n_rows, width)).astype(dtype)
    model = som(grid, metric).fit(X[:1000])
    cells, cosine = model.components_, metric == "cosine"
    distances = cdist(normalize(X.astype(float)) if cosine else X, cells)
    least = np.sort(distances, axis=1)[:, :3]
    winners = model.predict(X)
    assert_allclose(distances[np.arange(n_rows), winners], least[:, 0], rtol=1e-4, atol=1e-4)
    best, scores = model.best_cells(X, 3)
    assert_array_equal(best[:, 0], winners)
    assert_allclose(scores, 1 - least**2 / 2 if cosine else least, rtol=1e-4, atol=1e-4)
    assert model.quantization_error(X) == pytest.approx(least[:, 0].mean(), rel=1e-4)
    apart = np.ptp(np.divmod(best[:, :2], grid[1]), axis=2).max(axis=0) > 1
    assert model.topographic_error(X) == pytest.approx(apart.mean())
    assert_array_equal(model.hits(X).ravel(), np.bincount(winners, minlength=len(cells)))
    shares = (X * cells[winners]).sum(axis=1, keepdims=True) if cosine else 1
    assert_allclose(model.inverse_transform(model.transform(X)), shares * cells[winners], rtol=1e-5)
    assert (cells.dtype, model.update_counts().sum()) == (dtype, min(n_rows, 1000))


@pytest.mark.parametrize(
    ("dtype", "unit"), [("f4", 2.0**-80), ("f4", 2.0**80), ("f8", 2.0**-800), ("f8", 2.0**800)]
)
def test_any_unit_gives_the_same_map(dtype, unit):
    X = DATA["iris"].astype(dtype)
    expected, found = som().fit(X), som().fit(X * unit)
    assert_allclose(found.components_ / unit, expected.components_, atol=1e-5)
    assert_allclose(found.u_matrix() / unit, expected.u_matrix(), atol=1e-5)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_gross_outlier_leaves_most_of_the_map_to_the_rest(method):
    X = np.vstack([[1e9, 0], SQUARE]).astype(np.float32)
    model = getattr(som(), method)(X)
    assert_allclose(model.best_cells(X, 1)[1][1:, 0], cdist(X[1:], model.components_).min(axis=1), atol=1e-4)
    assert model.quantization_error(X[1:]) < 0.06 < 1e6 < model.components_.max()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("X", [[[1.0, 2.0]], [[3.0, 1.0]] * 40, [[1.0], [-1.0]] * 5, np.eye(3)], ids=range(4))
def test_a_few_different_rows_are_matched(X, method, metric):
    model = getattr(som((5, 4), metric), method)(X)
    assert model.quantization_error(X) < 0.1
    assert getattr(som((1, 1), metric), method)(X).u_matrix() == 0


def test_zero_rows_have_no_direction():
    X = np.vstack([np.zeros((3, 64)), DIGITS[:200]])
    model = som((4, 4), "cosine").partial_fit(X[:3])
    with pytest.raises(ValueError, match="not learned from any nonzero sample"):
        model.predict(X)
    model.partial_fit(X[3:])
    assert_array_equal(model.components_, som((4, 4), "cosine").partial_fit(X[3:]).components_)
    assert (model.hits(X).sum(), model.transform(X).nnz, *model.predict(X[:3])) == (200, 200, 0, 0, 0)
    assert som((4, 4)).fit(X).hits(X).sum() == 203


@pytest.mark.parametrize(("value", "message"), [(np.nan, "row 699"), (1e35, "scale it down")])
def test_a_refused_batch_changes_nothing(value, message):
    X = DIGITS[:700].astype(np.float32)
    model = som().partial_fit(X)
    before = pickle.dumps(model)
    X[-1, -1] = value
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X)
    with pytest.raises(ValueError, match="X"):
        model.partial_fit(X[-2:])
    assert pickle.dumps(model) == before


def test_the_u_matrix_is_the_mean_distance_to_the_neighbours():
    for model in som((4, 5)).fit(DIGITS), fa.WinnerTakeAllMap.paper((4, 5), random_state=0).fit(DIGITS):
        places = np.argwhere(np.ones((4, 5)))
        around = cdist(places, places, "chebyshev") == 1
        distances = cdist(model.components_, model.components_)
        assert_allclose(model.u_matrix().ravel(), (distances * around).sum(axis=1) / around.sum(axis=1))


def test_a_parameter_of_the_paper_chooses_its_rule():
    for params in {"lateral": 0}, {"learning_rate": 30}, {"pretrain_grid": (2, 2), "pretrain_samples": 50}:
        published = fa.WinnerTakeAllMap.paper((4, 4), random_state=0, **params).fit(DIGITS[:300])
        assert_array_equal(
            som((4, 4), "cosine", **params).fit(DIGITS[:300]).components_, published.components_
        )
    assert_array_equal(published.predict(DIGITS), published.winners(DIGITS))


def test_a_stream_keeps_the_rule_that_it_began_with():
    kept, changed = (som((4, 4)).partial_fit(DIGITS[:100]) for _ in range(2))
    changed.set_params(rule="paper", metric="cosine")
    assert_array_equal(*(model.partial_fit(DIGITS[100:400]).components_ for model in (kept, changed)))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rate": 0.5}, "learning_rate=0.5 applies only to rule='paper'.* metric='euclidean'"),
        ({"rule": "paper"}, "metric='euclidean' applies only to rule='ordered'"),
        ({"metric": "cosine", "rule": "ordered", "n_nonzero": 2}, "n_nonzero=2 applies only"),
        ({"metric": "manhattan"}, "metric"),
        ({"radius": -1}, "radius"),
        ({"radius": np.nan}, "radius"),
        ({"grid": (0, 3)}, "grid"),
        ({"n_epochs": 0}, "n_epochs"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_bad_parameters_are_named(params, message, method):
    with pytest.raises(ValueError, match=message):
        getattr(som(**params), method)(SQUARE)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model", [som((4, 4)), fa.WinnerTakeAllMap.paper((4, 4))], ids=["euclidean", "paper"]
)
def test_scikit_learn_s_checks(model):
    check_estimator(model)


def test_pictures_show_the_commonest_label_in_its_cell():
    model, names = som((3, 5)).fit(DIGITS), np.array(list("abcdefghij"))[LABELS]
    cells = model.predict(DIGITS)
    for draw, values in (fa.plot.u_matrix, model.u_matrix()), (fa.plot.hits, model.hits(DIGITS)):
        ax = draw(model, DIGITS, list(names), ax=Figure().subplots())
        assert_array_equal(ax.images[0].get_array(), values)
        assert len(ax.texts) == len(set(cells))
        for text in ax.texts:
            column, row = text.get_position()
            won = list(names[cells == 5 * row + column])
            assert won.count(text.get_text()) == max(map(won.count, set(won)))
    with pytest.raises(ValueError, match="one label for each"):
        fa.plot.hits(model, DIGITS, names[1:])
    with pytest.raises(ValueError, match="together"):
        fa.plot.u_matrix(model, labels=names)
