"""The self-organizing map against MiniSom, on standardized tables."""

from functools import partial

import numpy as np
import pytest
from peers import minisom_network
from scoring import maps, sources

import fewatoms as fa

TABLE = "Fitting a 12×10 Euclidean map, samples per second"


@pytest.mark.parametrize("side", ["fewatoms", "MiniSom", "reference"])
@pytest.mark.parametrize("name", sources.TABLES)
def test_fit(measure, data, name, side):
    X = maps.standardized(name, data)
    fit = {
        "fewatoms": partial(maps.default, metric="euclidean"),
        "MiniSom": partial(minisom_network.fit, maps.GRID),
        "reference": lambda X: np.vstack(
            fa.reference.SelfOrganizingMap(maps.GRID, X.shape[1], metric="euclidean").fit(X).sheet
        ),
    }[side]
    row = f"{name}, {len(X):,} × {X.shape[1]}"
    cells, notes = measure(lambda: fit(X), table=TABLE, row=row, side=side, items=len(X))
    notes.update(maps.judge(lambda _: cells, X))
    assert notes["topographic error"] <= (0.3 if side == "MiniSom" else 0.05)
    assert notes["quantization error"] < np.linalg.norm(X, axis=1).mean()
