"""Importing optional dependencies."""

import importlib
from typing import Any


def import_extra(module: str, extra: str) -> Any:
    """The module, or an ImportError that names the extra of fewatoms which installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error}: install fewatoms with its [{extra}] extra", name=error.name
        ) from None
