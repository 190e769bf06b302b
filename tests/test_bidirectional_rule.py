"""The core's rules against the NumPy reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fewatoms as fa
from fewatoms.reference import BidirectionalNetwork, ContrastiveLayer


def clustered(n, n_features, n_classes=4, seed=0, rank=12):
    """Classes in a few dimensions plus noise, on which the low-rank screen is used."""
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(n_classes), rng.integers(n_classes, size=n - n_classes)]
    hidden = rng.normal(size=(n_classes, rank))[y] + rng.normal(size=(n, rank))
    return hidden @ rng.normal(size=(rank, n_features)) + 0.3 * rng.normal(size=(n, n_features)), y


def assert_same_layers(model, reference):
    for depth, layer in enumerate(reference.layers):
        assert_array_equal(model.update_counts(depth).ravel(), layer.ages)
        assert_allclose(model.weights(depth), layer.bottom_up, atol=1e-9)
        if reference.n_classes:
            assert_allclose(model.top_down_weights(depth), layer.top_down, atol=1e-9)
            assert_allclose(model.entropy_map(depth).ravel(), layer.entropies(), atol=1e-12)


@pytest.mark.parametrize("grid", [(12, 12), (7, 19)])
def test_every_winner_is_the_reference_s(grid):
    X, y = clustered(2000, 80)
    reference = BidirectionalNetwork([grid], 80, 4, top_down=0.4)
    winners = reference.partial_fit(X, y)
    model = fa.BidirectionalClassifier([grid], rule="paper")
    ages = np.zeros(grid, int)
    for x, label, winner in zip(X, y, winners, strict=True):
        model.partial_fit(x[None], [label])
        if winner >= 0:  # A winner's 3×3 block ages, and no two cells have the same block.
            ages.flat[reference.layers[0].around[winner]] += 1
        assert (model.update_counts() == ages).all()
    assert_same_layers(model, reference)
    assert_array_equal(model.predict(X), reference.predict(X))


@pytest.mark.parametrize(
    ("grids", "options"),
    [
        ([(24, 23)], {"top_down": 0.4}),
        ([(1, 9)], {"top_down": 0.9, "lateral": 0.3}),
        ([(5, 6)], {"top_down": 0.0, "lateral": 0.0, "learning_rate": 5.0}),
        ([(5, 6)], {"top_down": 0.4, "shared_response": True}),
        ([(6, 7), (3, 4)], {"top_down": [0.3, 0.2]}),
        ([(5, 6)], {"top_down": 0.3, "n_nonzero": 3}),
        ([(5, 6)], {"top_down": 0.0, "n_nonzero": 2, "lateral": 0.0}),
    ],
)
def test_variants(grids, options):
    X, y = clustered(1500 if grids[0][0] > 20 else 300, 80)
    X[[3, 200]] = 0
    reference = BidirectionalNetwork(grids, 80, 4, **options)
    reference.partial_fit(X, y)
    model = fa.BidirectionalClassifier(grids, rule="paper", **options).partial_fit(X, y)
    assert_same_layers(model, reference)
    assert_array_equal(model.predict(X[201:]), reference.predict(X[201:]))


def test_small_batches_are_coded_with_the_latest_weights():
    X, _ = clustered(400, 20)
    model = fa.WinnerTakeAllMap.paper((4, 5), n_nonzero=3)
    for rows in np.split(X, 2):
        few = model.partial_fit(rows).transform(X[:5]).toarray()
        assert_allclose(few, fa.reference.omp(X[:5], model.components_, 3, positive=True), atol=1e-9)


@pytest.mark.parametrize(("small", "large"), [([(3, 4)], [(6, 8)]), ([(3, 4)], [(7, 9)])])
def test_growth_and_its_ties(small, large):
    X, y = clustered(700, 20)
    reference = BidirectionalNetwork(small, 20, 4, top_down=0.4)
    reference.partial_fit(X[:250], y[:250])
    reference.grow(large)
    reference.partial_fit(X[250:], y[250:])
    model = fa.BidirectionalClassifier(large, rule="paper", pretrain_grids=small, pretrain_samples=250)
    assert model.partial_fit(X[:249], y[:249]).grids_ == small
    assert model.partial_fit(X[249:], y[249:]).grids_ == large
    assert_same_layers(model, reference)


def test_two_layers_grow_together():
    X, y = clustered(100, 20)
    small, large = [(3, 4), (2, 2)], [(6, 8), (4, 3)]
    reference = BidirectionalNetwork(small, 20, 4, top_down=0.3)
    reference.partial_fit(X, y)
    reference.grow(large)
    model = fa.BidirectionalClassifier.paper("norb", grids=large, pretrain_grids=small, pretrain_samples=100)
    assert_same_layers(model.partial_fit(X, y), reference)


def test_the_map_is_the_rule_without_labels():
    X, _ = clustered(1200, 80)
    reference = BidirectionalNetwork([(11, 10)], 80)
    reference.partial_fit(X)
    model = fa.WinnerTakeAllMap.paper((11, 10)).partial_fit(X)
    assert_same_layers(model, reference)
    assert_array_equal(model.winners(X), reference.winners(X))


@pytest.mark.parametrize("count", [1, 3])
def test_winners_are_the_nearest_cells_where_all_cosines_round_to_one(count):
    X = (30_000 + clustered(300, 20)[0]).astype(np.float32)
    model = fa.WinnerTakeAllMap.paper((5, 5), random_state=0).fit(X)
    distances = np.linalg.norm(
        fa.reference.bidirectional.unit(np.float64(X))[:, None] - model.components_, axis=2
    )
    found = np.take_along_axis(distances, model.best_cells(X, count)[0], axis=1)
    assert_allclose(found, np.sort(distances)[:, :count], rtol=0.01)
    assert model.quantization_error(X) == pytest.approx(distances.min(axis=1).mean(), rel=0.01)


def test_without_top_down_input_cells_are_named_by_their_wins():
    X, y = clustered(600, 20)
    reference = BidirectionalNetwork([(8, 9)], 20, 4)
    reference.partial_fit(X, y)
    model = fa.BidirectionalClassifier([(8, 9)], rule="paper", top_down=0).partial_fit(X, y)
    assert_array_equal(model.predict(X), reference.predict(X))


def test_imagination_has_the_reference_s_distribution():
    X, y = clustered(300, 20)
    grids = [(4, 4), (3, 3)]
    reference = BidirectionalNetwork(grids, 20, 4, top_down=0.4)
    reference.partial_fit(X, y)
    model = fa.BidirectionalClassifier(grids, rule="paper").partial_fit(X, y)
    rng = np.random.default_rng(0)
    ours, theirs = (
        np.bincount(model.winners(dreams), minlength=16) / 3000
        for dreams in (
            model.imagine([1] * 3000, random_state=0),
            [reference.imagine(1, rng) for _ in range(3000)],
        )
    )
    assert_allclose(ours, theirs, atol=0.04)


def test_the_default_rule():
    X, _ = clustered(511, 80)  # The input map is fitted at 256 samples, and next at 512.
    y = np.arange(511) % 4  # Even classes: none is absent, and none needs more cells.
    X[:, :4] += 6 * np.eye(4)[y]
    X[:, 9], X[:, 10], X[7, 11] = 3, np.arange(511) % 50 == 0, 1e6
    X[:, 12] = np.random.default_rng(0).permutation(511)  # In order, it would count as drift.
    model = fa.BidirectionalClassifier([(10, 18)]).partial_fit(X[:256], y[:256])
    first, labels, arrivals = (
        model._model.state()[f"kept_{name}"] for name in ("samples", "labels", "arrivals")
    )
    reference = ContrastiveLayer(180, first, 4, first_labels=labels, arrivals=arrivals)
    reference.partial_fit(np.vstack([first, X[256:]]), np.r_[labels, y[256:]])
    state = model.partial_fit(X[256:], y[256:])._model.state()
    assert state["gains"][12] < 1e-5 < len(state["axes"])  # A counter is muted, and a nuisance shrunk.
    for name in "gains", "axis_factors", "relevance":
        assert_allclose(state[name], getattr(reference.input_map, name))
    assert_allclose(state["layer0.bottom_up"], reference.weights, atol=1e-8)
    assert_allclose(state["planes"], reference.planes, atol=1e-7)
    assert reference.say.min() > 0.05
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-6)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    n_features=st.integers(1, 300),
    rank=st.sampled_from([2, 12, 300]),
    side=st.integers(1, 20),
    count=st.integers(1, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_screening_never_loses_a_cell(n_features, rank, side, count, dtype):
    X = clustered(700, n_features, rank=rank)[0].astype(dtype)
    model = fa.WinnerTakeAllMap.paper((side, 15), n_epochs=1, lateral=0.2, random_state=0).fit(X)
    # White rows lie outside the screen's basis.
    queries = np.vstack([X[:100], np.random.default_rng(0).normal(size=(100, n_features)).astype(dtype)])
    count = min(count, side * 15)
    cells, cosines = model.best_cells(queries, count)
    exact = fa.reference.bidirectional.unit(queries.astype(float)) @ model.components_.T
    assert_allclose(cosines, -np.sort(-exact, axis=1)[:, :count], atol=20 * np.finfo(dtype).eps)
    assert_allclose(cosines, np.take_along_axis(exact, cells, axis=1), atol=20 * np.finfo(dtype).eps)


SHAPES_OF_ROWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "bright": lambda rng, shape: 100 + rng.random(shape),
    "signs": lambda rng, shape: rng.choice([-1.0, 1.0], shape),  # Their sums come nearest to overflowing.
    "spikes": lambda rng, shape: rng.standard_cauchy(shape),
    "sparse": lambda rng, shape: rng.random(shape) * (rng.random(shape) < 0.1),
}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    n_features=st.sampled_from([1, 2, 15, 31, 32, 33, 64, 127, 128, 129, 256, 700]),
    n_cells=st.integers(1, 90),
    kind=st.sampled_from(list(SHAPES_OF_ROWS)),
    count=st.sampled_from([1, 3]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_a_large_batch_has_the_winners_of_scoring_every_cell(n_features, n_cells, kind, count, dtype):
    rng = np.random.default_rng(n_cells)
    seeds = SHAPES_OF_ROWS[kind](rng, (n_cells, n_features))
    seeds[:, 0] += ~seeds.any(axis=1)
    model = fa.WinnerTakeAllMap.paper((1, n_cells)).partial_fit(seeds.astype(dtype))
    near_ties = seeds + seeds[::-1] + 1e-4 * rng.normal(size=seeds.shape)
    others = SHAPES_OF_ROWS[kind](rng, (200, n_features))
    queries = np.vstack([seeds, -seeds, near_ties, np.zeros(n_features), others]).astype(dtype)
    count = min(count, n_cells)
    for found, every in zip(
        model.best_cells(queries, count), model.best_cells(queries, n_cells), strict=True
    ):
        assert_array_equal(found, every[:, :count])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [
        {"grids": [(24, 23)]},
        {"grids": [(12, 10), (4, 5)]},
        {"grids": [(24, 23)], "rule": "paper", "pretrain_grids": [(12, 12)], "pretrain_samples": 700},
        {"grids": [(12, 10), (4, 5)], "rule": "paper"},
        {"grids": [(6, 5)], "rule": "paper", "n_nonzero": 3},
    ],
)
def test_cuts_threads_and_reloads_change_no_bit(options, dtype, tmp_path):
    X, y = clustered(1600, 80)
    X = X.astype(dtype)
    y[1100:] = 4  # A late class, alone.
    whole = fa.BidirectionalClassifier(**options, n_threads=1, random_state=0).partial_fit(X, y)
    pieces = fa.BidirectionalClassifier(**options, n_threads=2, random_state=0)
    for rows in np.split(np.arange(len(X)), [1, 2, 5, 100, 255, 257, 699, 701, 1101, 1103, 1400]):
        fa.save(pieces.partial_fit(X[rows], y[rows]), tmp_path / "model")
        if len(rows) > 2:
            pieces = fa.load(tmp_path / "model")
    np.testing.assert_equal(pieces._model.state(), whole._model.state())
    assert_array_equal(pieces.predict_proba(X), whole.predict_proba(X))


def test_wide_rows_are_shared_among_threads_with_the_same_bits():
    X, y = clustered(150, 5000)
    one, two = (
        fa.BidirectionalClassifier([(5, 5)], rule="paper", n_threads=n, random_state=0).partial_fit(X, y)
        for n in (1, 2)
    )
    np.testing.assert_equal(one._model.state(), two._model.state())
