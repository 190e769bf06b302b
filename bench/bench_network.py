"""The bidirectional network: learning by the published rule, finding winners, and fitting the default."""

import warnings
from functools import partial

import numpy as np
import pytest
from peers import faiss_network, minisom_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import fewatoms as fa
from fewatoms.reference.bidirectional import unit

LEARNING = "Online winner-take-all learning, samples per second"
SEARCH = "Finding winners, samples per second"
FITTING = "Fitting a classifier to MNIST, training images per second"
SEVERAL = "Four active cells (n_nonzero=4) on MNIST, samples per second"
GRID = (50, 50)
PASSES = 2.3  # What the default fit on MNIST amounts to, since easy samples sit out.


@pytest.fixture(scope="module")
def mnist(data):
    X, y, X_test, y_test = fa.datasets.load_mnist(data / "mnist")
    X, X_test = (images.reshape(len(images), -1) / np.float32(255) for images in (X, X_test))
    return X, y, X_test, y_test


@pytest.fixture(scope="module")
def sources(mnist):
    """Rows and a grid. Noise has no low-rank structure for the search to use."""
    noise = np.random.default_rng(0).standard_normal((60_000, 256), np.float32)
    return {
        "MNIST, 50×50": (mnist[0], GRID),
        "noise, 256 features, 16×16": (noise, (16, 16)),
        "noise, 25 features, 10×10": (noise[:, :25].copy(), (10, 10)),
    }


def seeded_reference(X, y, grid, top_down, **options):
    """Seeding is much quicker than learning, and would flatter a short run."""
    network = fa.reference.BidirectionalNetwork(
        [grid], X.shape[1], 0 if y is None else 10, top_down=top_down, dtype=np.float32, **options
    )
    n_cells = grid[0] * grid[1]
    network.partial_fit(X[:n_cells], y)
    return network


def mean_cosine(X, weights):
    return (unit(X) @ unit(weights).T).max(axis=1).mean()


@pytest.mark.parametrize("side", ["fewatoms", "reference"])
def test_published_rule(measure, mnist, side):
    X, y, X_test, y_test = mnist
    time = partial(measure, table=LEARNING, row="MNIST, 50×50, with labels", side=side)
    if side == "fewatoms":
        model = fa.BidirectionalClassifier([GRID], rule="paper", n_epochs=1, n_threads=1, random_state=0)
        _, notes = time(lambda: model.fit(X, y), items=len(X) - 2500)
        notes["% test error"] = 100 * (1 - model.score(X_test, y_test))
        assert notes["% test error"] < 6
    else:
        network = seeded_reference(X, y, GRID, 0.4)
        time(lambda: network.partial_fit(X[2500:4500], y[2500:4500]), items=2000)
        assert np.mean(network.predict(X_test[:1000]) == y_test[:1000]) > 0.8


@pytest.mark.parametrize("side", ["fewatoms", "MiniSom", "reference"])
@pytest.mark.parametrize("row", ["MNIST, 50×50", "noise, 256 features, 16×16"])
def test_unsupervised(measure, sources, row, side):
    X, grid = sources[row]
    n_cells = grid[0] * grid[1]
    time = partial(measure, table=LEARNING, row=row, side=side)
    rest = X[n_cells:]
    if side == "fewatoms":
        model = fa.WinnerTakeAllMap.paper(grid, n_epochs=1, n_threads=1, random_state=0)
        weights = time(lambda: model.fit(X), items=len(rest))[0].components_
    elif side == "MiniSom":
        som = minisom_network.prepare(grid, X[:n_cells])
        count = 200_000 // n_cells
        weights, _ = time(lambda: minisom_network.train(som, rest[:count]), items=count)
    else:
        network = seeded_reference(X, None, grid, 0)
        time(lambda: network.partial_fit(rest[:2000]), items=2000)
        weights = network.layers[0].bottom_up
    assert not np.allclose(unit(weights), unit(X[:n_cells]))
    assert mean_cosine(X[-500:], weights) > 0.9 * mean_cosine(X[-500:], X[:n_cells])


