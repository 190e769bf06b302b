"""The map and the classifier as their users see them."""

import _thread
import pickle
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn import datasets
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import fewatoms as fa

Classifier = fa.BidirectionalClassifier


@pytest.fixture(scope="module")
def digits():
    data = datasets.load_digits()
    return train_test_split(data.images.astype(np.uint8), data.target, test_size=0.3, random_state=0)


def grouping(model):
    classes = model.class_map()
    return np.r_[(classes[1:] == classes[:-1]).ravel(), (classes[:, 1:] == classes[:, :-1]).ravel()].mean()


@pytest.mark.parametrize("estimator", [Classifier(), fa.WinnerTakeAllMap()], ids=repr)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_s_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_tables_come_close_to_three_neighbours(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    ours, theirs = (
        cross_val_score(
            make_pipeline(StandardScaler(), model), X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)
        )
        for model in (Classifier(random_state=0), KNeighborsClassifier(3))
    )
    assert ours.mean() > theirs.mean() - 0.02


def test_magnitude_and_zero_rows_count():
    sizes = np.tile([0.0, 1, 2, 3], 50)
    X = sizes[:, None] * [1.0, 2.0]
    assert Classifier(random_state=0).fit(X, sizes.astype(int)).score(X, sizes) == 1


def test_wild_rows_do_not_spoil_the_rest(digits):
    X, X_test, y, y_test = digits
    X = X.astype(float)
    X[::100] *= np.logspace(2, 8, len(X[::100]))[:, None, None]
    assert Classifier(random_state=0).fit(X, y).score(X_test, y_test) > 0.96


@pytest.mark.parametrize("rule", ["contrastive", "paper"])
@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_scale_does_not_matter(digits, rule, factor):
    X, X_test, y, y_test = digits
    model = Classifier(rule=rule, random_state=0)
    plain = model.fit(X, y).score(X_test, y_test)
    factor = np.float32(factor)
    assert model.fit(X * factor, y).score(X_test * factor, y_test) == pytest.approx(plain, abs=0.03)


def test_images_rows_types_and_layouts_agree(digits):
    X, X_test, y, _ = digits
    expected = Classifier(random_state=0).fit(X, y).predict_proba(X_test)
    assert expected.dtype == np.float32
    rows = X.reshape(len(X), -1)
    for variant in X[..., None], rows.astype(np.float16), np.asfortranarray(rows, np.float32):
        model = Classifier(random_state=0).fit(variant, y)
        assert_array_equal(model.predict_proba(X_test.reshape(-1, 64)), expected)
    with pytest.raises(ValueError, match="images of shape"):
        Classifier().fit(X, y).predict(X.reshape(-1, 4, 16))


def test_default_is_accurate_grouped_calibrated_and_wastes_few_cells(digits):
    X, X_test, y, y_test = digits
    model = Classifier([(16, 16)], random_state=0).fit(X, y)
    accuracy = model.score(X_test, y_test)
    assert accuracy > 0.97
    assert model.predict_proba(X_test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)
    assert grouping(model) > 0.7
    assert len(np.unique(model.winners(X))) > 0.9 * 256


@pytest.mark.parametrize("grids", [[(12, 12)], [(16, 16), (7, 7)]])
def test_top_down_input_helps(digits, grids):
    X, X_test, y, y_test = digits
    driven, alone = (Classifier(grids, top_down=alpha, random_state=0).fit(X, y) for alpha in (0.4, 0))
    assert driven.score(X_test, y_test) > max(0.96, alone.score(X_test, y_test))


def test_top_down_input_purifies_the_paper_s_cells(digits):
    X, _, y, _ = digits
    driven, alone = (
        Classifier([(14, 14)], rule="paper", top_down=a, random_state=0).fit(X, y) for a in (0.4, 0)
    )
    assert driven.entropy_map().mean() < alone.entropy_map().mean()
    shares = driven.class_probabilities()
    assert_allclose(shares.sum(axis=-1), 1)
    assert_array_equal(shares.argmax(axis=-1), driven.class_map())
    assert_allclose(driven.entropy_map(), -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=-1))


@pytest.mark.parametrize("new", [0, 9])
def test_a_new_class_spares_the_old_ones(digits, new):
    X, X_test, y, y_test = digits
    old = y_test != new
    model = Classifier(random_state=0).fit(X[y != new], y[y != new])
    before = model.score(X_test[old], y_test[old])
    model.partial_fit(X[y == new], y[y == new])
    assert_array_equal(model.classes_, np.arange(10))
    assert model.score(X_test[old], y_test[old]) > before - 0.02
    assert model.score(X_test[~old], y_test[~old]) > 0.85
    assert_array_equal(model.top_down_weights().argmax(axis=1), model.class_map().ravel())


