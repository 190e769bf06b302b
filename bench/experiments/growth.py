"""How processor time and working memory grow from n to 10 n samples, on one thread. Linux with glibc only.

    python bench/experiments/growth.py [--only TEXT] [--rounds 3]

Working memory is the rise of the peak resident size during the call, less the arrays that it returns.
"""

import argparse
import copy
import ctypes
import re
import time
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import issparse

import fewatoms as fa

ONE_THREAD = {"n_threads": 1}
SEEDED = {"n_threads": 1, "random_state": 0}
N_CLASSES = 4
ATOMS = np.random.default_rng(1).standard_normal((256, 64), np.float32) / 8


def labels(n):
    return np.arange(n) % N_CLASSES


def rows(n):
    """Overlapping classes of 64 features."""
    return np.random.default_rng(0).standard_normal((n, 64), np.float32) / 8 + ATOMS[labels(n)] / 2


def images(n):
    """Overlapping classes of 16 × 16 pixels."""
    noise = np.random.default_rng(0).standard_normal((n, 16, 16), np.float32) / 8
    return noise + ATOMS.reshape(-1, 16, 16)[labels(n)] / 2


def picture(n):
    """A noisy grey image of n rows of 256 pixels."""
    stripes = 100 * np.sin(np.arange(n)[:, None] / 5 + np.arange(256) / 9)
    return (stripes + np.random.default_rng(0).normal(0, 20, stripes.shape)).astype(np.float32)


def learner(method="online"):
    return fa.DictionaryLearner(128, fa.OMPCoder(4), method=method, n_epochs=2, tol=0, **SEEDED)


def cells():
    return fa.WinnerTakeAllMap(n_epochs=1, **SEEDED)


def bidirectional(rule="contrastive"):
    return fa.BidirectionalClassifier([(16, 16)], rule=rule, n_epochs=2, **SEEDED)


def deep(kind=fa.DeepSparseClassifier):
    first = fa.Layer((4, 4), 16, fa.OMPCoder(2), stride=2, whiten="zca", pool=2, n_windows=2000)
    second = fa.Layer((2, 2), 32, fa.OMPCoder(2), pool=2, n_windows=2000)
    return kind([first, second], mirror=False, **SEEDED)


@cache
def fitted(make, inputs=rows):
    return make().fit(inputs(500), labels(500))


def whitener():
    return fa.Whitener(**ONE_THREAD)


def finetune(X, rule):
    return copy.copy(fitted(deep, images)).finetune(X, labels(len(X)), rule, n_epochs=1)


def training(make, method="fit"):
    return lambda X: getattr(make(), method)(X, labels(len(X)))


def using(make, method, inputs=rows):
    return lambda X: getattr(fitted(make, inputs), method)(X)


def patches_of_picture(n):
    return fa.patches.extract(picture(n + 7), 8)


