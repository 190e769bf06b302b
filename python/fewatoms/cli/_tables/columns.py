"""A table's columns: finding them by name, and reading their numbers."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..._input.validation import Array
from .._output import listed
from .cells import Cell, is_missing, is_number, loose, marks_for, number, numbers, text
from .files import Row

_IDENTIFIER = re.compile(r"(.* )?id|id .*|(row )?(n[or]|number|index)|row|unnamed: 0|")
# These may also name a quantity, so they count only above numbers that rise.
_SERIAL = re.compile(
    r"(.* )?(n[or°]|num|number|nummer|idx|index|key|serial|s/n)"
    r"|case|customer|entry|item|line|obs|observation|participant|patient|record|rownames|sample|specimen|subject"
)
_MARKS = {".": "point", ",": "comma"}


class Column(NamedTuple):
    number: int  # from 1
    name: str
    cells: Sequence[Cell]

    def __str__(self) -> str:
        return repr(self.name) if self.name else str(self.number)

    def at(self, places: Iterable[int]) -> "Column":
        return self._replace(cells=[self.cells[place] for place in places])


def columns_of(rows: list[Row], header: Row | None) -> list[Column]:
    """Those with a name or a value."""
    lines = itertools.zip_longest(header.cells if header else [], *(row.cells for row in rows), fillvalue="")
    columns = [Column(place, text(line[0]), line[1:]) for place, line in enumerate(lines, 1)]
    return [column for column in columns if column.name or column.cells.count("") < len(rows)]


def find_columns(columns: list[Column], names: Iterable[str], *, or_numbers: bool = False) -> list[Column]:
    """By the exact name, or else by one that is spelled a little differently."""
    wanted = list(map(text, names))
    distinct = set(wanted)
    exact: dict[str, list[Column]] = {}
    similar: dict[str, list[Column]] = {}
    for column in columns:
        exact.setdefault(column.name, []).append(column)
        if column.name not in distinct:
            similar.setdefault(loose(column.name), []).append(column)
    found, absent = [], []
    for name in wanted:
        matches = exact.get(name) or similar.pop(loose(name), [])
        if not matches and or_numbers:
            matches = [column for column in columns if str(column.number) == name]
        if len(matches) > 1:
            raise ValueError(f"columns {listed(column.number for column in matches)} are all named {name!r}")
        found += matches
        absent += [] if matches else [repr(name)]
    if absent:
        raise ValueError(f"it has no column {listed(absent)}, only {listed(columns)}")
    return found


def words_of(column: Column) -> str:
    """Its name, loosely, with the words of PatientId apart."""
    return loose(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))


def names_identifier(column: Column) -> bool:
    return bool(_IDENTIFIER.fullmatch(words_of(column)))


def counts_rows(values: Array) -> bool:
    return len(values) >= 10 and np.array_equal(values, np.round(values[0]) + np.arange(len(values)))


def identifies_rows(column: Column, values: Array, *, named: bool) -> bool:
    """Where rows are sorted by class, their numbers give it away. Only the name tells those from a time."""
    values = values[np.isfinite(values)]
    if (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    if not named:
        return column.number == 1 and counts_rows(values) and values[0] in (0, 1)
    rises = len(values) >= 10 and (np.diff(values) > 0).all()
    return names_identifier(column) or bool(rises and _SERIAL.fullmatch(words_of(column)))


def decimal_marks(columns: list[Column], rows: list[Row], given: str | None, separator: str) -> list[str]:
    """For each column. 1.234 and 1,234 follow its other values, or else the other columns."""
    if given:
        return [given] * len(columns)
    own = [_evident_mark(column.cells) for column in columns]
    evident = set(own) - {""}
    marks = []
    for column, mark in zip(columns, own, strict=True):
        if not mark and len(evident) == 1:
            [mark] = evident
        elif not mark and (doubtful := _in_doubt(column.cells)) is not None:
            cell = column.cells[doubtful]
            # A program that parts cells by commas writes no 1.234 for a thousand, unless it shows 1,5 too.
            if "," in evident or "," in str(cell) or separator not in (",", " "):
                raise ValueError(
                    f"row {rows[doubtful].number}, column {column}: {cell!r} is {number(cell, '.'):g} with "
                    f"--decimal point, and {number(cell, ','):g} with --decimal comma: pass one of them"
                )
        marks.append(mark or ".")
    return marks


def _with_marks(cells: Sequence[Cell]) -> Iterable[str]:
    return (cell for cell in dict.fromkeys(cells) if isinstance(cell, str) and ("." in cell or "," in cell))


def _evident_mark(cells: Sequence[Cell]) -> str:
    """By the first few values that allow only one, so that an error names the odd one out."""
    marks = (mark for mark in map(marks_for, _with_marks(cells)) if len(mark) == 1)
    votes = Counter(itertools.islice(marks, 9))
    return max(votes, key=votes.__getitem__, default="")


def _in_doubt(cells: Sequence[Cell]) -> int | None:
    return next((cells.index(cell) for cell in _with_marks(cells) if is_number(cell)), None)


def read_numbers(columns: list[Column], marks: list[str], n_rows: int) -> Array:
    """With NaN for each cell that is no number."""
    X = np.empty((n_rows, len(columns)))
    for place, (column, mark) in enumerate(zip(columns, marks, strict=True)):
        X[:, place] = numbers(column.cells, mark)
    return X


def fault_of(cell: Cell, mark: str) -> str:
    """Why it gave no finite number."""
    if is_missing(cell):
        return f"the value is missing{f' ({cell})' if cell else ''}"
    if marks_for(cell) not in ("", mark, ".,"):
        return f"{cell!r} does not have a decimal {_MARKS[mark]}, as the others do"
    return f"{cell!r} is {'too large' if is_number(cell) else 'not a number'}"
