"""Dictionary learning and denoising."""

import bisect

import numpy as np
import pytest
from patch_sets import ATOMS, alpha_for, grey_images, lasso_objective, mean_psnr, unit_patches, with_noise
from peers import numpy_patches, sklearn_learning, spams_learning

import fewatoms as fa

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SPAMS_BATCHES = 200
_spams_objectives = {}


def online(side, X, D, alpha, batch_size):
    """One pass over X, from the atoms D."""
    batches = np.split(X, len(X) // batch_size)
    if side == "fewatoms":
        learner = fa.DictionaryLearner(coder=fa.LassoCoder(alpha), init=D, batch_size=batch_size, n_threads=1)
        for batch in batches:
            learner.partial_fit(batch)
        return learner.components_
    if side == "SPAMS":
        return spams_learning.train_in_steps(batches, D, alpha)
    if side == "scikit-learn":
        return sklearn_learning.train(batches, D, alpha)
    return fa.reference.online_dictionary(batches, D, lambda X, D: fa.reference.lasso(X, D, alpha=alpha))


@pytest.mark.parametrize("side", ["SPAMS", "fewatoms"])
@pytest.mark.parametrize(("n_features", "threads"), [(64, 1), (108, 1), (64, 2)])
def test_time_to_objective(measure, data, n_features, threads, side):
    """scikit-learn and the reference would take minutes: the next table compares them per sample."""
    X, held_out = unit_patches(data, n_features)
    n_atoms, alpha = ATOMS[n_features], alpha_for(n_features)
    row = f"{n_features} × {n_atoms}, {threads} thread{'s' * (threads > 1)}"
    labels = {
        "table": "Learning to the objective of 200 SPAMS batches, runs per minute",
        "row": row,
        "side": side,
    }
    if side == "SPAMS":
        D, notes = measure(
            lambda: spams_learning.train(X, n_atoms, alpha, SPAMS_BATCHES, threads),
            **labels,
            items=60,
            threads=threads,
            rounds=1,
        )
        _spams_objectives[row] = lasso_objective(held_out, D, alpha)
        assert _spams_objectives[row] < lasso_objective(held_out, X[:n_atoms], alpha)
    else:
        if row not in _spams_objectives:
            pytest.skip("needs the SPAMS side")

        def train(n_batches):
            options = {"max_batches": n_batches, "random_state": 0, "n_threads": threads}
            return fa.DictionaryLearner(n_atoms, fa.LassoCoder(alpha), **options).fit(X).components_

        def reaches(D):
            return lasso_objective(held_out, D, alpha) <= _spams_objectives[row]

        counts = range(20, 320, 20)
        n_batches = counts[bisect.bisect(counts, False, key=lambda count: reaches(train(count)))]
        D, notes = measure(lambda: train(n_batches), **labels, items=60, threads=threads)
        assert reaches(D)
    notes["objective"] = f"{lasso_objective(held_out, D, alpha):.4f}"


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS", "scikit-learn", "reference"])
@pytest.mark.parametrize(("n_features", "batch_size"), [(64, 512), (108, 512), (64, 1)])
def test_online(measure, data, n_features, batch_size, side):
    X = unit_patches(data, n_features)[0]
    start, alpha = X[-ATOMS[n_features] :], alpha_for(n_features)
    slow = side in ("scikit-learn", "reference")
    rows = X[: (50 if batch_size == 1 else batch_size) * (1 if slow else 8)]
    row = f"online, {n_features} × {len(start)}, batches of {batch_size}"
    D, _ = measure(
        lambda: online(side, rows, start, alpha, batch_size),
        table="Learning, samples per second",
        row=row,
        side=side,
        items=len(rows),
        rounds=1 if slow else None,
    )
    assert lasso_objective(rows, D, alpha) < lasso_objective(rows, start, alpha)


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS", "reference"])
@pytest.mark.parametrize("n_features", ATOMS)
def test_ksvd(measure, data, n_features, side):
    """No peer has K-SVD, so the SPAMS side is the reference's sweep around spams.omp."""
    X = unit_patches(data, n_features)[0]
    start, rows = X[-ATOMS[n_features] :], X[: 2000 if side == "reference" else 20_000]
    learner = fa.DictionaryLearner(
        coder=fa.OMPCoder(10), method="ksvd", init=start, n_epochs=1, tol=0, n_threads=1
    )
    calls = {
        "fewatoms": lambda: learner.fit(rows).components_,
        "SPAMS": lambda: fa.reference.ksvd_dictionary(
            rows, start, lambda X, D: spams_learning.omp(X, D, 10).toarray(order="F"), 1
        ),
        "reference": lambda: fa.reference.ksvd_dictionary(
            rows, start, lambda X, D: fa.reference.omp(X, D, 10), 1
        ),
    }
    row = f"K-SVD, {n_features} × {len(start)}, OMP 10"
    D, _ = measure(
        calls[side],
        table="Learning, samples per second",
        row=row,
        side=side,
        items=len(rows),
        rounds=1 if side == "reference" else None,
    )
    before, after = (
        np.square(rows - fa.omp(rows, atoms, n_nonzero=10) @ atoms).sum() for atoms in (start, D)
    )
    assert after < 0.95 * before


def denoise_with_reference(image):
    def code(X, D, error):
        return fa.reference.omp(X, D, max_squared_error=error)

    def learn(X, error):
        # The same share of the patches as SPAMS learns from on Set12 as a whole.
        drawn = np.random.default_rng(0).permutation(X)[: len(X) * 36 // 100]
        start = drawn[:256] / np.linalg.norm(drawn[:256], axis=1, keepdims=True)
        return fa.reference.online_dictionary(
            np.array_split(drawn, len(drawn) // 512), start, lambda X, D: code(X, D, error)
        )

    return numpy_patches.denoise(image, 25, learn, code)


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS", "reference"])
def test_denoise(measure, data, side):
    images = grey_images(data / "set12")
    if side == "reference":
        images = [images[0][80:176, 80:176]]
    noisy = with_noise(images, 25)
    clean = {
        "fewatoms": lambda image: fa.denoise(image, 25, n_threads=1),
        "SPAMS": lambda image: spams_learning.denoise(image, 25),
        "reference": denoise_with_reference,
    }[side]
    results, notes = measure(
        lambda: [clean(image) for image in noisy],
        table="Denoising, pixels per second",
        row="Set12, σ = 25",
        side=side,
        items=sum(image.size for image in images),
        rounds=1,
    )
    psnr = mean_psnr(results, images)
    assert psnr > mean_psnr(noisy, images) + 4
    if side != "reference":  # Which cleans only a part of one image.
        notes["dB"] = f"{psnr:.2f}"
