"""Where the table lies in a sheet: its header, its columns, and which rows are samples."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..._input.validation import Array
from .._output import listed, note
from .cells import Cell, is_missing, is_number, is_quantity, loose, number, text
from .files import Row

# Rows that are searched for the header, and cells by which a column is judged.
_ENOUGH = 200
_TOTAL = r"(grand |sub-? ?)?total[se]?|sum(me|a)?|gesamt(summe|ergebnis)?|somme|totaal|итого|合计|合計"
_TOTAL_WORD = re.compile(rf"\b({_TOTAL})\b", re.IGNORECASE)
_MEAN_WORD = re.compile(r"(average|avg|mean|mittelwert|moyenne|media|promedio) ?:?", re.IGNORECASE)
# A total is shown rounded, and so are the values that it adds up.
_TOTAL_TOLERANCE = 2e-3


def holds_numbers(cells: Sequence[Cell], share: float) -> bool:
    """Whether more than this share of the values are numbers."""
    values = [cell for cell in cells[:: 1 + len(cells) // _ENOUGH] if not is_missing(cell)]
    values = values or [cell for cell in cells if not is_missing(cell)][:_ENOUGH]
    return sum(map(is_quantity, values)) > share * len(values)


def numeric_columns(rows: list[Row]) -> list[int]:
    some = rows[:: 1 + len(rows) // 50]
    columns = itertools.zip_longest(*(row.cells for row in some), fillvalue="")
    return [place for place, cells in enumerate(columns) if holds_numbers(cells, 1 / 3)]


def row_with_names(rows: list[Row], names: Sequence[str]) -> Row | None:
    """The first row with the most of these names. A title may have one too, but it stands alone."""
    wanted = {loose(name) for name in names}
    if not wanted or not rows:
        return None
    words = {loose(name) for name in names if not is_number(name)}
    least_filled = min(2, max(row.n_filled for row in rows[:_ENOUGH]))
    best, most = None, 0
    for row in rows[:_ENOUGH]:
        found = wanted.intersection(map(loose, row.cells))
        # A sample may hold a number or two that are also the names of columns.
        if (
            len(found) > most
            and row.n_filled >= least_filled
            and (found & words or 1 < len(found) == len(wanted))
        ):
            best, most = row, len(found)
        if most == len(wanted):
            break
    return best


def find_header(rows: list[Row], names: Sequence[str], given: int | None) -> Row | None:
    if given is not None:
        header = next((row for row in rows if row.number == given), None)
        if given and header is None:
            raise ValueError(f"--header names row {given}, which is empty")
        return header
    if header := row_with_names(rows, names):
        return header
    numeric = numeric_columns(rows)
    first = first_sample(rows, numeric)
    fullest = max(rows[:first], key=lambda row: sum(row.cell(j) != "" for j in numeric), default=None)
    if fullest is not None and 2 * sum(fullest.cell(j) != "" for j in numeric) >= len(numeric):
        if all(is_missing(fullest.cell(j)) for j in numeric):
            raise _unclear_header(fullest)
        return fullest
    return rows[first] if _names_are_numbers(rows[first : first + _ENOUGH], numeric) else None


def first_sample(rows: list[Row], numeric: list[int]) -> int:
    """The place of the first row that is mostly numbers where the others have them."""
    for counts in (is_number, is_quantity):  # Above plain numbers, "400 nm" is a name.
        for place, row in enumerate(rows[:_ENOUGH]):
            if 2 * sum(counts(row.cell(j)) for j in numeric) > len(numeric):
                return place
    raise ValueError("it has no columns of numbers")


def _names_are_numbers(rows: list[Row], numeric: list[int]) -> bool:
    """Positions, years and wavelengths are in order, which samples seldom are."""

    def values(row: Row) -> Array:
        return np.array(
            [number(text(row.cell(j)).replace(",", "."), ".") for j in numeric if is_number(row.cell(j))]
        )

    def in_order(row: Row) -> bool:
        return bool(abs(np.sign(np.diff(values(row))).sum()) == len(values(row)) - 1)

    first = values(rows[0])
    if len(first) < 3 or len(rows) < 2 or not in_order(rows[0]):
        return False
    if [text(rows[0].cell(j)) for j in numeric][-len(first) :] == list(map(str, range(len(first)))):
        return True  # as pandas names them
    if len(first) > 5 and 2 * sum(map(in_order, rows[1:])) < len(rows) - 1:
        return True
    if len(rows) > 5 and not any(map(in_order, rows[1:])):
        raise _unclear_header(rows[0])
    return False


def _unclear_header(row: Row) -> ValueError:
    return ValueError(
        f"row {row.number} may be names or a sample: pass --header {row.number}, or --header 0 for none"
    )


def body(rows: list[Row], header: Row | None) -> list[Row]:
    """The rows under the header, without units, comments, repeats of the header and notes at the end."""
    numeric = numeric_columns(rows)
    width = header.n_filled if header else rows[len(rows) // 2].n_filled

    def is_remark(row: Row) -> bool:
        return (
            row.n_filled <= max(1, width // 2)
            and not any(is_number(row.cell(j)) for j in numeric)
            and width > 1
        )

    def is_comment(row: Row) -> bool:
        return str(row.cells[0]).startswith("#") and (row.n_filled == 1 or is_remark(row))

    if header:
        below = [row for row in rows if row.number > header.number and row.cells != header.cells]
    else:
        below = list(itertools.dropwhile(is_remark, rows))
    below = [row for row in below if not is_comment(row)]
    if header and below and len(numeric) > 1:
        cells = [below[0].cell(j) for j in numeric]
        if not any(map(is_number, cells)) and not all(map(is_missing, cells)):
            note(f"row {below.pop(0).number} is left out as units")
    remarks: list[int] = []
    while below and is_remark(below[-1]):
        remarks.insert(0, below.pop().number)
    if remarks:
        note(f"rows left out as notes under the table: {listed(remarks)}")
    if not below:
        raise ValueError("it has no rows of numbers")
    if header:
        _refuse_long_rows(below, header)
    return below


def _refuse_long_rows(rows: list[Row], header: Row) -> None:
    named = max(place for place, name in enumerate(header.cells) if name != "") + 1
    for row in rows:
        if len(row.cells) > len(header.cells) and any(row.cells[named:]):
            raise ValueError(
                f"row {row.number} has cells beyond column {named}, the last that row {header.number} names: "
                "put quotation marks around values that hold the separator, or pass --separator or --header"
            )


def summary_rows(X: Array, words: Sequence[Sequence[Cell]]) -> list[int]:
    """The rows of X that add up or average others. `words` are the table's other columns."""
    marked: dict[int, str] = {}
    for column in words:
        summing = {
            cell for cell in set(column) if _TOTAL_WORD.search(str(cell)) or _MEAN_WORD.fullmatch(str(cell))
        }
        marked |= {place: str(cell).rstrip(": ") for place, cell in enumerate(column) if cell in summing}
    uses = Counter(marked.values())
    last = len(X) - 1
    found: list[int] = []
    whole, part = np.zeros((2, X.shape[1]))
    n_whole = n_part = start = 0
    for place in sorted({*marked, last}):
        added = X[start:place].sum(axis=0)
        whole, part, n_whole, n_part = (
            whole + added,
            part + added,
            n_whole + place - start,
            n_part + place - start,
        )
        word, start = marked.get(place, ""), place
        if _MEAN_WORD.fullmatch(word):  # It may also be a class, between "poor" and "good".
            is_summary = n_whole > 2 and uses[word] == 1 and _agree(X[place], whole / n_whole)
        elif word:
            is_summary = (n_whole > 1 and _agree(X[place], whole)) or (n_part > 1 and _agree(X[place], part))
            is_summary |= place == last and bool(_TOTAL_WORD.fullmatch(word)) and uses[word] == 1
        else:
            is_summary = n_whole > 3 and _agree(X[place], whole) and _stands_out(X)
        if is_summary:
            found.append(place)
            part, n_part, start = np.zeros_like(part), 0, place + 1
    return found


def _agree(row: Array, expected: Array) -> bool:
    filled = np.isfinite(row) & np.isfinite(expected)
    return bool(row[filled].any() and np.allclose(row[filled], expected[filled], _TOTAL_TOLERANCE, 0))


def _stands_out(X: Array) -> bool:
    """Without a word that says so, the last row is a total only if no sample could be."""
    return bool((abs(X[-1]) > 2 * abs(X[:-1]).max(axis=0)).any())
