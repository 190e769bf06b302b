"""What the commands print and write."""

import csv
import os
import secrets
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def visible(value: object) -> str:
    """Text in which no file name or label can break a line, add a column or steer the terminal."""
    text = str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def one_line(message: object) -> str:
    return " ".join(str(message).split())


def note(text: str) -> None:
    print(visible(text), file=sys.stderr)


def require_output(path: Path, inputs: Iterable[Path | None] = (), suffixes: Collection[str] = ()) -> None:
    """Refuse before the work, not after it, an output that cannot be written or would replace an input."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise ValueError(f"--output must end in one of {', '.join(sorted(suffixes))}, got {path}")
    if path.exists() and not path.is_file():
        raise ValueError(f"--output must name a file, and {path} is not one")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"--output is in {path.parent}, which is not a folder that can be written to")
    if path.exists() and any(source and source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"--output would overwrite the input {path}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path with the same suffix to write to. It takes the place of `path` if the block succeeds."""
    target = path.resolve()
    temporary = target.with_name(f".fewatoms-{secrets.token_hex(8)}{path.suffix.lower()}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    def cell(value: object) -> object:
        # Spreadsheets run such text as a formula.
        return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value

    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows(map(cell, row) for row in rows)
