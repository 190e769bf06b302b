"""The default deep network on a data set's standard split: accuracy, time and peak memory.

python bench/experiments/deep_standard_split.py DATA cifar10
"""

import argparse
import pickle
import resource
import time
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fewatoms as fa


def digits(_):
    data = load_digits()
    X_train, X_test, y_train, y_test = train_test_split(data.images, data.target, random_state=0)
    return X_train, y_train, X_test, y_test


LOADERS = {
    "cifar10": lambda folder: fa.datasets.load_cifar10(folder / "cifar-10-batches-bin"),
    "mnist": lambda folder: fa.datasets.load_mnist(folder / "mnist"),
    "digits": digits,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="folder with cifar-10-batches-bin and mnist")
    parser.add_argument("name", choices=LOADERS)
    parser.add_argument("--samples", type=int, help="train on only the first so many")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()

    X_train, y_train, X_test, y_test = LOADERS[arguments.name](arguments.data)
    model = fa.DeepSparseClassifier(random_state=0, n_threads=arguments.threads, verbose=arguments.verbose)
    start, processor_start = time.perf_counter(), time.process_time()
    model.fit(X_train[: arguments.samples], y_train[: arguments.samples])
    print(
        f"fit: {time.perf_counter() - start:.1f} s, {time.process_time() - processor_start:.1f} processor s"
    )
    print(*model.layers_, f"mirror: {model.mirror_}, ridge: {model.ridge_}", sep="\n", flush=True)
    print(f"convolutions: {bool(model.kernels_)}, pickled: {len(pickle.dumps(model)) / 1e6:.1f} MB")
    processor_start = time.process_time()
    accuracy = model.score(X_test, y_test)
    print(f"test accuracy: {accuracy:.2%}, {time.process_time() - processor_start:.1f} processor s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
