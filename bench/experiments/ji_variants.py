"""The bidirectional network beyond Table I: readings of the published rule, and what the default can do."""

import argparse
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewatoms as fa

NOT_GROWN = {"pretrain_grids": None, "pretrain_samples": 0}
READINGS = {
    "kept: grown from 25×25, neighbours use their own response, 3 passes": {},
    "1 pass": {"n_epochs": 1},
    "10 passes": {"n_epochs": 10},
    "neighbours use the winner's response": {"shared_response": True},
    "neighbours learn at half the rate": {"lateral": 0.5},
    "not grown": NOT_GROWN,
    "not grown, no lateral update": {**NOT_GROWN, "lateral": 0},
}


def classifier(*args, **options):
    return fa.BidirectionalClassifier(*args, local=False, random_state=0, n_threads=1, **options)


def error(model, X, y):
    return 100 * (1 - model.score(X, y))


def calibration_error(model, X, y, n_bins=15):
    probabilities = model.predict_proba(X)
    confidence = probabilities.max(axis=1)
    right = model.classes_[probabilities.argmax(axis=1)] == y
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return 100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(y)


def readings(X, y, *_):
    """These choose the preset, so they leave the test images alone."""
    for name, changes in READINGS.items():
        model = fa.BidirectionalClassifier.paper("mnist", random_state=0, n_threads=1, **changes)
        model.fit(X[:-10_000], y[:-10_000])
        idle = 2500 - len(np.unique(model.winners(X[:-10_000])))
        print(f"{name}: validation error {error(model, X[-10_000:], y[-10_000:]):.2f}%, {idle} idle cells")


def default(X, y, X_test, y_test):
    for name, model in {
        "one layer": classifier().fit(X, y),
        "one streaming pass": classifier().partial_fit(X, y),
        "two layers": classifier([(50, 50), (20, 20)]).fit(X, y),
        "two layers, α = 0": classifier([(50, 50), (20, 20)], top_down=0).fit(X, y),
    }.items():
        print(
            f"{name}: test error {error(model, X_test, y_test):.2f}%,",
            f"calibration error {calibration_error(model, X_test, y_test):.2f}%,",
            f"{2500 - len(np.unique(model.winners(X)))} idle cells",
        )


def new_class(X, y, X_test, y_test):
    old = y_test != 9
    for method in "fit", "partial_fit":
        model = getattr(classifier(), method)(X[y != 9], y[y != 9])
        before = 100 * model.score(X_test[old], y_test[old])
        model.partial_fit(X[y == 9], y[y == 9])
        print(
            f"{method} on 0 to 8, then all 9s: accuracy on 0 to 8 from {before:.2f}%",
            f"to {100 * model.score(X_test[old], y_test[old]):.2f}%,",
            f"on 9 {100 * model.score(X_test[~old], y_test[~old]):.2f}%",
        )


def tables(*_):
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    for name in "iris", "wine", "breast_cancer", "digits":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        ours, theirs = (
            100 * cross_val_score(model, X, y, cv=folds).mean()
            for model in (classifier(), make_pipeline(StandardScaler(), KNeighborsClassifier(3)))
        )
        print(f"{name}: accuracy {ours:.1f}%, 3-NN {theirs:.1f}%")


def main():
    parts = {part.__name__: part for part in (readings, default, new_class, tables)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds mnist")
    parser.add_argument("--only", choices=parts)
    args = parser.parse_args()
    mnist = fa.datasets.load_mnist(args.data / "mnist")
    for name in [args.only] if args.only else parts:
        parts[name](*mnist)


if __name__ == "__main__":
    main()
