"""A folder in which long calls leave their finished stages."""

import hashlib
import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..._core.model_file import read_state, write_state
from ..._input.validation import Array
from ..._runtime.calls import run_on

Folder: TypeAlias = str | os.PathLike[str]


def _fingerprint(arguments: list[Any]) -> str:
    digest = hashlib.sha256()
    for value in arguments:
        if isinstance(value, np.ndarray):
            digest.update(repr((value.dtype, value.shape)).encode())
            for row in np.atleast_2d(value):
                digest.update(row.tobytes())
        else:
            digest.update(repr(value).encode())
    return digest.hexdigest()[:24]


class Store:
    """The stages of one call. Its subfolder is named after its `arguments`, so other calls never see them."""

    def __init__(self, folder: Folder, arguments: list[Any]) -> None:
        if not isinstance(folder, str | os.PathLike):
            raise ValueError(f"checkpoint must be the path of a folder, got {folder!r}")
        self._folder = Path(folder).expanduser() / _fingerprint(arguments)
        self._folder.mkdir(parents=True, exist_ok=True)

    def save(self, name: str, entries: dict[str, Array | str]) -> None:
        write_state(entries, str(self._folder / f"{name}.safetensors"), run_on(1))

    def load(self, name: str) -> dict[str, Array | str] | None:
        path = self._folder / f"{name}.safetensors"
        return read_state(str(path), run_on(1)) if path.exists() else None

    def first_seed(self, seed: int) -> int:
        """The seed with which the call first began, which is `seed` if it begins now."""
        if saved := self.load("seed"):
            return int(saved["seed"])
        self.save("seed", {"seed": np.array(seed)})
        return seed
