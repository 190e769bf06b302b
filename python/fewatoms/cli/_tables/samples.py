"""A table's samples, labels and names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._input.validation import Array
from .._output import listed, note
from . import layout
from .categories import (
    Categories,
    categories_of,
    holds_categories,
    indicator_names,
    indicators,
    split_features,
)
from .cells import is_error, loose, text
from .columns import (
    Column,
    columns_of,
    counts_rows,
    decimal_marks,
    fault_of,
    find_columns,
    identifies_rows,
    read_numbers,
)
from .files import Row, Sheet, read_sheets
from .labels import are_measurements, as_labels
from .options import TableOptions

_DATE = re.compile(r"(.* )?(date|datum)")  # A spreadsheet may save its days as numbers.
_TO_KEEP = "--use COLUMN keeps one"


class Table(NamedTuple):
    X: Array
    y: Array | None
    names: list[str] | None  # of the features, if it has a header
    kept: list[tuple[str, list[str]]]  # the columns of --keep
    categories: Categories  # Their indicators are the last features.


class _Known(NamedTuple):
    """The columns that a model was trained on."""

    numbers: list[str]  # Empty, like the categories, if it has no names.
    categories: Categories


def read_table(
    path: Path,
    options: TableOptions,
    features: Sequence[str] | None,
    *,
    labelled: bool,
    categories: Categories | None = None,
) -> Table:
    """`features` and `categories` are those that a model knows. If `labelled`, every sample needs a class."""
    where = str(path)
    known = None
    if features is not None or categories is not None:
        known = _Known(*split_features(features or [], categories or {}))
    try:
        names = [options.label] if options.label else []
        names += [*known.numbers, *known.categories] if known else []
        sheet = _choose_sheet(read_sheets(path, options), names)
        where += f", sheet {sheet.name!r}" if sheet.name else ""
        return _read(sheet, layout.find_header(sheet.rows, names, options.header), options, known, labelled)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def _choose_sheet(sheets: list[Sheet], names: list[str]) -> Sheet:
    filled = [sheet for sheet in sheets if sheet.rows]
    if not filled:
        raise ValueError("it is empty")
    if len(filled) == 1:
        return filled[0]
    tables = [sheet for sheet in filled if layout.numeric_columns(sheet.rows)] or filled
    tables = [sheet for sheet in tables if layout.row_with_names(sheet.rows, names)] or tables
    if len(tables) > 1:
        raise ValueError(
            f"it has the sheets {listed(repr(sheet.name) for sheet in tables)}: choose one with --sheet"
        )
    note(f"using the sheet {tables[0].name!r}")
    return tables[0]


def _read(
    sheet: Sheet, header: Row | None, options: TableOptions, known: _Known | None, labelled: bool
) -> Table:
    rows = layout.body(sheet.rows, header)
    columns = columns_of(rows, header)
    label = _label_column(columns, options.label, labelled)
    kept, ignored, wanted = (
        find_columns(columns, names, or_numbers=True) for names in (options.keep, options.ignore, options.use)
    )
    if clashing := [column for column in wanted if column in (label, *ignored)]:
        raise ValueError(f"--use names column {clashing[0]}, and so does --label or --ignore")
    by_name = known is not None and any(known) and header is not None
    if known is not None and by_name:
        found = find_columns(columns, [*known.numbers, *known.categories])
        used, worded = found[: len(known.numbers)], found[len(known.numbers) :]
    elif known is not None and known.categories:
        raise ValueError(
            f"it needs a header, to find the categories in {listed(map(repr, known.categories))}"
        )
    else:
        used, worded = _features(
            [column for column in columns if column not in (label, *kept, *ignored)],
            wanted,
            learning=known is None,
        )
    marks = decimal_marks(used, rows, options.decimal, sheet.separator)
    X = read_numbers(used, marks, len(rows))

    # The word "Total" may stand in any column, even in one of numbers.
    clean = {used[place].number for place in np.flatnonzero(np.isfinite(X).all(axis=0))}
    summaries = layout.summary_rows(X, [column.cells for column in columns if column.number not in clean])
    if summaries:
        note(f"rows left out as totals or means: {listed(rows[place].number for place in summaries)}")
    samples = sorted(set(range(len(rows))) - set(summaries))
    if not samples:
        raise ValueError("it has no rows but totals")
    X = X[samples]
    chosen = list(range(len(used)))
    if not by_name:
        chosen = _without_identifiers(used, X, wanted, named=header is not None, alone=not worded)
    X = X.take(chosen, axis=1)
    if not (finite := np.isfinite(X)).all():
        row, place = np.unravel_index(finite.argmin(), X.shape)
        column, more = used[chosen[place]], finite.size - finite.sum() - 1
        raise ValueError(
            f"row {rows[samples[row]].number}, column {column}: "
            + fault_of(column.cells[samples[row]], marks[chosen[place]])
            + (f"; other cells without a number: {more}" if more else "")
            + ("" if by_name else ". Correct it, delete the row, or --ignore the column")
        )
    used, worded = [used[place] for place in chosen], [column.at(samples) for column in worded]
    categories = (
        known.categories
        if known
        else dict(zip(_names(worded, "categories"), map(categories_of, worded), strict=True))
    )
    if worded:
        sample_rows = [rows[place] for place in samples]
        blocks = zip(worded, categories.values(), strict=True)
        X = np.hstack([X, *(indicators(column, values, sample_rows) for column, values in blocks)])
    if header is None:
        note("found no header: every row is a sample, and columns count by their order")
    elif not by_name:
        counted = [f"{name!r} ({len(values)} categories)" for name, values in categories.items()]
        note(f"features: {listed([*used, *counted])}")
    return Table(
        X,
        None if label is None else _labels(label, rows, samples, labelled),
        None if header is None else _names(used, "numbers") + indicator_names(categories),
        [(column.name, [text(column.cells[place]) for place in samples]) for column in kept],
        categories,
    )


def _label_column(columns: list[Column], name: str | None, labelled: bool) -> Column | None:
    if name is None:
        if labelled:
            raise ValueError(f"pass --label with the column of the classes, one of {listed(columns)}")
        return None
    [column] = find_columns(columns, [name], or_numbers=True)
    if column.cells.count(column.name) > 1 and column.name:
        raise ValueError(
            f"--label takes the name of a column, and {name!r} is a value in column {column.number}"
        )
    return column


def _features(
    columns: list[Column], wanted: list[Column], *, learning: bool
) -> tuple[list[Column], list[Column]]:
    """The columns of numbers and, for a model that is `learning` them, those of categories."""
    numeric: list[Column] = []
    worded: list[Column] = []
    others: list[Column] = []
    for column in columns:
        is_date = _DATE.fullmatch(loose(column.name)) and column not in wanted
        # A column with some numbers is more likely a damaged one than text, and must not vanish.
        if layout.holds_numbers(column.cells, 0.1):
            (others if is_date else numeric).append(column)
        elif learning and (column in wanted or (not is_date and holds_categories(column))):
            worded.append(column)
        else:
            others.append(column)
    if not numeric and not worded:
        raise ValueError(f"it has no columns of numbers{f', only {listed(others)}' if others else ''}")
    if others:
        note(f"columns left out as text or dates: {listed(others)}; {_TO_KEEP}")
    return numeric, worded


def _without_identifiers(
    columns: list[Column], X: Array, wanted: list[Column], *, named: bool, alone: bool
) -> list[int]:
    """If these columns are `alone`, some must stay."""
    doubtful = [place for place, column in enumerate(columns) if column not in wanted]
    found = [place for place in doubtful if identifies_rows(columns[place], X[:, place], named=named)]
    if alone and len(found) == len(columns):
        found = []
    if found:
        note(
            f"columns left out as numbering the rows: {listed(columns[place] for place in found)}; {_TO_KEEP}"
        )
    for place in doubtful:
        if place not in found and counts_rows(X[:, place]):
            note(f"column {columns[place]} is a feature: if it only numbers the rows, --ignore it")
    return [place for place in range(len(columns)) if place not in found]


def _names(columns: list[Column], kind: str) -> list[str]:
    """By which `predict` will find them again."""
    for column in columns:
        if not column.name:
            raise ValueError(f"column {column} has {kind} but no name: name it, or pass --ignore {column}")
    return [column.name for column in find_columns(columns, [column.name for column in columns])]


def _labels(column: Column, rows: list[Row], samples: list[int], required: bool) -> Array:
    cells = ["" if is_error(column.cells[place]) else column.cells[place] for place in samples]
    if required and "" in cells:
        raise ValueError(
            f"row {rows[samples[cells.index('')]].number}, column {column}: the label is missing"
        )
    labels = as_labels(cells)
    if required and are_measurements(labels):
        raise ValueError(f"column {column} holds measurements such as {labels[0]}, but --label takes classes")
    return labels
