"""python dask_dictionary.py DATA: a dictionary for CIFAR-10 patches, learned locally and on a Dask cluster.

The rows are sorted by brightness, so that no block is typical. In the last fit a worker is killed midway.
"""

import os
import signal
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client

import fewatoms as fa


def patches(images, count):
    random = np.random.default_rng(0)
    windows = np.lib.stride_tricks.sliding_window_view(images[..., 1], (8, 8), axis=(1, 2))
    rows = windows[tuple(random.integers(size, size=count) for size in windows.shape[:3])].reshape(count, 64)
    rows = rows[np.argsort(rows.sum(axis=1))] / np.float32(255)
    return rows - rows.mean(axis=1, keepdims=True)


class Disturbed(fa.DictionaryLearner):
    victim = None

    def _update(self, *arguments):
        super()._update(*arguments)
        if self.n_batches_ == 20:
            os.kill(self.victim, signal.SIGKILL)


def main(folder):
    data = fa.datasets.load_cifar10(folder / "cifar-10-batches-bin")
    X, held_out = patches(data.X_train, 200_000), patches(data.X_test, 20_000)
    options = {"n_atoms": 256, "coder": fa.LassoCoder(0.1), "random_state": 0}

    def report(name, learner, rows):
        start = time.perf_counter()
        learner.fit(rows)
        seconds = time.perf_counter() - start
        objective = learner.objective(held_out)
        work = f"{learner.n_samples_seen_} rows, {learner.n_batches_} updates and {seconds:.1f} s"
        print(f"{name}: objective {objective:.5f} after {work}")

    report("local", fa.DictionaryLearner(**options), X)
    blocks = da.from_array(X, chunks=(10_000, 64))
    report("Dask's threads", fa.DictionaryLearner(**options), blocks)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        client.run(lambda: fa.DictionaryLearner())  # A worker imports scikit-learn only once.
        report("cluster", fa.DictionaryLearner(**options), blocks)
        Disturbed.victim = min(client.run(os.getpid).values())
        report("cluster, one worker killed", Disturbed(**options), blocks)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
