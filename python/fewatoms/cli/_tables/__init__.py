"""Tables as spreadsheets save them. `files` gives cells, `layout` finds the table, and `samples` reads it."""

from .categories import Categories
from .files import SUFFIXES
from .options import TableOptions
from .samples import Table, read_table

__all__ = ["SUFFIXES", "Categories", "Table", "TableOptions", "read_table"]
