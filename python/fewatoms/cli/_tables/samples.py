"""A table's samples, labels and names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._input.validation import Array
from .._output import listed, note
from . import layout
from .cells import is_error, loose, text
from .columns import Column, columns_of, decimal_marks, fault_of, find_columns, identifies_rows, read_numbers
from .files import Row, Sheet, read_sheets
from .labels import are_measurements, as_labels
from .options import TableOptions

_DATE = re.compile(r"(.* )?(date|datum)")  # A spreadsheet may save its days as numbers.


class Table(NamedTuple):
    X: Array
    y: Array | None
    names: list[str] | None  # of the features, if it has a header
    kept: list[tuple[str, list[str]]]  # the columns of --keep


def read_table(path: Path, options: TableOptions, features: Sequence[str] | None, *, labelled: bool) -> Table:
    """`features` are the columns that a model knows. If `labelled`, every sample must have a class."""
    where = str(path)
    try:
        names = [*([options.label] if options.label else []), *(features or [])]
        sheet = _choose_sheet(read_sheets(path, options), names)
        where += f", sheet {sheet.name!r}" if sheet.name else ""
        return _read(
            sheet, layout.find_header(sheet.rows, names, options.header), options, features, labelled
        )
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
    sheet: Sheet, header: Row | None, options: TableOptions, features: Sequence[str] | None, labelled: bool
) -> Table:
    rows = layout.body(sheet.rows, header)
    columns = columns_of(rows, header)
    label = _label_column(columns, options.label, labelled)
    kept, ignored = (
        find_columns(columns, names, or_numbers=True) for names in (options.keep, options.ignore)
    )
    by_name = features is not None and header is not None
    if features is not None and by_name:
        used = find_columns(columns, features)
    else:
        used = _numeric([column for column in columns if column not in (label, *kept, *ignored)])
    marks = decimal_marks(used, rows, options.decimal, sheet.separator)
    X = read_numbers(used, marks)

    # The word "Total" may stand in any column, even in one of numbers.
    clean = {used[place].number for place in np.flatnonzero(np.isfinite(X).all(axis=0))}
    summaries = layout.summary_rows(X, [column.cells for column in columns if column.number not in clean])
    if summaries:
        note(f"rows left out as totals or means: {listed(rows[place].number for place in summaries)}")
    samples = sorted(set(range(len(rows))) - set(summaries))
    if not samples:
        raise ValueError("it has no rows but totals")
    chosen = list(range(len(used))) if by_name else _without_identifiers(used, X[samples], header is not None)
    X = X[np.ix_(np.array(samples), np.array(chosen))]
    if not (finite := np.isfinite(X)).all():
        row, place = np.unravel_index(finite.argmin(), X.shape)
        column, more = used[chosen[place]], finite.size - finite.sum() - 1
        raise ValueError(
            f"row {rows[samples[row]].number}, column {column}: "
            + fault_of(column.cells[samples[row]], marks[chosen[place]])
            + (f"; other cells without a number: {more}" if more else "")
            + ("" if by_name else ". Correct it, delete the row, or --ignore the column")
        )
    if header is None:
        note("found no header: every row is a sample, and columns count by their order")
    elif not by_name:
        note(f"features: {listed(used[place] for place in chosen)}")
    return Table(
        X,
        None if label is None else _labels(label, rows, samples, labelled),
        None if header is None else _names([used[place] for place in chosen]),
        [(column.name, [text(column.cells[place]) for place in samples]) for column in kept],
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


def _numeric(columns: list[Column]) -> list[Column]:
    # A column with some numbers is more likely a damaged one than text, and must not vanish.
    numeric: list[Column] = []
    others: list[Column] = []
    for column in columns:
        is_numeric = layout.holds_numbers(column.cells, 0.1) and not _DATE.fullmatch(loose(column.name))
        (numeric if is_numeric else others).append(column)
    if not numeric:
        raise ValueError(f"it has no columns of numbers{f', only {listed(others)}' if others else ''}")
    if others:
        note(f"columns left out as text or dates: {listed(others)}")
    return numeric


def _without_identifiers(columns: list[Column], X: Array, named: bool) -> list[int]:
    found = [
        place for place, column in enumerate(columns) if identifies_rows(column, X[:, place], named=named)
    ]
    if not found or len(found) == len(columns):
        return list(range(len(columns)))
    note(f"columns left out as numbering the rows: {listed(columns[place] for place in found)}")
    return [place for place in range(len(columns)) if place not in found]


def _names(columns: list[Column]) -> list[str]:
    """By which `predict` will find them again."""
    for column in columns:
        if not column.name:
            raise ValueError(f"column {column} has numbers but no name: name it, or pass --ignore {column}")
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
