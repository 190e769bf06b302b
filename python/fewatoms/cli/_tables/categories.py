"""Columns of text that take a few values, as one indicator for each."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ..._input.validation import Array
from .._output import listed
from .cells import text
from .columns import Column, names_identifier, words_of
from .files import Row
from .labels import usual_spellings

Categories: TypeAlias = Mapping[str, Sequence[str]]  # by the name of their column

_FEW = 64
_MOST = 1024  # Even on request: each becomes a dense column.
_LEAST_MEAN_USES = 4
_FREE_TEXT = re.compile(r"((first|last|full|user|file) ?|sur)?name|(.* )?(comment|description|note|remark)s?")
_DATE_OR_TIME = re.compile(r"\b(19|20)\d\d\b|\d[-./]\d+[-./]\d|\d:\d\d")


def holds_categories(column: Column) -> bool:
    """Names, dates and remarks may repeat too, but new rows will bring new ones."""
    if not column.name or names_identifier(column) or _FREE_TEXT.fullmatch(words_of(column)):
        return False
    values = {text(cell).casefold() for cell in set(column.cells)}
    n_filled = len(column.cells) - column.cells.count("")
    return (
        1 < len(values) <= _FEW
        and n_filled >= _LEAST_MEAN_USES * len(values - {""})
        and not all(_DATE_OR_TIME.search(value) for value in values - {""})
    )


def categories_of(column: Column) -> list[str]:
    """An empty cell is one of them."""
    counts = Counter(map(text, column.cells))
    found = sorted(counts.keys() - usual_spellings(counts, f"values of column {column}"))
    if len(found) > _MOST:
        raise ValueError(f"column {column} has {len(found)} values, and --use takes up to {_MOST} categories")
    return found


def indicators(column: Column, categories: Sequence[str], rows: Sequence[Row]) -> Array:
    places = {category: place for place, category in enumerate(categories)}
    folded = {category.casefold(): place for category, place in places.items()}
    if len(folded) < len(places):  # Case counts in this column.
        folded = {}
    X = np.zeros((len(rows), len(categories)))
    for indicator, row, value in zip(X, rows, map(text, column.cells), strict=True):
        if (place := places.get(value, folded.get(value.casefold()))) is None:
            raise ValueError(
                f"row {row.number}, column {column}: training never saw "
                f"{repr(value) if value else 'an empty cell'}, only {listed(map(repr, categories))}"
            )
        indicator[place] = 1
    return X


def indicator_names(categories: Categories) -> list[str]:
    return [f"{name}={value}" for name, values in categories.items() for value in values]


def split_features(features: Sequence[str], categories: Categories) -> tuple[list[str], Categories]:
    """A model's columns of numbers, and its categories, unless it has been fitted on other columns since."""
    last = indicator_names(categories)
    if last and list(features[-len(last) :]) == last:
        return list(features[: -len(last)]), categories
    return list(features), {}