def test_a_default_grid_grows_for_new_classes_however_the_stream_is_cut(digits):
    X, X_test, y, y_test = digits
    first = np.flatnonzero(y < 2)[:8]
    whole, pieces = (Classifier(random_state=0).fit(X[first], y[first]) for _ in range(2))
    assert whole.partial_fit(X[first], y[first], classes=range(10)).grids_ == [(3, 3)]
    whole.partial_fit(X, y)
    pieces.partial_fit(X[first], y[first], classes=range(10))
    for rows in np.split(np.arange(len(X)), [1, 2, 3, 50]):
        pieces = pickle.loads(pickle.dumps(pieces)).partial_fit(X[rows], y[rows])
    assert_equal(pieces._model.state(), whole._model.state())
    assert whole.grids_ == [(50, 50)]
    assert whole.score(X_test, y_test) > 0.96


def test_a_grown_grid_keeps_its_cells_and_can_grow_again():
    X = np.random.default_rng(0).normal(size=(700, 8))
    model = Classifier(random_state=0).fit(X[:4], np.arange(4))
    old = model.components_
    cells = model.partial_fit(X[4:5], [4]).components_
    assert all((cells == row).all(axis=1).any() for row in old)
    assert model.partial_fit(X[5:], np.arange(5, 700)).grids_ == [(71, 71)]
    assert model.score(X, np.arange(700)) > 0.95


@pytest.mark.parametrize("saved_by_first_release", [False, True])
def test_other_grids_stay_fixed(saved_by_first_release):
    model = Classifier(None if saved_by_first_release else [(2, 2)]).fit(np.eye(5)[:2], [0, 1])
    if saved_by_first_release:
        state = model._model.state()
        del state["enlargeable"]
        model._model = type(model._model).from_state(state)
    with pytest.raises(ValueError, match="2 x 2 cells cannot hold 5 classes"):
        model.partial_fit(np.eye(5), np.arange(5))


def test_large_data_skips_easy_samples_and_small_data_shows_them():
    X, y = datasets.make_classification(40_000, 16, n_informative=8, class_sep=2, flip_y=0, random_state=0)
    large, small = (Classifier([(6, 6)], random_state=0).fit(X[:n], y[:n]) for n in (39_000, 300))
    assert large.n_samples_seen_ / 39_000 < 1.5 < small.n_samples_seen_ / 300
    assert large.score(X[39_000:], y[39_000:]) > 0.98


def test_a_stream_sorted_by_class(digits):
    X, X_test, y, y_test = digits
    names = np.array(list("jihgfedcba"))
    model = Classifier([(16, 16)])
    for label in range(10):
        model.partial_fit(X[y == label], names[y[y == label]])
    assert model.score(X_test, names[y_test]) > 0.93


