"""The bidirectional network on images, with its local layer and without, on one thread."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

import fewatoms as fa

DATA = {
    "MNIST": lambda folder: fa.datasets.load_mnist(folder / "mnist"),
    "CIFAR-10": lambda folder: fa.datasets.load_cifar10(folder / "cifar-10-batches-bin"),
}
BATCH = 1000


def fit(X, y, seed, local="auto"):
    return fa.BidirectionalClassifier(local=local, random_state=seed, n_threads=1).fit(X, y).predict


def stream(X, y, seed):
    model = fa.BidirectionalClassifier(random_state=seed, n_threads=1)
    for first in range(0, len(X), BATCH):
        model.partial_fit(X[first : first + BATCH], y[first : first + BATCH])
    return model.predict


def stream_by_class(X, y, seed):
    order = np.argsort(y, kind="stable")
    return stream(X[order], y[order], seed)


def mlp(X, y, seed):
    def rows(images):
        return images.reshape(len(images), -1) / np.float32(255)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = MLPClassifier((256,), max_iter=10, random_state=seed).fit(rows(X), y)
    return lambda images: model.predict(rows(images))


WAYS = {
    "fit": fit,
    "stream": stream,
    "sorted": stream_by_class,
    "whole": lambda X, y, seed: fit(X, y, seed, local=False),
    "mlp": mlp,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds mnist and cifar-10-batches-bin")
    parser.add_argument("--sets", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--validate",
        type=int,
        metavar="N",
        help="learn N training images, and judge on the last 10,000 of them",
    )
    args = parser.parse_args()
    print("| data | way | error, % | each seed | processor s to learn | to predict |")
    print("|---" * 6 + "|")
    for name in args.sets:
        X, y, X_test, y_test = DATA[name](args.data)
        if args.validate:
            count = min(args.validate, len(X) - 10_000)
            X, y, X_test, y_test = X[:count], y[:count], X[-10_000:], y[-10_000:]
        for way in args.ways:
            results = []
            for seed in range(args.seeds):
                start = time.process_time()
                predict = WAYS[way](X, y, seed)
                learned = time.process_time()
                error = 100 * np.mean(predict(X_test) != y_test)
                results.append((error, learned - start, time.process_time() - learned))
            error, learning, predicting = np.mean(results, axis=0)
            each = ", ".join(f"{result[0]:.2f}" for result in results)
            print(
                f"| {name} | {way} | {error:.2f} | {each} | {learning:.1f} | {predicting:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
