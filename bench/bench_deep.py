"""The published deep networks on CIFAR-10: the forward pass, and both rules of fine-tuning."""

import copy
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from peers import spams_deep

import fewatoms as fa
from fewatoms import reference
from fewatoms._core.model_file import read_state
from fewatoms._runtime.calls import run_on

TABLE = "Deep network, forward pass, images per second"
TUNING_TABLE = "Deep network, fine-tuning the LARS preset, images per second"
ROWS = {"lars": "LARS preset", "omp": "OMP preset", "residual": "OMP preset, select=residual"}
SIDES = ["fewatoms", "SPAMS", "SPAMS (Cholesky)", "reference"]


@cache
def problem(data, preset):
    """A fitted network, and other images with their labels."""
    images, labels, _, _ = fa.datasets.load_cifar10(data / "cifar-10-batches-bin")
    model = fa.DeepSparseClassifier.paper("lars" if preset == "lars" else "omp", random_state=0)
    for layer in model.layers:
        layer.n_windows = 2000
        if preset == "residual":
            layer.coder.select = "residual"
    return model.fit(images[100:230], labels[100:230]), images[:100].astype(np.float32), labels[:100]


def pipeline(model, side, threads=1):
    """The layers in NumPy, around the coder of `side`."""
    if side == "SPAMS (Cholesky)" and not isinstance(model.layers[0].coder, fa.LassoCoder):
        pytest.skip("an option of the lasso")
    layers = reference.deep_layers(model)
    if side == "fewatoms":
        return [replace(layer, code=partial(our_codes, layer.options.coder)) for layer in layers]
    if side.startswith("SPAMS"):
        return [
            replace(layer, code=spams_deep.coder(layer.options.coder, threads, side != "SPAMS"))
            for layer in layers
        ]
    return layers


def our_codes(coder, X, D):
    return fa.SparseEncoder(D, coder, sparse_output=False).transform(X)


def distance(features, expected):
    return np.median(np.linalg.norm(features - expected, axis=1) / np.linalg.norm(features, axis=1))


def coding_error(layer, maps):
    return np.square(layer.signals(maps) - layer.encode(maps) @ layer.atoms).sum()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("preset", ROWS)
def test_forward(measure, data, preset, side, threads):
    # SPAMS has only the residual rule, so it runs that in both OMP rows.
    model, images, _ = problem(data, "residual" if side == "SPAMS" and preset == "omp" else preset)
    model.set_params(n_threads=threads)
    layers = pipeline(model, side, threads)
    strangers = images[-1:]
    images = images[: {"fewatoms": 100, "reference": 1}.get(side, 16)]

    def forward():
        return model.features(images) if side == "fewatoms" else reference.deep_features(images, layers)

    row = f"{ROWS[preset]}, {threads} thread{'s' * (threads > 1)}"
    rounds = 1 if side == "reference" else None
    features, notes = measure(
        forward, table=TABLE, row=row, side=side, items=len(images), threads=threads, rounds=rounds
    )
    if side == "fewatoms":
        layers = pipeline(model, "reference")
        features = reference.deep_features(images[:1], layers)
    difference = distance(features, model.features(images[: len(features)]))
    notes["difference"] = f"{difference:.0e}"
    # Within 86 greedy steps rounding tips some choice, and the codes part from there. What must remain is
    # that they fit as well, and that an image's features are far nearer to its own than to another's.
    assert difference < (1e-3 if preset == "lars" else distance(features, model.features(strangers)) / 2)
    ours = pipeline(model, "fewatoms")[0]
    assert coding_error(layers[0], images[:1]) == pytest.approx(coding_error(ours, images[:1]), rel=0.1)


def tuning_problem(data, side):
    model, images, labels = problem(data, "lars")
    count = {"fewatoms": 100, "reference": 3}.get(side, 32)
    return (
        model.set_params(n_threads=1),
        images[:count],
        labels[:count],
        np.eye(10, dtype=np.float32)[labels[:count]],
    )


def assert_parallel(found, expected, least_cosine):
    for a, b in zip(found, expected, strict=True):
        assert np.vdot(a, b) > least_cosine * np.linalg.norm(a) * np.linalg.norm(b)


@pytest.mark.parametrize("side", SIDES)
def test_gradient(measure, data, side):
    model, images, labels, targets = tuning_problem(data, side)
    images, labels, targets = images[:32], labels[:32], targets[:32]
    sharpness = np.ptp(np.log(model.predict_proba(images[:1]))) / np.ptp(model.decision_function(images[:1]))
    head = sharpness * model.coef_.T, sharpness * model.intercept_
    ours = partial(model.loss_gradient, images, labels)
    theirs = partial(reference.deep_gradient, images, targets, pipeline(model, side), head)
    timed, other = (ours, theirs) if side == "fewatoms" else (theirs, ours)
    (loss, gradients), _ = measure(
        timed,
        table=TUNING_TABLE,
        row="exact gradient of a batch",
        side=side,
        items=len(images),
        rounds=1 if side == "reference" else None,
    )
    expected_loss, expected = other()
    assert loss == pytest.approx(expected_loss, rel=3e-3 if "SPAMS" in side else 1e-3)
    assert_parallel(gradients, expected, 0.99)


@pytest.mark.parametrize("side", SIDES)
def test_putback(measure, data, side, tmp_path):
    model, images, labels, targets = tuning_problem(data, side)
    rates = {"learning_rate": 0.1, "head_rate": 1.0}

    def ours(**options):
        return copy.copy(model).finetune(
            images, labels, "putback", n_epochs=1, validation_fraction=0.01, **rates, **options
        )

    def in_numpy(coder):
        layers = pipeline(model, coder)
        return partial(
            reference.deep_putback, images, targets, layers, head, model.ridge_, **rates, given=given
        )

    # `finetune` goes on from the network's head, since these images are new to it.
    head = model.coef_.T, model.intercept_
    given = head, model._model.state()["head.gain"]
    result, _ = measure(
        ours if side == "fewatoms" else in_numpy(side),
        table=TUNING_TABLE,
        row="a round of putback",
        side=side,
        items=len(images),
        rounds=1 if side == "reference" else None,
    )
    if side == "fewatoms":
        ours(checkpoint=tmp_path)  # Which holds the round even if it was not kept.
        state = read_state(next(tmp_path.glob("*/epoch.*")), run_on(1))
        found = [state[f"latest.layer{number}.atoms"] for number in range(2)]
    else:
        found = [layer.atoms for layer in result[0]]
    expected = [layer.atoms for layer in in_numpy("fewatoms")()[0]]
    moves = (
        [atoms - start for atoms, start in zip(side_atoms, model.dictionaries_, strict=True)]
        for side_atoms in (found, expected)
    )
    assert_parallel(*moves, 0.95)  # `finetune` holds one image out.
