"""The forward pass of the published deep networks on CIFAR-10, in images per second."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from peers import spams_deep

import fewatoms as fa
from fewatoms import reference

TABLE = "Deep network, forward pass (images/s)"
ROWS = {"lars": "LARS preset", "omp": "OMP preset", "residual": "OMP preset, select=residual"}


@cache
def problem(data, preset):
    images = fa.datasets.load_cifar10(data / "cifar-10-batches-bin").X_train[:400]
    model = fa.DeepSparseEncoder.paper("lars" if preset == "lars" else "omp", random_state=0)
    for layer in model.layers:
        layer.n_windows = 3000
        if preset == "residual":
            layer.coder.select = "residual"
    return model.fit(images[100:]), images[:100]


def agreement(features, expected):
    return np.median(np.linalg.norm(features - expected, axis=1) / np.linalg.norm(expected, axis=1))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("side", ["fewatoms", "spams", "spams (cholesky)", "reference"])
@pytest.mark.parametrize("preset", ROWS)
def test_forward(measure, data, preset, side, threads):
    if side == "spams (cholesky)" and preset != "lars":
        pytest.skip("an option of the lasso")
    # SPAMS has only the residual rule, so it runs that in both OMP rows.
    model, images = problem(data, "residual" if side == "spams" and preset == "omp" else preset)
    model.set_params(n_threads=threads)
    layers = reference.deep_layers(model)
    if side.startswith("spams"):
        layers = [
            replace(layer, code=spams_deep.coder(layer.options.coder, threads, side != "spams"))
            for layer in layers
        ]
    images = images[: {"fewatoms": 100, "reference": 1}.get(side, 24)]

    def forward():
        if side == "fewatoms":
            return model.transform(images)
        return reference.deep_features(images.astype(np.float32), layers)

    row = f"{ROWS[preset]}, {threads} thread{'s' * (threads > 1)}"
    rounds = 1 if side == "reference" else None
    features, notes = measure(
        forward, table=TABLE, row=row, side=side, items=len(images), threads=threads, rounds=rounds
    )
    if side == "fewatoms":
        difference = agreement(features[:1], reference.deep_features(images[:1].astype(np.float32), layers))
    else:
        difference = agreement(features, model.transform(images))
    notes["difference"] = f"{difference:.0e}"
    # After dozens of greedy steps, rounding can tip a choice, and the codes part from there.
    assert difference < (1e-3 if preset == "lars" else 0.2)
