"""Jobs that cannot fit are refused at once, with their cause, and the process lives on.

Run as a script, this file tries each job under a memory cap and prints what happened.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

import fewatoms as fa

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")

CAP = 2 * 2**30
X = np.random.default_rng(0).normal(size=(40, 64))
IMAGES = X.reshape(40, 8, 8)
y = np.arange(40) % 2


def vast(*shape):
    """An array of any size that takes no memory."""
    return np.broadcast_to(1.0, shape)


def encoder(*layers):
    return fa.DeepSparseEncoder(layers)


# Each job, and words of its refusal.
JOBS = {
    "atoms to code with": (lambda: fa.omp(X, vast(10**7, 64)), "preparing D would need"),
    "atoms past the index range": (lambda: fa.lasso(X, vast(2**31, 64)), "atoms and features are supported"),
    "atoms of a path": (lambda: fa.lasso_path(X[0], vast(10**7, 64)), "D would need"),
    "signals": (lambda: fa.omp(vast(10**10, 64), X), "the codes of X would need"),
    "atoms to learn": (lambda: fa.DictionaryLearner(20_000).fit(X), "n_atoms"),
    "atoms for K-SVD": (lambda: fa.DictionaryLearner(10**7, method="ksvd").fit(X), "n_atoms"),
    "atoms that overflow": (lambda: fa.DictionaryLearner(2**62).fit(X), "n_atoms"),
    "batch": (lambda: fa.DictionaryLearner(batch_size=10**7).fit(vast(3 * 10**6, 64)), "batch_size"),
    "top samples": (lambda: fa.DictionaryLearner(4).fit(X).top_samples(X, 10**9), "n_samples"),
    "features to whiten": (lambda: fa.Whitener().fit(vast(3, 50_000)), "X's features"),
    "features to decompose": (lambda: fa.Whitener().fit(vast(3, 8000)), "X's features"),
    "features of a stream": (lambda: fa.Whitener().partial_fit(vast(3, 8000)), "X's features"),
    "rows to whiten": (lambda: fa.Whitener().fit(X).transform(vast(10**8, 64)), "Unable to allocate"),
    "patches": (lambda: fa.patches.extract(vast(2000, 2000), 100), "Unable to allocate"),
    "window of patches": (lambda: fa.patches.extract(IMAGES, 2**40), "window of"),
    "image to denoise": (lambda: fa.denoise(vast(10**5, 10**5), 1), "Unable to allocate"),
    "grid of a map": (lambda: fa.WinnerTakeAllMap((3000, 3000)).fit(X), "grid"),
    "grid that overflows": (lambda: fa.WinnerTakeAllMap((2**32, 2**32)).fit(X), "grid"),
    "grid of a classifier": (lambda: fa.BidirectionalClassifier([(3000, 3000)]).fit(X, y), "grid"),
    "grid of a stream": (lambda: fa.BidirectionalClassifier([(3000, 3000)]).partial_fit(X, y), "grid"),
    "stacked grids": (lambda: fa.BidirectionalClassifier([(200, 200)] * 2, rule="paper").fit(X, y), "grid"),
    "atoms of a layer": (lambda: encoder(fa.Layer((3, 3), 10**5)).fit(IMAGES), "n_atoms"),
    "atoms of a later layer": (
        lambda: encoder(fa.Layer((3, 3), 8), fa.Layer((2, 2), 10**5)).fit(IMAGES),
        "n_atoms",
    ),
    "window of a layer": (lambda: encoder(fa.Layer((2**40, 2**40), 8)).fit(IMAGES), "window"),
    "windows to pretrain on": (
        lambda: encoder(fa.Layer((50, 50), 8, n_windows=10**6)).fit(vast(40, 300, 300)),
        "windows",
    ),
    "window to whiten": (
        lambda: encoder(fa.Layer((150, 150), 8, whiten="zca")).fit(np.tile(IMAGES[:4], (20, 20))),
        "whiten",
    ),
    "classes under the paper's rule": (
        lambda: fa.BidirectionalClassifier(rule="paper").fit(vast(10**4, 4), np.arange(10**4)),
        "so many classes",
    ),
    "features for a head": (
        lambda: fa.DeepSparseClassifier([fa.Layer((1, 1), 2000)]).fit(vast(40, 200, 200), y),
        "features",
    ),
}


def try_all():
    import resource

    fa.DictionaryLearner(4).fit(X)  # Imports happen before the cap and the clock.
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    for name, (job, _) in JOBS.items():
        start, message = time.process_time(), "accepted"
        try:
            job()
        except (MemoryError, ValueError) as error:
            message = str(error)
        print(json.dumps([name, [message, time.process_time() - start]]), flush=True)


@pytest.fixture(scope="module")
def outcomes():
    # Each thread reserves address space, so many of them would use up the cap.
    serial = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.run(
        [sys.executable, __file__], env=serial, capture_output=True, text=True, timeout=120
    )
    assert child.returncode == 0, child.stdout + child.stderr
    return dict(map(json.loads, child.stdout.splitlines()))


@pytest.mark.parametrize("name", JOBS)
def test_oversized_job_is_refused(outcomes, name):
    message, processor_seconds = outcomes[name]
    assert JOBS[name][1] in message
    assert processor_seconds < 1


if __name__ == "__main__":
    try_all()
