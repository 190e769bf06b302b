"""What the commands print and write."""

import csv
import os
import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

_MOST_LISTED = 16
_FORMULA = re.compile(r"(?![-+][0-9.]+$)\s*[=+\-@\t\r]")


def visible(value: object) -> str:
    """Text in which no file name or label can break a line, add a column or steer the terminal."""
    text = str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def one_line(message: object) -> str:
    return " ".join(str(message).split())


def listed(items: Iterable[object]) -> str:
    """Short enough for a message."""
    texts = list(map(str, items))
    if len(texts) > _MOST_LISTED:
        texts[_MOST_LISTED - 3 : -2] = [f"({len(texts) - _MOST_LISTED + 1} more)"]
    return ", ".join(texts)


def note(text: str) -> None:
    print(visible(text), file=sys.stderr)


def require_output(path: Path, inputs: Iterable[Path] = (), suffixes: Collection[str] = ()) -> None:
    """Refuse before the work, not after it, an output that cannot be written or would replace an input."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"--output must end in one of {', '.join(sorted(suffixes))}, got {path}")
    if path.exists() and not path.is_file():
        raise ValueError(f"--output must name a file, and {path} is not one")
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"--output is in {folder}, which is not a folder that can be written to")
    for source in inputs if path.exists() else ():
        if source.exists() and path.samefile(source):
            raise ValueError(f"--output would overwrite the input {source}")


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    def cell(value: object) -> object:
        # Spreadsheets run such text as a formula.
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        # Text is always quoted, since a spreadsheet may part cells at semicolons too.
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(cell, row) for row in rows)
