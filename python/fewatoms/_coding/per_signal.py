"""The arguments of the coding functions that may differ from signal to signal."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._input.validation import Array, as_real_array


def split_limit(value: Any, name: str, own: dict[str, Array]) -> Any:
    """A limit as the coder's option. One with a value per signal goes to `own`, and its largest stands in."""
    if not hasattr(value, "__len__") or isinstance(value, str):
        return value
    values = as_real_array(value, name)
    if values.ndim == 0:
        return values.item()
    if values.dtype == bool or (name == "n_nonzero" and values.size and values.dtype.kind == "f"):
        raise ValueError(
            f"{name} must be {'integers' if name == 'n_nonzero' else 'numbers'}, got {values.dtype}"
        )
    own[name] = values
    return int(values.max(initial=1)) if name == "n_nonzero" else 1.0


def per_signal_arrays(
    limits: dict[str, Array],
    weights: ArrayLike | None,
    exclude: ArrayLike | None,
    n_signals: int,
    n_atoms: int,
) -> dict[str, Array]:
    """Views with a row per signal. The core checks their values."""
    arrays = {}
    for name, values in limits.items():
        if values.shape != (n_signals,):
            raise ValueError(
                f"{name} must be a number or one per signal, ({n_signals},), got shape {values.shape}"
            )
        arrays[name] = values[:, None]
    if weights is not None:
        factors = as_real_array(weights, "weights")
        try:
            arrays["weights"] = np.broadcast_to(factors, (n_signals, n_atoms))
        except ValueError:
            raise ValueError(
                f"weights has shape {factors.shape}, which does not broadcast to {(n_signals, n_atoms)}"
            ) from None
    if exclude is not None:
        atoms = as_real_array(exclude, "exclude")
        if atoms.size and atoms.dtype.kind not in "iu":
            raise ValueError(f"exclude must hold the numbers of atoms, as integers, got {atoms.dtype}")
        if atoms.ndim not in (1, 2) or len(atoms) != n_signals:
            raise ValueError(
                f"exclude has shape {atoms.shape}, but ({n_signals},) or ({n_signals}, k) is needed"
            )
        arrays["exclude"] = atoms[:, None] if atoms.ndim == 1 else atoms
    return arrays
