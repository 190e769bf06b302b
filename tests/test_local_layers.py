"""The layer of local receptive fields that BidirectionalClassifier puts before its grids for images."""

import copy
import functools
import pickle

import matplotlib
import numpy as np
import pytest

import fewatoms as fa
from fewatoms._core.model_file import write_state
from fewatoms._runtime.calls import run_on
from fewatoms.cli import main
from fewatoms.reference import local as reference

matplotlib.use("Agg")
SIDE = 16


def marks(count, seed=0, side=SIDE, channels=()):
    """A cross, a diagonal cross or a ring, anywhere in a noisy image."""
    rng = np.random.default_rng(seed)
    down, across = abs(np.mgrid[-2:3, -2:3])
    shapes = np.array([(down == 0) | (across == 0), down == across, down + across == 2], np.float32)
    y = np.arange(count) % 3
    X = np.zeros((count, side, side), np.float32)
    for image, label, (top, left) in zip(X, y, rng.integers(side - 4, size=(count, 2)), strict=True):
        image[top : top + 5, left : left + 5] = shapes[label]
    X = (X + np.roll(X, 1, 1) / 2 + np.roll(X, 1, 2) / 2).reshape(*X.shape, *[1] * len(channels))
    return X + rng.normal(0, 0.03, (count, side, side, *channels)).astype(np.float32), y


def classifier(*grids, **options):
    return fa.BidirectionalClassifier(*grids, **{"random_state": 0, "n_threads": 1, **options})


@functools.cache
def fitted(channels=()):
    return classifier().fit(*marks(250, channels=channels))


def same_state(a, b):
    a, b = a._model.state(), b._model.state()
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_the_default_finds_a_shape_wherever_it_lies(channels):
    test = marks(200, 1, channels=channels)
    assert fitted(channels).score(*test) > 0.9
    assert classifier(local=False).fit(*marks(250, channels=channels)).score(*test) < 0.75


@pytest.mark.parametrize("channels", [(), (3,)])
def test_features_are_those_of_the_reference(channels):
    model = fitted(channels)
    state = {name.removeprefix("layer."): value for name, value in model._model.state().items()}
    filters = reference.filter_map(
        *(int(state[f"filters.{name}"]) for name in ("window", "pools", "n_winners")),
        state["filters.kernels"].T,
        epsilon=state["filters.epsilon"],
    )
    X = marks(250, channels=channels)[0]
    maps = (X.reshape(250, SIDE, SIDE, -1) - state["pixels.center"]) / state["pixels.radius"]
    # The features' signs are arbitrary, so compare their products.
    features, layer = model.local_features(X), reference.LocalLayer.learn(maps, filters)
    expected = layer.features(maps)
    products = expected @ expected.T
    np.testing.assert_allclose(features @ features.T, products, atol=0.01 * products.max())

    drawn = reference.LocalLayer(filters, *(state[name] for name in list(vars(layer))[1:]))
    cells = fa._core.bidirectional.BidirectionalNetwork32.from_state(
        {name.removeprefix("network."): value for name, value in state.items() if name.startswith("network.")}
    ).weights(0)
    images = state["pixels.center"] + state["pixels.radius"] * drawn.maps(cells)
    np.testing.assert_allclose(model.components_, images, atol=1e-4)
    np.testing.assert_allclose(drawn.decoder.T @ features.T, layer.decoder.T @ expected.T, atol=0.02)


def order_of(filters):
    """How much more alike adjacent filters are than any two."""
    grid = filters.reshape(*filters.shape[:2], -1)
    rows = grid.reshape(-1, grid.shape[2])
    adjacent = (grid[1:] * grid[:-1]).sum(2).mean() + (grid[:, 1:] * grid[:, :-1]).sum(2).mean()
    return adjacent / 2 - (rows @ rows.T).mean()


def test_the_filters_form_an_ordered_map_as_the_references_do():
    filters = fitted().local_filters_
    assert filters.shape == (8, 8, 5, 5)
    assert fitted((3,)).local_filters_.shape == (16, 16, 4, 4, 3)
    theirs = reference.learn_filter_map(marks(250)[0][..., None], np.random.default_rng(0), 100).atoms
    assert order_of(filters) > 0.2
    assert order_of(theirs.reshape(8, 8, -1)) == pytest.approx(order_of(filters), abs=0.15)
    assert order_of(np.random.default_rng(0).permutation(filters.reshape(64, -1)).reshape(8, 8, -1)) < 0.1


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (classifier(local=False), np.asarray),
        (classifier(rule="paper"), np.asarray),
        (fa.BidirectionalClassifier.paper("mnist", random_state=0, n_epochs=1), np.asarray),
        (classifier(), lambda X: X.reshape(len(X), -1)),
        (classifier(), lambda X: X[:, :12, :12]),
        (classifier(), lambda X: np.tile(X[:, None, :4], (1, 3, 1, 1))),
    ],
)
def test_these_keep_whole_inputs(model, change):
    X, y = marks(60)
    X = change(X)
    assert model.fit(X, y).local_filters_ is None
    flat = copy.copy(model).fit(X.reshape(60, -1), y)
    assert np.array_equal(model.predict_proba(X), flat.predict_proba(X.reshape(60, -1)))
    with pytest.raises(ValueError, match="no local layer"):
        model.local_features(X)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("n_classes", [1, 3])
