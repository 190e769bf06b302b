"""Table 1 of Gwon et al., and the default network under the same protocol.

    python bench/experiments/deep_cifar10_folds.py DATA

20,000 balanced images of CIFAR-10's training set are cut into four folds, and each is tested on in turn.
"""

import argparse
import copy
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold

import fewatoms as fa

PUBLISHED = {
    "stacked autoencoder, pretrained": 71.8,
    "stacked autoencoder, backpropagation": 78.9,
    "omp, pretrained": 79.6,
    "omp, putback": 84.3,
    "lars, pretrained": 83.1,
    "lars, putback": 87.5,
}
GRADIENT = {"rule": "gradient", "flip": True, "shift": 1}
TUNINGS = {"putback": {"rule": "putback"}, "gradient": GRADIENT, "frozen": GRADIENT | {"learning_rate": 0}}
EPOCHS = {"lars": 4, "omp": 2}  # An epoch with OMP takes three times as long.


def protocol_rows(labels):
    """The images that the protocol uses."""
    rng = np.random.default_rng(0)
    return np.concatenate([rng.permutation(np.flatnonzero(labels == label))[:2000] for label in range(10)])


def accuracies(model, X, y):
    """10-way, and the mean balanced accuracy of ten answers of yes or no, in percent."""
    probabilities = model.predict_proba(X)
    # Balanced accuracy is best served by a yes wherever a class is likelier than it is on average.
    answers = probabilities > 0.1
    balanced = [balanced_accuracy_score(y == label, answers[:, label]) for label in range(10)]
    return 100 * np.mean(probabilities.argmax(axis=1) == y), 100 * np.mean(balanced)


def trained(network, X, y, tunings, checkpoint, **params):
    """Yields each model that the table has for this network, with its name."""
    if network == "default":
        model = fa.DeepSparseClassifier(**params).fit(X, y, checkpoint=checkpoint)
        yield "default", model
        alone = fa.DeepSparseClassifier(model.layers_[:1], mirror=model.mirror_, **params)
        yield "default, first layer alone", alone.fit(X, y, checkpoint=checkpoint)
        return
    model = fa.DeepSparseClassifier.paper(network, **params).fit(X, y, checkpoint=checkpoint)
    yield f"{network}, pretrained", model
    for name in tunings:
        options = TUNINGS[name] | {"n_epochs": EPOCHS[network], "checkpoint": checkpoint}
        yield f"{network}, {name}", copy.copy(model).finetune(X, y, **options)


def print_table(results):
    print("\n| network | folds | 10-way | balanced 1-vs-all | published |\n| --- | --- | --- | --- | --- |")
    for name in [name for name in PUBLISHED if name.startswith("stacked")] + list(results):
        folds = results.get(name, [])
        measured = [f"{mean:.1f}" for mean in np.mean(folds, axis=0)] if folds else ["", ""]
        print("|", " | ".join([name, str(len(folds) or ""), *measured, str(PUBLISHED.get(name, ""))]), "|")


def main():
    networks = ["lars", "omp", "default"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="folder with cifar-10-batches-bin")
    parser.add_argument("--networks", nargs="+", choices=networks, default=networks)
    parser.add_argument("--tunings", nargs="*", choices=TUNINGS, default=list(TUNINGS))
    parser.add_argument("--folds", nargs="+", type=int, choices=range(4), default=range(4))
    parser.add_argument("--threads", type=int)
    parser.add_argument("--checkpoint", type=Path, help="folder from which a repeated command resumes")
    arguments = parser.parse_args()

    X, y, _, _ = fa.datasets.load_cifar10(arguments.data / "cifar-10-batches-bin")
    rows = protocol_rows(y)
    X, y = X[rows], y[rows]
    splits = list(StratifiedKFold(4).split(X, y))
    results = defaultdict(list)
    for network in arguments.networks:
        for fold in arguments.folds:
            train, test = splits[fold]
            params = {"random_state": fold, "n_threads": arguments.threads}
            start = time.process_time()
            for name, model in trained(
                network, X[train], y[train], arguments.tunings, arguments.checkpoint, **params
            ):
                ten_way, balanced = accuracies(model, X[test], y[test])
                results[name].append((ten_way, balanced))
                seconds, start = time.process_time() - start, time.process_time()
                print(
                    f"fold {fold}, {name}: {ten_way:.2f}%, {balanced:.2f}%, {seconds:.0f} processor s",
                    flush=True,
                )
    print_table(results)


if __name__ == "__main__":
    main()