def test_several_active_cells_fit_better_and_still_classify(digits):
    X, X_test, y, y_test = digits
    rows = X_test.reshape(len(X_test), -1)
    errors = []
    for n_nonzero in 1, 4:
        model = fa.WinnerTakeAllMap.paper((8, 8), n_nonzero=n_nonzero, lateral=0.1, random_state=0).fit(X)
        codes = model.transform(X_test)
        assert np.diff(codes.indptr).max() == n_nonzero
        errors.append(np.linalg.norm(rows - model.inverse_transform(codes)))
    assert errors[1] < 0.9 * errors[0]
    model = Classifier([(12, 12)], rule="paper", n_nonzero=3, n_epochs=2, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.85


def test_the_map_s_errors_and_codes(digits):
    X = digits[0].reshape(-1, 64).astype(float)
    model = fa.WinnerTakeAllMap.paper((6, 9), random_state=0).fit(X)
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    best = np.argsort(-units @ model.components_.T, axis=1)[:, :2]
    distances = np.linalg.norm(units - model.components_[best[:, 0]], axis=1)
    apart = np.ptp(np.divmod(best, 9), axis=2).max(axis=0) > 1
    with_zero = np.vstack([X, np.zeros(64)])
    assert model.quantization_error(with_zero) == pytest.approx(distances.mean())
    assert model.topographic_error(with_zero) == pytest.approx(apart.mean())
    assert (
        apart.mean()
        < fa.WinnerTakeAllMap.paper((6, 9), lateral=0, random_state=0).fit(X).topographic_error(X) / 2
    )
    codes = model.transform(with_zero)
    assert_array_equal(codes.indices, best[:, 0])
    assert_allclose(codes.data, (X * model.components_[best[:, 0]]).sum(axis=1))


@pytest.mark.parametrize("rule", ["contrastive", "paper"])
@pytest.mark.parametrize("grids", [[(14, 14)], [(14, 14), (8, 8)]])
def test_imagined_digits_look_like_their_labels(digits, rule, grids):
    X, _, y, _ = digits
    model = Classifier(grids, rule=rule, random_state=0).fit(X, y)
    labels = np.repeat(np.arange(10), 20)
    dreams = model.imagine(labels, random_state=1)
    assert_array_equal(dreams, model.imagine(labels, random_state=1))
    judge = KNeighborsClassifier(3, metric="cosine").fit(X.reshape(len(X), -1), y)
    assert judge.score(dreams.reshape(200, -1), labels) > 0.8
    assert len(np.unique(dreams, axis=0)) > 30
    with pytest.raises(ValueError, match="not in classes_"):
        model.imagine([10])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grids": [(0, 3)]}, "grids"),
        ({"grids": [(2.5, 3)]}, "grids"),
        ({"grids": [(3, 3), (3,)]}, "grids"),
        ({"grids": [(10**9, 10**9)]}, "grids"),
        ({"grids": [(4000, 4000)] * 2}, "grids"),
        ({"grids": [(1, 2)]}, "cannot hold 3 classes"),
        ({"top_down": 1.5}, "top_down"),
        ({"top_down": np.nan}, "top_down"),
        ({"top_down": [0.1, 0.2]}, "top_down"),
        ({"rule": "other"}, "rule"),
        ({"n_epochs": 0}, "n_epochs"),
        ({"lateral": 0.5}, "lateral"),
        ({"n_nonzero": 2}, "n_nonzero"),
        ({"rule": "paper", "n_nonzero": 2, "grids": [(3, 3)] * 2}, "n_nonzero"),
        (
            {"rule": "paper", "grids": [(3, 3)], "pretrain_grids": [(4, 2)], "pretrain_samples": 9},
            "pretrain_grids",
        ),
        ({"rule": "paper", "grids": [(3, 3)], "pretrain_grids": [(2, 2)]}, "pretrain_samples"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_bad_options_are_named(options, message, method):
    model = Classifier(**options)
    with pytest.raises((ValueError, MemoryError), match=message):
        getattr(model, method)(np.eye(3), [0, 1, 2])
    assert vars(model) == vars(Classifier(**options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": (0, 3)}, "^grid must have positive sides"),
        ({"grid": (4000, 4000)}, r"so many cells \(grid\)"),
        ({"pretrain_grid": (2, 2)}, "^pretrain_grid and pretrain_samples"),
        ({"pretrain_grid": (20, 2), "pretrain_samples": 9}, "^pretrain_grid must not be larger than grid,"),
        ({"pretrain_grid": [(2, 2)] * 2, "pretrain_samples": 9}, "^pretrain_grid must be "),
    ],
)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_map_s_errors_name_its_own_parameters(options, message, method):
    with pytest.raises((ValueError, MemoryError), match=message):
        getattr(fa.WinnerTakeAllMap(**options), method)(np.ones((1, 100_000)))


@pytest.mark.parametrize("model", [Classifier(), fa.WinnerTakeAllMap()], ids=repr)
def test_all_zero_data_is_refused(model):
    with pytest.raises(ValueError, match="all zeros"):
        model.fit(np.zeros((4, 3)), [0, 1, 0, 1])


def test_a_refused_batch_changes_nothing(digits):
    X, _, y, _ = digits
    model = Classifier([(5, 5)]).partial_fit(X, y)
    before = model._model.state()
    spoilt = X.astype(float)
    spoilt[-1, 0, 0] = np.nan
    for rows, labels, message in [
        (spoilt, y + 5, "NaN"),
        (X, y[1:] + 5, "labels"),
        (X, y.astype(str), "mixes"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(rows, labels)
        assert_equal(model._model.state(), before)
        assert_array_equal(model.classes_, np.arange(10))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_ctrl_c_changes_nothing(method):
    row = np.random.default_rng(0).integers(256, size=4_000_000, dtype=np.uint8)
    X, y = np.lib.stride_tricks.sliding_window_view(row, 200), row[199:] % 5
    model = Classifier([(30, 30)]).partial_fit(X[:300], y[:300] % 2)
    before = pickle.loads(pickle.dumps(model))
    threading.Timer(0.3, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        getattr(model, method)(X, y)
    assert time.monotonic() - start < 10
    assert_equal(model._model.state(), before._model.state())
    assert_array_equal(model.classes_, [0, 1])


@pytest.mark.parametrize(
    "options", [{"grids": [(3, 3), (2, 2)]}, {"grids": [(3, 3)], "rule": "paper", "n_nonzero": 2}]
)
def test_a_damaged_state_is_refused_or_harmless(options):
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 3
    model = Classifier(**options).partial_fit(X, y)
    state, kind = model._model.state(), type(model._model)
    refused = 0
    for name, value in state.items():
        if isinstance(value, str):
            continue
        for damaged in np.zeros_like(value), np.full_like(value, 100), np.asarray(-value), value.ravel()[1:]:
            try:
                core = kind.from_state(state | {name: damaged})
                core.partial_fit(X, y.astype(np.int32), 3, None, (1, None))
                assert np.isfinite(core.predict_proba(X, (1, None))).all()
            except ValueError:
                refused += 1
    assert refused > len(state)


def test_plots(digits):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    X, _, y, _ = digits
    model = Classifier([(5, 6), (4, 4)], random_state=0).fit(
        X, np.char.add("$^", np.char.add(y.astype(str), "^$"))
    )

    def drawn(plot, **options):
        return plot(model, ax=figure.add_subplot(), **options).images[0].get_array()

    assert drawn(fa.plot.cells).shape == (5 * 9 - 1, 6 * 9 - 1)
    assert drawn(fa.plot.cells, layer=1).shape == (4 * 6 - 1, 4 * 7 - 1)
    row, column = np.divmod(model.update_counts().argmax(), 6)
    assert_array_equal(
        drawn(fa.plot.cells, order="updates")[:8, :8], drawn(fa.plot.cells)[9 * row :, 9 * column :][:8, :8]
    )
    assert_array_equal(drawn(fa.plot.class_map, layer=1), model.class_map(1))
    assert_array_equal(drawn(fa.plot.entropy_map), model.entropy_map())
    assert drawn(fa.plot.imagined, n_per_class=2).shape == (10 * 9 - 1, 2 * 9 - 1)
    figure.draw_without_rendering()  # Labels that are not valid mathematics stay text.


def test_the_type_of_the_classes_survives_later_batches():
    rows = np.random.default_rng(0).normal(size=(40, 5))
    model = fa.BidirectionalClassifier([(4, 4)]).fit(rows, np.arange(40, dtype=np.uint64) % 2)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(rows * np.nan, np.full(40, 5.0))
    assert model.classes_.dtype == np.uint64
    assert model.partial_fit(rows, np.full(40, -3)).classes_.dtype == np.int64
    assert list(model.classes_) == [-3, 0, 1]


def test_top_down_weights_follow_the_fitted_rule():
    rows = np.random.default_rng(0).normal(size=(60, 5))
    model = fa.BidirectionalClassifier([(5, 4), (3, 3)], rule="paper").fit(rows, np.arange(60) % 3)
    assert model.set_params(rule="contrastive").top_down_weights().shape == (20, 9)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_many_classes_cost_no_more_than_their_cells(method):
    rng = np.random.default_rng(0)
    y = np.tile(np.arange(700), 2)
    X = rng.normal(rng.normal(size=(700, 16))[y], 0.05).astype(np.float32)
    model = getattr(Classifier(random_state=0), method)(X, y)
    state = model._model.state()
    size = sum(value.nbytes for value in state.values() if not isinstance(value, str))
    assert size < 300 * len(model.components_)  # A count per class would take 5,600 bytes for each cell.
    assert model.score(X, y) > 0.99
    assert_equal(model._model.from_state(state).state(), state)


def test_a_state_with_a_count_for_every_class_and_cell_is_read():
    X, y = np.random.default_rng(0).normal(size=(90, 4)), np.arange(90) % 3
    core = Classifier([(3, 3)], random_state=0).fit(X, y)._model
    state = core.state()
    cells, labels, counts = state.pop("layer0.win_table").T
    state["layer0.wins"] = np.zeros((3, 9), np.int64)
    state["layer0.wins"][labels, cells] = counts
    assert_equal(core.from_state(state).state(), core.state())
