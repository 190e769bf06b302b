"""Whether more samples, more cells or other units ever hurt the default rule, on whole inputs."""

import argparse
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_validate

import fewatoms as fa


def gaussians(_):
    """Two classes whose means lie 1.5 deviations apart. Bayes' rule gets 77.3% right."""
    y = np.arange(70_000) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 10)) + (y[:, None] - 0.5) * 1.5 / np.sqrt(10)
    return X[:50_000], y[:50_000], X[50_000:], y[50_000:]


DATA = {
    "Gaussians": gaussians,
    "MNIST": lambda folder: fa.datasets.load_mnist(folder / "mnist"),
    "CIFAR-10": lambda folder: fa.datasets.load_cifar10(folder / "cifar-10-batches-bin"),
}


def classifier(seed, grids=None):
    return fa.BidirectionalClassifier(grids, local=False, random_state=seed, n_threads=1)


def sizes(name, data, n_seeds):
    X, y, X_test, y_test = data
    smallest = int(np.ceil(np.sqrt(max(len(np.unique(y)), 9))))
    for side in smallest, 10, 50, 100:
        models = [classifier(seed, [(side, side)]) for seed in range(n_seeds)]
        few, many = (
            100 * np.mean([model.fit(X[:count], y[:count]).score(X_test, y_test) for model in models])
            for count in (len(X) // 10, len(X))
        )
        print(f"{name}, {side}×{side}: {few:.2f}% from a tenth, {many:.2f}% from all", flush=True)


def units(folder, n_seeds):
    """The tables as they are, and with each column multiplied by 0.01 to 100."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for decades in 0, 2:
        means = []
        for path in sorted((folder / "tables").glob("*.npz")):
            with np.load(path) as table:
                X, y = table["X"], table["y"]
            for seed in range(n_seeds):
                factors = 10 ** np.random.default_rng(seed).uniform(-decades, decades, X.shape[1])
                scores = cross_validate(
                    classifier(seed), X * factors, y, cv=folds, scoring=["accuracy", "neg_log_loss"]
                )
                means.append([100 * scores["test_accuracy"].mean(), -scores["test_neg_log_loss"].mean()])
        accuracy, loss = np.mean(means, axis=0)
        print(f"tables, factors within {decades} decades: {accuracy:.2f}%, log loss {loss:.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds mnist, cifar-10-batches-bin and tables")
    parser.add_argument("--sets", nargs="+", choices=[*DATA, "tables"], default=[*DATA, "tables"])
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    for name in args.sets:
        if name == "tables":
            units(args.data, args.seeds)
        else:
            sizes(name, DATA[name](args.data), args.seeds)


if __name__ == "__main__":
    main()