def test_a_table_in_the_shape_of_images_stays_whole(method, n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(128) % n_classes
    X = rng.normal(size=(3, SIDE, SIDE))[y] / 2 + rng.normal(size=(128, SIDE, SIDE))
    model = getattr(classifier(), method)(X, y)
    assert model.local_filters_ is None
    whole = getattr(classifier(local=False), method)(X, y)
    assert np.array_equal(model.predict_proba(X), whole.predict_proba(X))
    assert getattr(classifier(local=True), method)(X, y).local_filters_ is not None


def test_real_images_stay_whole_where_that_is_better():
    X, y = marks(200)[0], np.arange(200) % 2
    X[:, 7, 7] = y / 10
    assert classifier().fit(X, y).local_filters_ is None


@pytest.mark.parametrize("tint", [(0.3,), (0.2, 0, -0.2)])
def test_brightness_and_color_reach_the_grid(tint):
    X, shapes = marks(400, channels=(len(tint),))
    tinted = np.arange(400) % 2
    X, y = X + tinted[:, None, None, None] * np.float32(tint), 3 * tinted + shapes
    model = classifier().fit(X[:300], y[:300])
    assert model.local_filters_ is not None
    assert model.score(X[300:], y[300:]) > 0.9


def test_the_cuts_of_a_stream_and_saving_make_no_difference(tmp_path):
    X, y = marks(2100)
    at_once, cut = classifier().partial_fit(X, y), classifier(n_threads=2)
    for part in np.split(np.arange(2100), [1, 2, 5, 6, 70, 100, 2047, 2060]):
        cut.partial_fit(X[part], y[part])
        assert cut.predict(X[:3]).shape == (3,)
        fa.save(cut, tmp_path / "model")
        cut = fa.load(tmp_path / "model")
    assert same_state(at_once, cut)
    assert cut.n_samples_seen_ == 2100
    assert cut.score(*marks(200, 1)) > 0.97

    # The layer has settled: it keeps no images, and stays as it is.
    assert len(cut._model.state()["kept"]) == 0
    features = cut.local_features(X[:5])
    cut.partial_fit(np.tile(np.eye(SIDE), (30, 1, 1)), np.full(30, 7))
    assert np.array_equal(cut.local_features(X[:5]), features)
    assert cut.predict(np.stack([np.eye(SIDE), X[0], X[1]])).tolist() == [7, 0, 1]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_images_of_weight_zero_are_left_out(method):
    X, y = marks(90)
    weights = np.arange(1, 91) % 5
    X[weights == 0] = 100 * X[0, ::-1]
    kept = weights > 0
    with_zeros = getattr(classifier(local=True), method)(X, y, sample_weight=weights)
    without = getattr(classifier(local=True), method)(X[kept], y[kept], sample_weight=weights[kept])
    assert same_state(with_zeros, without)


def test_a_fit_on_few_images_does_not_hold_back_the_stream_after_it():
    X, y = marks(300)
    model = classifier(local=True).fit(X[:4], y[:4])
    assert model.partial_fit(X[4:], y[4:]).score(*marks(200, 1)) > 0.9


def test_a_stream_may_begin_with_blank_images():
    X, y = marks(256)
    X[:40] = 1
    model = classifier().partial_fit(X[:40], y[:40])
    assert model.local_filters_ is None
    assert model.partial_fit(X[40:], y[40:]).score(*marks(200, 1)) > 0.85


@pytest.mark.parametrize("count", [10, 400])
def test_a_refused_call_changes_nothing(count):
    model = copy.deepcopy(fitted())
    X, y = marks(count, 2)
    X[-1, 3, 3] = np.nan
    with pytest.raises(ValueError, match=f"row {count - 1}"):
        model.partial_fit(X, y)
    assert same_state(model, fitted())


def test_threads_and_pickles_change_no_bit():
    assert same_state(classifier(n_threads=2).fit(*marks(250)), fitted())
    assert same_state(pickle.loads(pickle.dumps(fitted())), fitted())


@pytest.mark.parametrize(("gain", "offset"), [(1e-200, 0), (1e200, 1e209)])
def test_units_do_not_matter(gain, offset):
    (X, y), (X_test, y_test) = marks(250), marks(200, 1)
    model = classifier(local=True).fit(np.float64(X) * gain + offset, y)
    assert model.score(np.float64(X_test) * gain + offset, y_test) > 0.9


@pytest.mark.parametrize("n_spoiled", [1, 250])
def test_hot_pixels_do_not_set_the_units(n_spoiled):
    X, y = marks(450)
    X = (100 * X + 20).astype(np.uint16)
    down, across = np.random.default_rng(0).integers(SIDE, size=(2, n_spoiled))
    X[np.arange(n_spoiled), down, across] = 65535
    assert classifier().fit(X[:250], y[:250]).score(X[250:], y[250:]) > 0.9


def test_channels_may_come_first():
    X, y = marks(250, channels=(3,))
    first, last = classifier().fit(np.moveaxis(X, 3, 1), y), fitted((3,))
    assert np.array_equal(first.predict_proba(np.moveaxis(X[:9], 3, 1)), last.predict_proba(X[:9]))
    images = (model.imagine([0], random_state=0) for model in (first, last))
    assert np.array_equal(np.moveaxis(next(images), 1, 3), next(images))
    assert np.array_equal(*(fa.plot.cells(model).images[0].get_array() for model in (first, last)))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_images_that_are_not_kept_are_not_lost_to_a_stream_of_other_classes(method):
    X, y = marks(256)
    model = getattr(classifier(local=True), method)(X[:64], y[:64])
    assert len((model if method == "fit" else model.forget_samples())._model.state()["kept"]) == 0
    model.partial_fit(X[64:][y[64:] < 2], y[64:][y[64:] < 2])
    assert model.n_samples_seen_ >= 192
    assert np.mean(model.predict(X[:64][y[:64] == 2]) == 2) > 0.7


def test_large_images_are_shrunk():
    (X, y), (X_test, y_test) = marks(200), marks(100, 1)
    enlarged = functools.partial(np.kron, b=np.ones((1, 5, 5), np.float32))
    model = classifier(local=True).fit(enlarged(X), y)
    assert model._model.state()["layer.pixels.map"].tolist() == [40, 40, 1]
    assert model.score(enlarged(X_test), y_test) > 0.6  # Chance is 0.33.
    assert model.imagine([0]).shape == (1, 80, 80)


def test_layer_counts_the_grids_and_cells_are_images():
    X, _ = marks(120)
    y = np.arange(120) % 2
    X[y == 0, :, 2:5] += 2
    X[y == 1, 10:13] += 2
    model = classifier([(4, 5), (2, 3)], local=True).fit(X, y)
    assert model.grids_ == [(4, 5), (2, 3)]
    assert [model.weights(layer).shape for layer in (0, 1)] == [(20, SIDE * SIDE), (6, 20)]
    assert model.winners(X, layer=1).max() < 6 <= model.winners(X).max()
    for label, image in enumerate(model.imagine([0, 1], random_state=0)):
        assert np.corrcoef(image.ravel(), X[y == label].mean(axis=0).ravel())[0, 1] > 0.9
    assert fa.plot.cells(model).images[0].get_array().shape == (4 * 17 - 1, 5 * 17 - 1)
    assert fa.plot.local_filters(model).images[0].get_array().shape == (8 * 6 - 1, 8 * 6 - 1)


def test_the_command_line_and_a_file_from_cpp(tmp_path):
    X, y = marks(90)
    np.savez(tmp_path / "marks.npz", X=X, y=y)
    for setting in "local=True", "local=False":
        assert (
            main(["train", f"{tmp_path}/marks.npz", "-o", f"{tmp_path}/model", "--set", setting, "-q"]) == 0
        )
        assert (fa.load(tmp_path / "model").local_filters_ is None) == (setting == "local=False")

    write_state(fitted()._model.state() | {"precision": "float32"}, tmp_path / "bare", run_on(1))
    bare = fa.load(tmp_path / "bare")
    assert (bare.local, bare.input_shape_) == ("auto", (SIDE, SIDE))
    assert np.array_equal(bare.predict_proba(X), fitted().predict_proba(X))


@pytest.mark.parametrize(
    ("local", "shape", "message"),
    [
        ("yes", (16, 16), "local must be"),
        (1, (256,), "local must be"),
        (True, (256,), "needs images"),
        (True, (2, 128), "at least 4 x 4"),
    ],
)
def test_bad_requests_are_refused(local, shape, message):
    X, y = marks(9)
    with pytest.raises(ValueError, match=message):
        classifier(local=local).fit(X.reshape(9, *shape), y)


def test_a_damaged_state_is_refused():
    core = fitted()._model
    state = core.state()
    damages = {
        "layer.filters.kernels": state["layer.filters.kernels"][1:],
        "layer.filters.n_winners": np.array(64),
        "layer.filters.pools": np.array(13),
        "layer.pixels.map": np.array([17, 16, 1]),
        "layer.decoder": state["layer.decoder"][1:],
        "next_relearning": np.array(4096),
        "is_local": np.array(0, np.uint8),
    }
    for name, value in damages.items():
        with pytest.raises(ValueError, match=r"saved model|readout"):
            type(core).from_state(state | {name: value})
