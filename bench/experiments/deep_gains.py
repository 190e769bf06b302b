"""What class weights and fine-tuning gain on small parts of CIFAR-10, all else at its default.

python bench/experiments/deep_gains.py DATA weights
python bench/experiments/deep_gains.py DATA finetune
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import balanced_accuracy_score

import fewatoms as fa


def weights(X, y, X_test, y_test, **params):
    """Four classes of very unequal size."""
    counts = 25, 500, 50, 200
    rows = np.concatenate([np.flatnonzero(y == label)[:count] for label, count in enumerate(counts)])
    tests = np.flatnonzero(y_test < len(counts))[:1000]
    for class_weight in None, "balanced":
        model = fa.DeepSparseClassifier(class_weight=class_weight, **params).fit(X[rows], y[rows])
        accuracy = balanced_accuracy_score(y_test[tests], model.predict(X_test[tests]))
        print(f"class_weight={class_weight}: balanced accuracy {accuracy:.1%}", flush=True)


def finetune(X, y, X_test, y_test, **params):
    """The published LARS network, on 3,000 images."""
    train, test = (X[:3000], y[:3000]), (X_test[:2000], y_test[:2000])
    model = fa.DeepSparseClassifier.paper("lars", **params).fit(*train)
    print(f"pretrained: {model.score(*test):.1%}", flush=True)
    print(f"fine-tuned: {model.finetune(*train).score(*test):.1%}, with {model.augmentation_}")


EXPERIMENTS = {"weights": weights, "finetune": finetune}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="folder with cifar-10-batches-bin")
    parser.add_argument("name", choices=EXPERIMENTS)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    data = fa.datasets.load_cifar10(arguments.data / "cifar-10-batches-bin")
    EXPERIMENTS[arguments.name](*data, random_state=0, n_threads=arguments.threads)


if __name__ == "__main__":
    main()
