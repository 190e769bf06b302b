"""The figures of docs/guide/dictionary-learning.md: run this file with the arguments NAME DATA.

Everything runs on one thread, and times are processor seconds. The memory experiments need Linux.
"""

import argparse
import contextlib
import re
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import fewatoms as fa

sys.path.insert(0, str(Path(__file__).parents[1]))
from patch_sets import ATOMS, alpha_for, grey_images, lasso_objective, mean_psnr, unit_patches, with_noise
from peers import sklearn_learning, spams_learning
from word_counts import N_TOPICS, word_counts


def timed(call, *args, **options):
    start = time.process_time()
    result = call(*args, **options)
    return time.process_time() - start, result


@contextlib.contextmanager
def reporting_memory():
    """Prints the peak of the whole process's own memory, which leaves out the pages of mapped files."""
    peak, done = 0, threading.Event()

    def watch():
        nonlocal peak
        while not done.wait(0.002):
            peak = max(peak, int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]))

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    print(f"peak memory: {peak * 1024 / 1e6:.0f} MB")


def training_runs(X, n_atoms, alpha):
    """Yields (side, seconds, atoms). scikit-learn is slow, so its points come from one run."""
    for n_batches in (5, 15, 50, 100, 200, 400):
        learner = fa.DictionaryLearner(
            n_atoms, fa.LassoCoder(alpha), max_batches=n_batches, tol=0, random_state=0
        )
        yield "fewatoms", timed(learner.fit, X)[0], learner.components_
    for n_batches in (5, 15, 50, 200):
        yield "SPAMS", *timed(spams_learning.train, X, n_atoms, alpha, n_batches)
    model, total = sklearn_learning.learner(X[-n_atoms:], alpha), 0
    for index in range(20):
        total += timed(model.partial_fit, X[512 * index : 512 * (index + 1)])[0]
        if index + 1 in (2, 5, 10, 20):
            yield "scikit-learn", total, model.components_


def curves(data):
    """Writes learning-curves.svg to the working directory."""
    figure = Figure(figsize=(10.4, 3.4), layout="constrained")
    for ax, (n_features, n_atoms) in zip(figure.subplots(1, 2), ATOMS.items(), strict=True):
        X, held_out = unit_patches(data, n_features)
        alpha, points = alpha_for(n_features), {}
        for side, seconds, atoms in training_runs(X, n_atoms, alpha):
            points.setdefault(side, []).append((seconds, lasso_objective(held_out, atoms, alpha)))
            print(n_features, side, "{:.2f} s, {:.4f}".format(*points[side][-1]))
        for side, pairs in points.items():
            ax.semilogx(*zip(*pairs, strict=True), marker="o", label=side)
        ax.axhline(points["SPAMS"][-1][1], color="grey", linestyle=":")
        ax.set(title=f"{n_features} features, {n_atoms} atoms", xlabel="seconds", ylabel="held-out objective")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig("learning-curves.svg", metadata={"Date": None})


def planted(_):
    for method in ("online", "ksvd"):
        counts, times = [], []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            atoms = rng.normal(size=(128, 64))
            atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
            X = ((rng.random((20_000, 128)).argsort(axis=1) < 5) * rng.normal(size=(20_000, 128))) @ atoms
            X += rng.normal(0, X.std() / 10, X.shape)
            learner = fa.DictionaryLearner(128, fa.OMPCoder(5), method=method, random_state=seed)
            times.append(timed(learner.fit, X.astype(np.float32))[0])
            counts.append(int((np.abs(atoms @ learner.components_.T).max(axis=1) > 0.99).sum()))
        print(f"{method}: {counts} of 128, in {np.mean(times):.2f} s each")


def large_file(_):
    with tempfile.TemporaryDirectory() as folder:
        path, rng = Path(folder) / "rows", np.random.default_rng(0)
        block = rng.standard_normal((16_384, 384), np.float32).astype(np.float16)
        with path.open("wb") as file:
            while file.tell() < 2**32:
                file.write(block.take(rng.permutation(384), axis=1).tobytes())
        X = np.memmap(path, np.float16, "r").reshape(-1, 384)
        for method, n_batches in (("online", 40), ("ksvd", 2)):
            learner = fa.DictionaryLearner(
                4096, fa.OMPCoder(16), method=method, max_batches=n_batches, random_state=0
            )
            with reporting_memory():
                seconds, _ = timed(learner.fit, X)
                print(f"{method}: {learner.n_samples_seen_:,} of {len(X):,} rows in {seconds:.0f} s")


def sparse(_):
    X = word_counts()
    print(f"{X.shape}, {X.nnz / np.prod(X.shape):.3%} nonzero")
    for method in ("online", "ksvd"):
        learner = fa.DictionaryLearner(
            N_TOPICS, fa.NNLSCoder(), method=method, positive_atoms=True, random_state=0
        )
        with reporting_memory():
            print(f"{method}: fit and coded in {timed(learner.fit_transform, X)[0]:.1f} s")


def denoising(data):
    images = grey_images(data / "set12")
    for sigma in (15, 25, 50):
        noisy = with_noise(images, sigma)
        for options in (
            {"sigma": sigma},
            {},
            {"sigma": sigma, "refine": False},
        ):
            results = [fa.denoise(image, **options) for image in noisy]
            print(f"σ = {sigma}, {options}: {mean_psnr(results, images):.2f} dB")


def volume(data):
    """The hyperspectral scene, with wavelength as its third axis."""
    clean = np.load(data / "spectra" / "samson.npz")["X"].reshape(95, 95, -1).T
    clean = 255 * clean / clean.max()
    (noisy,) = with_noise([clean], 25)
    whole, slices = fa.denoise(noisy, 25), np.array([fa.denoise(part, 25) for part in noisy])
    print(f"{mean_psnr([whole], [clean]):.2f} dB, and slice by slice {mean_psnr([slices], [clean]):.2f} dB")


def large_image(data):
    """3,000 × 2,000 pixels, tiled from CIFAR-10."""
    tiles = fa.datasets.load_cifar10(data / "cifar-10-batches-bin")[0][: 63 * 94]
    clean = tiles.reshape(63, 94, 32, 32, 3).swapaxes(1, 2).reshape(63 * 32, -1, 3)[:2000, :3000]
    del tiles
    rng = np.random.default_rng(0)
    noisy = np.array(
        [(line + rng.normal(0, 25, line.shape)).clip(0, 255).round().astype(np.uint8) for line in clean]
    )
    with reporting_memory():
        seconds, result = timed(fa.denoise, noisy, 25)
    print(f"{mean_psnr([noisy], [clean]):.2f} dB to {mean_psnr([result], [clean]):.2f} dB in {seconds:.0f} s")


if __name__ == "__main__":
    experiments = {
        call.__name__: call for call in (curves, planted, large_file, sparse, denoising, volume, large_image)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=experiments)
    parser.add_argument("data", type=Path, help="folder with cifar-10-batches-bin, natural-images, set12")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    with threadpool_limits(1):
        experiments[arguments.name](arguments.data)
