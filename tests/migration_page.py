"""The calls of docs/guide/migrating.md, read from the page so that what is checked is what is printed."""

import re
from pathlib import Path

import numpy as np
import scipy.sparse

import fewatoms as fa

PAGE = Path(__file__).parent.parent / "docs" / "guide" / "migrating.md"


def calls(peer):
    """(the peer's expression, ours) for each row of its table."""
    table = PAGE.read_text(encoding="utf-8").split(f"\n| {peer} | fewatoms |\n")[1].split("\n\n")[0]
    return [re.fullmatch(r"\| `(.+)` \| `(.+)` \|", row).groups() for row in table.splitlines()[1:]]


def call_with(peer, word):
    [found] = [pair for pair in calls(peer) if word in pair[0]]
    return found


def evaluate(pair, names):
    """Both sides' values, with sparse ones made dense."""
    values = [eval(expression, {"fa": fa, **names}) for expression in pair]
    return [value.toarray() if scipy.sparse.issparse(value) else value for value in values]


def problem(n_signals=30):
    """Signals and unit atoms, as rows."""
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(n_signals, 16)), rng.normal(size=(40, 16))
    return X, D / np.linalg.norm(D, axis=1, keepdims=True)


def planted(n_signals):
    """Signals made of 12 atoms, and a start near those, from which every learner finds the same minimum."""
    rng = np.random.default_rng(0)
    atoms = problem()[1][:12]
    codes = rng.laplace(size=(n_signals, 12)) * (rng.random((n_signals, 12)) < 0.2)
    start = rng.normal(atoms, 0.15)
    return rng.normal(codes @ atoms, 0.05), start / np.linalg.norm(start, axis=1, keepdims=True)


def lasso_objective(X, D, codes, alpha, l2=0.0):
    """Of each row."""
    return np.square(X - codes @ D).sum(axis=1) / 2 + (alpha * abs(codes) + l2 * codes**2 / 2).sum(axis=1)


def best_objective(X, D, alpha):
    return lasso_objective(X, D, fa.lasso(X, D, alpha).toarray(), alpha).mean()