@pytest.mark.parametrize("side", ["fewatoms", "reference"])
def test_one_sample_per_call(measure, mnist, side):
    X, y = mnist[:2]
    if side == "fewatoms":
        model = fa.BidirectionalClassifier([GRID], rule="paper", n_threads=1).partial_fit(X[:5000], y[:5000])
    else:
        model = seeded_reference(X, y, GRID, 0.4)

    def learn():
        for i in range(5000, 6000):
            model.partial_fit(X[i : i + 1], y[i : i + 1])

    measure(learn, table=LEARNING, row="MNIST, 50×50, with labels, one per call", side=side, items=1000)
    assert np.mean(model.predict(X[-1000:]) == y[-1000:]) > 0.8


@pytest.mark.parametrize("side", ["fewatoms", "reference"])
@pytest.mark.parametrize("task", ["learning", "predicting"])
@pytest.mark.parametrize("grid", [(16, 16), GRID], ids=str)
def test_several_active_cells(measure, mnist, grid, task, side):
    X, y, X_test, y_test = mnist
    n_cells = grid[0] * grid[1]
    if side == "fewatoms":
        model = fa.BidirectionalClassifier([grid], rule="paper", n_nonzero=4, n_threads=1)
        model.partial_fit(X[:n_cells], y[:n_cells])
    else:
        model = seeded_reference(X, y, grid, 0.4, n_nonzero=4)
    time = partial(measure, table=SEVERAL, row=f"{grid[0]}×{grid[1]}, {task}", side=side)
    if task == "learning":
        count = 1920 if side == "fewatoms" else 480
        time(lambda: model.partial_fit(X[-count:], y[-count:]), items=count)
        predicted = model.predict(X_test[:200])
    else:
        predicted, _ = time(lambda: model.predict(X_test[:2000]), items=2000)
    assert np.mean(predicted == y_test[: len(predicted)]) > 0.6


@pytest.fixture(scope="module")
def maps(sources):
    return {
        row: fa.WinnerTakeAllMap.paper(grid, n_threads=1).fit(X[:50_000])
        for row, (X, grid) in sources.items()
    }


@pytest.mark.parametrize("side", ["fewatoms", "faiss", "reference"])
@pytest.mark.parametrize("row", ["MNIST, 50×50", "noise, 256 features, 16×16", "noise, 25 features, 10×10"])
def test_winners(measure, sources, maps, row, side):
    X, model = sources[row][0][50_000:], maps[row]
    weights = model.components_
    network = fa.reference.BidirectionalNetwork(model.grids_, X.shape[1])
    network.layers[0].bottom_up = weights
    find = {
        "fewatoms": model.winners,
        "faiss": partial(faiss_network.winners, faiss_network.prepare(weights)),
        "reference": network.winners,
    }[side]
    winners, _ = measure(lambda: find(X), table=SEARCH, row=row, side=side, items=len(X))
    cosines = unit(X[:2000].astype(float)) @ weights.T
    assert (cosines[np.arange(2000), winners[:2000]] > cosines.max(axis=1) - 1e-6).all()


@pytest.mark.parametrize("side", ["fewatoms", "scikit-learn MLP", "reference"])
def test_default_classifier(measure, mnist, side):
    X, y, X_test, y_test = mnist
    time = partial(measure, table=FITTING, row="default, 50×50", side=side, rounds=1)
    if side == "reference":  # A part of one pass, counted as its share of the samples that a fit learns.
        network = fa.reference.ContrastiveLayer(2500, X[:256], 10)
        network.partial_fit(X[:2500], y[:2500])
        time(lambda: network.partial_fit(X[2500:4500], y[2500:4500]), items=2000 / PASSES)
        assert np.mean(network.predict(X_test[:1000]) == y_test[:1000]) > 0.85
        return
    if side == "fewatoms":
        model = fa.BidirectionalClassifier(n_threads=1, random_state=0)
    else:
        model = MLPClassifier((256,), max_iter=10, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        _, notes = time(lambda: model.fit(X, y), items=len(X))
    notes["% test error"] = 100 * (1 - model.score(X_test, y_test))
    assert notes["% test error"] < 3
