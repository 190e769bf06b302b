"""The default deep network beside aeon's MiniRocket on six sets of series: test accuracy and processor time.

python bench/experiments/deep_series.py DATA fewatoms
python bench/experiments/deep_series.py DATA minirocket

Each side imports only its own library, so `pip install aeon` can go into an environment of its own.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

NAMES = "ACSF1", "ArrowHead", "BasicMotions", "GunPoint", "ItalyPowerDemand", "JapaneseVowels"


def fewatoms(X, y, X_test, seed):
    import fewatoms as fa

    return fa.DeepSparseClassifier(random_state=seed, n_threads=1).fit(X, y).predict(X_test)


def minirocket(X, y, X_test, seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    X, X_test = (np.ascontiguousarray(np.atleast_3d(series).swapaxes(1, 2)) for series in (X, X_test))
    return MiniRocketClassifier(random_state=seed, n_jobs=1).fit(X, y).predict(X_test)


SIDES = {"fewatoms": fewatoms, "minirocket": minirocket}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="folder with series/NAME.npz")
    parser.add_argument("side", choices=SIDES)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    results = []
    for name in NAMES:
        data = dict(np.load(arguments.data / "series" / f"{name}.npz"))
        accuracies, seconds = [], []
        for seed in range(arguments.seeds):
            with threadpool_limits(1):
                start = time.process_time()
                predicted = SIDES[arguments.side](data["X_train"], data["y_train"], data["X_test"], seed)
                seconds.append(time.process_time() - start)
            accuracies.append(np.mean(predicted == data["y_test"]))
        results.append((np.mean(accuracies), min(seconds)))  # The least leaves out imports and compilation.
        print(f"{name:18} {results[-1][0]:6.1%} {results[-1][1]:6.2f} s", flush=True)
    accuracy, total = np.sum(results, axis=0) / [len(NAMES), 1]
    print(f"{'mean, and total':18} {accuracy:6.1%} {total:6.2f} s")


if __name__ == "__main__":
    main()
