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
    images = fa.datasets.load_cifar10(data / "cifar-10-batches-bin").X_train[:230]
    model = fa.DeepSparseEncoder.paper("lars" if preset == "lars" else "omp", random_state=0)
    for layer in model.layers:
        layer.n_windows = 2000
        if preset == "residual":
            layer.coder.select = "residual"
    return model.fit(images[100:]), images[:100]


def distance(features, expected):
    return np.median(np.linalg.norm(features - expected, axis=1) / np.linalg.norm(features, axis=1))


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
    strangers = images[-1:]
    images = images[: {"fewatoms": 100, "reference": 1}.get(side, 16)]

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
        features = reference.deep_features(images[:1].astype(np.float32), layers)
    difference = distance(features, model.transform(images[: len(features)]))
    notes["difference"] = f"{difference:.0e}"
    # Within 86 greedy steps rounding tips some choice, and the codes part from there. What must remain is
    # that an image's features are far nearer to its own than to another's.
    assert difference < (1e-3 if preset == "lars" else distance(features, model.transform(strangers)) / 2)
