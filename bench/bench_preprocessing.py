"""Whitening and patches."""

import numpy as np
import pytest
from patch_sets import grey_images
from peers import numpy_patches
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.feature_extraction.image import extract_patches_2d, reconstruct_from_patches_2d

import fewatoms as fa

all_sides = pytest.mark.parametrize("side", ["fewatoms", "scikit-learn", "reference"])
WHITENING = "Whitening, samples per second"
PATCHES = "Patches, patches per second"


@pytest.fixture(scope="module")
def images(data):
    return fa.datasets.load_cifar10(data / "cifar-10-batches-bin")[2]


@all_sides
@pytest.mark.parametrize(
    ("n_samples", "window", "n_components"), [(100, 2, 12), (200_000, 6, 108), (10_000, 16, 128)]
)
def test_whiten(measure, images, n_samples, window, n_components, side):
    X = fa.patches.sample(images, window, n_samples, random_state=0)

    def with_reference():
        mean, matrix = fa.reference.whitening(X, "pca", n_components)
        return (X - mean) @ matrix

    call = {
        "fewatoms": lambda: fa.Whitener("pca", n_components=n_components, n_threads=1).fit_transform(X),
        "scikit-learn": lambda: PCA(n_components, whiten=True, svd_solver="covariance_eigh").fit_transform(X),
        "reference": with_reference,
    }[side]
    row = f"fit and transform, {n_samples:,} × {X.shape[1]} to {n_components}"
    # The first touches of fresh memory are slow, so this takes more rounds than other rows.
    white, _ = measure(call, table=WHITENING, row=row, side=side, items=n_samples, rounds=6)
    np.testing.assert_allclose(np.cov(white[:, :8].T), np.eye(8), atol=0.01)


@all_sides
@pytest.mark.parametrize(("n_samples", "window"), [(1, 6), (4000, 16)])
def test_whiten_transform(measure, images, n_samples, window, side):
    X = fa.patches.sample(images, window, 4000, random_state=0)
    rows = X[:n_samples]
    if side == "reference":
        mean, matrix = fa.reference.whitening(X, "pca")

        def transform(rows):
            return (rows - mean) @ matrix
    else:
        model = {
            "fewatoms": fa.Whitener("pca", n_threads=1),
            "scikit-learn": PCA(whiten=True, svd_solver="covariance_eigh"),
        }[side]
        transform = model.fit(X).transform
    repeats = 1000 if n_samples == 1 else 1
    white, _ = measure(
        lambda: [transform(rows) for _ in range(repeats)][-1],
        table=WHITENING,
        row=f"transform, {n_samples:,} × {X.shape[1]} to {X.shape[1]}",
        side=side,
        items=n_samples * repeats,
    )
    every = transform(X)[:, :8]
    np.testing.assert_allclose(white[:, :8], every[:n_samples], atol=1e-3)
    np.testing.assert_allclose(np.cov(every.T), np.eye(8), atol=0.01)


@all_sides
def test_whiten_row_by_row(measure, images, side):
    X = fa.patches.sample(images, 6, 400, random_state=0)
    batches = [X[:200], *X[200:, None]]

    def stream(model):
        for batch in batches:
            model.partial_fit(batch)
        return model.explained_variance_

    def with_reference():
        count, sums, products = 0, np.zeros(108), np.zeros((108, 108))
        for batch in batches:
            wide = batch.astype(float)
            count, sums, products = count + len(wide), sums + wide.sum(axis=0), products + wide.T @ wide
        return np.linalg.eigh((products - np.outer(sums, sums) / count) / (count - 1))[0][::-1]

    call = {
        "fewatoms": lambda: stream(fa.Whitener("pca", n_threads=1)),
        "scikit-learn": lambda: stream(IncrementalPCA(whiten=True)),
        "reference": with_reference,
    }[side]
    variances, _ = measure(call, table=WHITENING, row="partial_fit, 1 × 108", side=side, items=len(batches))
    np.testing.assert_allclose(variances[:8], np.linalg.eigvalsh(np.cov(X.T))[::-1][:8], rtol=1e-3)


@all_sides
@pytest.mark.parametrize("job", ["extract", "sample", "rebuild"])
def test_patches(measure, data, job, side):
    image = grey_images(data / "set12")[-1].astype(np.float32)
    every = numpy_patches.extract(image, 8)
    calls = {
        ("extract", "fewatoms"): lambda: fa.patches.extract(image, 8, n_threads=1),
        ("extract", "scikit-learn"): lambda: extract_patches_2d(image, (8, 8)),
        ("extract", "reference"): lambda: numpy_patches.extract(image, 8),
        ("sample", "fewatoms"): lambda: fa.patches.sample(image, 8, 50_000, n_threads=1),
        ("sample", "scikit-learn"): lambda: extract_patches_2d(image, (8, 8), max_patches=50_000),
        ("sample", "reference"): lambda: numpy_patches.sample(image, 8, 50_000),
        ("rebuild", "fewatoms"): lambda: fa.patches.rebuild(every, image.shape, 8, n_threads=1),
        ("rebuild", "scikit-learn"): lambda: reconstruct_from_patches_2d(
            every.reshape(-1, 8, 8), image.shape
        ),
        ("rebuild", "reference"): lambda: numpy_patches.rebuild(every, image.shape, 8),
    }
    items = 50_000 if job == "sample" else len(every)
    result, _ = measure(
        calls[job, side],
        rounds=1 if (job, side) == ("rebuild", "scikit-learn") else 5,
        table=PATCHES,
        row=f"{job}, 8 × 8 of 512 × 512",
        side=side,
        items=items,
    )
    if job == "sample":
        assert {patch.tobytes() for patch in result} <= {patch.tobytes() for patch in every}
    else:
        np.testing.assert_allclose(result.ravel(), (every if job == "extract" else image).ravel(), atol=1e-3)
