"""What the user says about a table."""

from collections.abc import Sequence
from typing import NamedTuple


class TableOptions(NamedTuple):
    """Each has the name of its option on the command line."""

    label: str | None = None
    ignore: Sequence[str] = ()
    use: Sequence[str] = ()
    keep: Sequence[str] = ()
    sheet: str | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def given(self) -> list[str]:
        return [f"--{name}" for name, value in self._asdict().items() if value or value == 0]
