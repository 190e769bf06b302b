"""The cells of text files and workbooks."""

import csv
import io
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ..._runtime.extras import import_extra
from .._output import note
from .cells import Cell
from .options import TableOptions

_WORKBOOKS = {".ods", ".xls", ".xlsb", ".xlsm", ".xlsx"}
_PLAIN_TEXT = {".dat", ".data", ".txt"}  # Only in these may spaces part the cells.
SUFFIXES = {".csv", ".tab", ".tsv", *_PLAIN_TEXT, *_WORKBOOKS}
_INVISIBLE = re.compile("[\0\x1a\u200b\ufeff]")  # Left by exports, and by joining files.
# What Excel writes. A table has few words to tell code pages by, and more would be guessed wrong.
_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030"),
]


class Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: list[Cell]

    def cell(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Sheet(NamedTuple):
    name: str
    rows: list[Row]  # without the empty ones
    separator: str = ""


def read_sheets(path: Path, options: TableOptions) -> list[Sheet]:
    if path.suffix.lower() in _WORKBOOKS:
        return _read_workbook(path, options.sheet)
    if options.sheet is not None:
        raise ValueError("--sheet applies to workbooks, not to text files")
    text = _INVISIBLE.sub("", _read_text(path, options.encoding))
    separator = options.separator or _separator(text, spaces=path.suffix.lower() in _PLAIN_TEXT)
    if separator == " ":
        text = text.removeprefix("# ")  # As NumPy marks a header, which would then have a cell too many.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    lines: list[list[Cell]] = []
    try:
        lines.extend(list(map(str.strip, line)) for line in reader)
    except csv.Error as error:
        raise ValueError(f"row {len(lines) + 1} has a quotation mark out of place: {error}") from None
    return [Sheet("", _rows(lines), separator)]


def _rows(lines: Iterable[list[Cell]]) -> list[Row]:
    return [row for row in itertools.starmap(Row, enumerate(lines, 1)) if row.n_filled]


def _read_text(path: Path, encoding: str | None) -> str:
    data = path.read_bytes()
    if encoding is None:
        found = import_extra("chardet", "tables").detect(
            data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS
        )
        if (encoding := found["encoding"]) is None:
            raise ValueError("it is not a text file: give it the suffix of its format")
        if not encoding.lower().startswith(("ascii", "utf")):
            note(f"guessed the encoding {encoding}: if names or labels look wrong, pass --encoding")
    try:
        return data.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise ValueError(f"{error}: pass the file's --encoding") from None


def _separator(text: str, *, spaces: bool) -> str:
    first_lines = re.match(r"(?:[^\r\n]*[\r\n]+){0,5}(?s:.{0,20000})[^\r\n]*", text)
    # Spreadsheets neither quote nor escape with these, and the detector could not decide whether they do.
    sample = re.sub(r"['~\\]", "", first_lines[0] if first_lines else "")
    clevercsv = import_extra("clevercsv", "tables")
    try:
        dialect = clevercsv.Detector().detect(sample, ",;\t|" + " " * spaces)
    except clevercsv.Error as error:
        raise ValueError(f"it cannot be read as a table: {error}") from None
    if dialect is None:
        raise ValueError("it is not clear what parts its cells: pass --separator")
    return dialect.delimiter or "\t"  # It has one column.


def _read_workbook(path: Path, wanted: str | None) -> list[Sheet]:
    calamine = import_extra("python_calamine", "tables")
    try:
        with path.open("rb") as file:
            book = calamine.load_workbook(file)
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        names = (
            visible if wanted is None else [n for n in book.sheet_names if n.casefold() == wanted.casefold()]
        )
        if not names:
            raise ValueError(f"it has no sheet {wanted!r}, only {', '.join(map(repr, visible))}")
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except calamine.CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook: {error}") from None
    return [Sheet(name, _rows(list(map(_cell, line)) for line in lines)) for name, lines in sheets.items()]


def _cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    return float(value) if isinstance(value, int | float) else str(value).strip()
