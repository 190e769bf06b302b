"""How well a classifier does."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._input.validation import Array
from ._output import visible


class Outcome(NamedTuple):
    y: Array
    right: Array

    def accuracy(self) -> str:
        return f"{self.right.mean():.2%} of {len(self.y)} samples"

    def recalls(self) -> list[str]:
        """A line for each class: the share of its samples that were recognized."""
        classes, places, counts = np.unique(self.y, return_inverse=True, return_counts=True)
        shares = np.bincount(places, self.right) / counts
        return [
            f"  recall {share:7.2%} of {count:>{len(str(counts.max()))}}  {visible(label)}"
            for label, share, count in zip(classes, shares, counts, strict=True)
        ]


def outcome_of(classifier: Any, predicted: Array, y: Array | None) -> Outcome | None:
    """None unless y has labels that the classifier knows. A folder gives numbers as text."""
    if y is None:
        return None
    classes = classifier.classes_
    if y.dtype.kind == "U" or classes.dtype.kind in "OU":
        y, predicted, classes = (labels.astype(str) for labels in (y, predicted, classes))
        predicted, y = predicted[y != ""], y[y != ""]
        known = {label.casefold(): label for label in classes.tolist()}
        if len(known) == len(classes):  # Case tells none of them apart.
            y = np.array([known.get(label.casefold(), label) for label in y.tolist()])
    return Outcome(y, predicted == y) if np.isin(y, classes).any() else None


def cross_validate(
    fit: Callable[[Array, Array], Any], X: Array, y: Array, n_folds: int, seed: int
) -> Outcome:
    """Each sample is judged by a model that has not seen it. Each class is dealt evenly among the folds."""
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    folds = np.argsort(order) % n_folds
    right = np.empty(len(y), bool)
    for fold in range(min(n_folds, len(y))):
        held = folds == fold
        right[held] = fit(X[~held], y[~held]).predict(X[held]) == y[held]
    return Outcome(y, right)
