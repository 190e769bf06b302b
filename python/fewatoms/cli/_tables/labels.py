"""A column of classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from ..._input.validation import Array
from .._output import listed, note
from .cells import Cell, is_number, text

# Not "007", which is a name, nor "1.000", which may be a thousand.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,](00?|0{4,}))?|-?[0-9]\.[0-9]+e\+0[0-9]")


def as_labels(cells: Sequence[Cell]) -> Array:
    """Integers if all are written as such, and else text. A missing label is ""."""
    spelling = {cell: text(cell) for cell in set(cells)}
    labels = [spelling[cell] for cell in cells]
    whole = {label: float(label.replace(",", ".")) for label in set(labels) if _INTEGER.fullmatch(label)}
    if whole.keys() >= set(labels) - {""} and all(value.is_integer() for value in whole.values()):
        return np.array([int(whole[label]) if label else "" for label in labels])
    usual = usual_spellings(Counter(labels), "labels")
    return np.array([usual.get(label, label) for label in labels])


def usual_spellings(counts: Counter[str], what: str) -> dict[str, str]:
    """Cat and cat are one class, unless labels such as A and a, or AaBb and aabb, show that case counts."""
    groups = defaultdict(list)
    for label, _ in counts.most_common():
        groups[label.casefold()].append(label)
    alike = [group for group in groups.values() if len(group) > 1]
    for label in (label for group in alike for label in group):
        ordinary = label in (label.lower(), label.upper(), label.title(), label.capitalize())
        if not ordinary or not (re.search(r"[^\W\d_]{3}", label) or label.lower() == "no"):
            note(f"{what} that differ only in case are kept apart: {listed(map(repr, alike[0]))}")
            return {}
    usual = {label: group[0] for group in alike for label in group[1:]}
    if usual:
        note(f"{what} read in their usual case: {listed(f'{a!r} as {b!r}' for a, b in usual.items())}")
    return usual


def are_measurements(labels: Array) -> bool:
    """Whether they are numbers with fractions, of which few come twice."""
    distinct = set(labels.tolist())
    fractions = labels.dtype.kind == "U" and any(re.search(r"[.,]", label) for label in distinct)
    return fractions and 2 * len(distinct) > max(len(labels), 10) and all(map(is_number, distinct))