def rebuild(patches):
    return fa.patches.rebuild(patches, (len(patches) // 249 + 7, 256), 8, **ONE_THREAD)


# The name, n, what makes n samples, and the call.
FEATURES = [
    ("`omp`", 10_000, rows, lambda X: fa.omp(X, ATOMS, 8, **ONE_THREAD)),
    ("`omp`, `known`", 2000, rows, lambda X: fa.omp(X, ATOMS, 8, known=np.arange(64) % 4 > 0, **ONE_THREAD)),
    ("`lasso`", 5000, rows, lambda X: fa.lasso(X, ATOMS, 0.25, **ONE_THREAD)),
    ("`SparseEncoder.transform`", 10_000, rows, fa.SparseEncoder(ATOMS, **ONE_THREAD).transform),
    ("`DictionaryLearner.fit`, online", 5000, rows, training(learner)),
    ("`DictionaryLearner.fit`, K-SVD", 5000, rows, training(lambda: learner("ksvd"))),
    ("`DictionaryLearner.partial_fit`", 5000, rows, training(learner, "partial_fit")),
    ("`DictionaryLearner.transform`", 10_000, rows, using(learner, "transform")),
    ("`DictionaryLearner.top_samples`", 10_000, rows, using(learner, "top_samples")),
    ("`Whitener.fit`", 20_000, rows, training(whitener)),
    ("`Whitener.transform`", 20_000, rows, using(whitener, "transform")),
    ("`patches.extract`", 1000, images, lambda X: fa.patches.extract(X, 4, **ONE_THREAD)),
    ("`patches.sample`", 2000, images, lambda X: fa.patches.sample(X, 4, 20 * len(X), **SEEDED)),
    ("`patches.rebuild`, rows of 256 pixels", 128, patches_of_picture, rebuild),
    ("`denoise`, rows of 256 pixels", 128, picture, lambda X: fa.denoise(X, 20, **ONE_THREAD)),
    ("`WinnerTakeAllMap.fit`", 10_000, rows, training(cells)),
    ("`WinnerTakeAllMap.transform`", 20_000, rows, using(cells, "transform")),
    ("`BidirectionalClassifier.fit`", 3000, rows, training(bidirectional)),
    ("`BidirectionalClassifier.fit`, paper", 5000, rows, training(lambda: bidirectional("paper"))),
    ("`BidirectionalClassifier.partial_fit`", 5000, rows, training(bidirectional, "partial_fit")),
    ("`BidirectionalClassifier.predict`", 20_000, rows, using(bidirectional, "predict")),
    ("`DeepSparseEncoder.fit`", 1000, images, training(lambda: deep(fa.DeepSparseEncoder))),
    ("`DeepSparseClassifier.fit`", 1000, images, training(deep)),
    ("`DeepSparseRegressor.fit`", 1000, images, training(lambda: deep(fa.DeepSparseRegressor))),
    ("`DeepSparseClassifier.predict`", 1000, images, using(deep, "predict", images)),
    ("`finetune`, gradient", 500, images, lambda X: finetune(X, "gradient")),
    ("`finetune`, putback", 500, images, lambda X: finetune(X, "putback")),
    (
        "`BidirectionalClassifier.fit`, sized from X",
        500,
        rows,
        training(lambda: fa.BidirectionalClassifier(**SEEDED)),
    ),
    (
        "`DeepSparseClassifier.fit`, sized from X",
        40,
        images,
        training(lambda: fa.DeepSparseClassifier(**SEEDED)),
    ),
]


def status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def result_bytes(result):
    if issparse(result):
        return result_bytes((result.data, result.indices, result.indptr))
    return sum(map(result_bytes, result)) if isinstance(result, tuple) else getattr(result, "nbytes", 0)


def measure(call, X):
    """Seconds of processor time, and megabytes of working memory."""
    ctypes.CDLL(None).malloc_trim(0)  # Else the call could reuse freed memory unseen.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = status_bytes("VmRSS"), time.process_time()
    result = call(X)
    seconds = time.process_time() - start
    return seconds, max(0, status_bytes("VmHWM") - before - result_bytes(result)) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="measure the features whose name holds this text")
    parser.add_argument("--rounds", type=int, default=3, help="measurements per size; the least counts")
    arguments = parser.parse_args()
    print("| feature | n | ms at n | ms at 10 n | ratio | MB at n | MB at 10 n |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name, n, inputs, call in FEATURES:
        if arguments.only not in name:
            continue
        sizes = inputs(n), inputs(10 * n)
        call(sizes[0])  # Loads the code, and fits any model that the call uses.
        (short, small), (long, large) = np.min(
            [[measure(call, X) for X in sizes] for _ in range(arguments.rounds)], axis=0
        )
        times = f"{1e3 * short:.1f} | {1e3 * long:.0f} | {long / short:.1f}"
        print(f"| {name} | {n:,} | {times} | {small:.1f} | {large:.1f} |", flush=True)


if __name__ == "__main__":
    main()
