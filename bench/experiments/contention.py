"""Whether the default threads ever lose to one thread: idle, and beside one and two busy processes.

    python bench/experiments/contention.py [--only TEXT] [--busy 0 1 2] [--rounds 3] [--threads N]

Times are medians of interleaved runs, in seconds on the wall clock, so the machine must be otherwise quiet.
"""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
from joblib import parallel_backend
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

import fewatoms as fa

X, y = load_digits(return_X_y=True)
X = (X / 16).astype(np.float32)
ROWS = np.random.default_rng(0).standard_normal((10_000, 64), np.float32) / 8
LABELS = ROWS[:, :10].argmax(axis=1)


def search(backend, **common):
    model = fa.BidirectionalClassifier([(32, 32)], **common)
    with parallel_backend(backend):
        GridSearchCV(model, {"n_epochs": [2, 3]}, cv=2, n_jobs=2, refit=False).fit(ROWS, LABELS)


JOBS = {
    "deep network on the digits": lambda **common: fa.DeepSparseClassifier(**common).fit(
        X.reshape(-1, 8, 8)[:600], y[:600]
    ),
    "DictionaryLearner.fit": lambda **common: fa.DictionaryLearner(
        256, fa.OMPCoder(8), n_epochs=6, tol=0, **common
    ).fit(ROWS),
    "BidirectionalClassifier.fit": lambda **common: fa.BidirectionalClassifier(
        [(32, 32)], n_epochs=3, **common
    ).fit(ROWS, LABELS),
    "WinnerTakeAllMap.fit": lambda **common: fa.WinnerTakeAllMap(grid=(48, 48), **common).fit(ROWS),
    "GridSearchCV, two threads": partial(search, "threading"),
    "GridSearchCV, two processes": partial(search, "loky"),
}


@contextmanager
def busy_processes(count):
    with ExitStack() as stack:
        for _ in range(count):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(process.kill)
        yield


def seconds(job, n_threads):
    """On a new thread, which has yet to learn whether the machine is busy: the worst case."""
    start = time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(job, n_threads=n_threads, random_state=0).result()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the jobs whose names hold this text")
    parser.add_argument("--busy", type=int, nargs="+", default=[0, 1, 2], help="numbers of busy processes")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, help="n_threads to compare with, in place of the default")
    arguments = parser.parse_args()

    print("| one thread, several (ratio) |", " | ".join(f"{count} busy" for count in arguments.busy), "|")
    print("| --- " * (1 + len(arguments.busy)) + "|")
    for name, job in JOBS.items():
        if arguments.only not in name:
            continue
        seconds(job, 1)  # Imports, and joblib's workers.
        cells = []
        for count in arguments.busy:
            with busy_processes(count):
                runs = [(seconds(job, 1), seconds(job, arguments.threads)) for _ in range(arguments.rounds)]
            one, several = np.median(runs, axis=0)
            cells.append(f"{one:.2f}, {several:.2f} ({several / one:.2f})")
        print("|", name, "|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
