"""Table II of Ji et al. on small NORB or, without a folder, its speed and memory on generated pairs."""

import argparse
import hashlib
import resource
import time
from pathlib import Path

import numpy as np

import fewatoms as fa

PUBLISHED_ERROR = 12.1
PUBLISHED_IMPROVEMENT = 8.8


def table(folder):
    X, y, X_test, y_test = fa.datasets.load_norb(folder)
    for name, model, published in [
        ("published rule", fa.BidirectionalClassifier.paper("norb"), f"{PUBLISHED_ERROR}%"),
        (
            "published rule, α = 0",
            fa.BidirectionalClassifier.paper("norb", top_down=0),
            f"{PUBLISHED_ERROR + PUBLISHED_IMPROVEMENT:.1f}%",
        ),
        ("default", fa.BidirectionalClassifier(), "none"),
    ]:
        error = 100 * (1 - model.set_params(random_state=0).fit(X, y).score(X_test, y_test))
        print(f"{name}: test error {error:.2f}%, published {published}")


def generated_pairs(count):
    """Stereo pairs of a bright ellipse on grey, with some noise. The class sets its shape."""
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=count)
    X = np.empty((count, 2, 96, 96), np.uint8)
    down, across = np.mgrid[-48:48, -48:48].astype(np.float32)
    across = np.stack([across - 2, across + 2])
    noise = rng.integers(16, size=(64, 2, 96, 96), dtype=np.uint8)
    for i, label in enumerate(y.tolist()):
        turn, dx, dy, light = rng.uniform([0, -6, -6, 60], [np.pi, 6, 6, 150]).tolist()
        cos, sin = np.float32(np.cos(turn)), np.float32(np.sin(turn))
        long, short = (across - dx) * cos + (down - dy) * sin, (down - dy) * cos - (across - dx) * sin
        X[i] = 80 + light * ((long / 32) ** 2 + (short / (6 + 5 * label)) ** 2 < 1) + noise[i % 64]
    return X, y


def speed(count):
    X, y = generated_pairs(count)
    for n_threads in 1, 2, 1, 2:
        model = fa.BidirectionalClassifier.paper("norb", n_epochs=1, random_state=0, n_threads=n_threads)
        start = time.perf_counter()
        model.fit(X, y)
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        digest = hashlib.sha256(model.weights(1))
        digest.update(model.weights(0))
        print(
            f"{n_threads} thread(s): {seconds:.1f} s, {count / seconds:.0f} samples/s, grids {model.grids_},",
            f"peak so far {peak:.2f} GiB, weights {digest.hexdigest()[:12]}",
            flush=True,
        )
        del model


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="the small NORB files")
    parser.add_argument("--samples", type=int, default=8000, help="generated pairs")
    args = parser.parse_args()
    if args.folder:
        table(args.folder)
    else:
        speed(args.samples)


if __name__ == "__main__":
    main()
