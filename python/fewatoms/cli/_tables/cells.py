"""What a cell says: a number in either convention, a name, or nothing."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from ..._input.validation import Array

Cell: TypeAlias = str | float  # Only a workbook has floats.

_CURRENCY = r"(?:(?:US|R)?[$€£¥₹₽₩]\s?)?"
_NUMBER = {
    mark: re.compile(
        rf"(?P<before>[-+(]?){_CURRENCY}(?P<sign>[-(]?)(?=[{mark}]?\d)"
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|[1-9]\d?(?:{indian}\d\d)+{indian}\d{{3}})"
        rf"(?:[{mark}](?P<part>\d*))?(?P<power>[eE][-+]?\d+)?\s?(?P<percent>%?){_CURRENCY}(?P<after>[-)]?)"
    )
    for mark, group, indian in ((".", ",", ","), (",", ".", r"\."))
}
_PLAIN = {mark: re.compile(rf"[-+0-9eE{mark}]*") for mark in _NUMBER}
# Full-width forms, and the minus sign. Unicode's own normalization would make 102 of 10².
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {ord("−"): ord("-")}
_FLAGS = {"true": 1.0, "false": 0.0, "wahr": 1.0, "falsch": 0.0, "vrai": 1.0, "faux": 0.0}
_WITH_UNIT = re.compile(r"[-+<>~≈]? ?\d[\d.,\s]*?(?:\s|[.,]\d+)[^\d\s.,]{1,6}\d?|[A-Z]{3}\s-?\d[\d.,\s]*")
_MISSING = {"", "-", "–", "—", ".", "?", "na", "n/a", "n.a.", "nan", "none", "null"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")


def number(cell: Cell, mark: str) -> float:
    """Its value with this decimal mark, or NaN."""
    if isinstance(cell, float):
        return cell
    found = _NUMBER[mark].fullmatch((cell if cell.isascii() else cell.translate(_NARROW)).removeprefix("'"))
    if found is None:
        return _FLAGS.get(cell.lower(), math.nan)
    sign = {"": 1, "+": 1, "-": -1, "()": -1}.get(found["before"] + found["sign"] + found["after"], math.nan)
    power = int(found["power"][1:] if found["power"] else 0) - 2 * len(found["percent"])
    return sign * float(f"{''.join(filter(str.isdigit, found['whole']))}.{found['part'] or 0}e{power}")


def numbers(cells: Sequence[Cell], mark: str) -> Array:
    with suppress(TypeError, ValueError):  # Most columns hold nothing but what NumPy reads at once.
        if _PLAIN[mark].fullmatch("".join(cells)):  # type: ignore[arg-type]
            return np.array(cells if mark == "." else [str(cell).replace(",", ".") for cell in cells], float)
    values = {cell: number(cell, mark) for cell in set(cells)}
    return np.array([values[cell] for cell in cells], float)


def marks_for(cell: Cell) -> str:
    """The decimal marks with which it is a number."""
    return "".join(mark for mark in _NUMBER if not math.isnan(number(cell, mark)))


def is_number(cell: Cell) -> bool:
    return bool(marks_for(cell))


def is_quantity(cell: Cell) -> bool:
    """A number, even one that cannot be read for its unit."""
    return is_number(cell) or bool(_WITH_UNIT.fullmatch(str(cell)))


def is_error(cell: Cell) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(str(cell)))


def is_missing(cell: Cell) -> bool:
    """For features only: "NA" and "None" are good labels."""
    return str(cell).lower() in _MISSING or is_error(cell)


def text(cell: Cell) -> str:
    """With one kind of space. macOS spells an accented letter in two characters."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return " ".join(unicodedata.normalize("NFC", cell).split())


def loose(name: Cell) -> str:
    """A name without its case, accents and choice of punctuation between words."""
    letters = unicodedata.normalize("NFKD", text(name).removeprefix("#")).casefold()
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"[\s_.,]+|(?<=\w)-(?=\w)", " ", re.sub(r"^(\d+)[.,]0+$", r"\1", bare)).strip()
