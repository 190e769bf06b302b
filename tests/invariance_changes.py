"""Ways to present the same data differently: the columns of the table in test_invariance.py."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Change:
    """One presentation of data whose values are whole numbers from 0 to 255, which every type here holds."""

    unit: float = 1.0
    spread: float = 1.0  # Along the last axis, units run from 1 / spread to spread.
    offset: float = 0.0
    dtype: str = "f4"
    layout: Callable = np.ascontiguousarray
    order: str = "given"
    repeats: int = 1
    blanks: int = 0  # For each row of data.
    scattered: bool = False  # Otherwise the blank rows come first.
    names: tuple = tuple(range(10))
    cuts: tuple | None = None  # Where a stream is cut. None is no stream, but a call of `fit`.

    def values(self, X):
        return self.layout((X * self._units(X) + self.offset).astype(self.dtype))

    def original(self, X):
        return (X.astype(float) - self.offset) / self._units(X)

    def picks(self, classes):
        """Which row of the data comes at each place, or -1 for a blank one."""
        picks = np.repeat(np.arange(len(classes)), self.repeats)
        places = np.arange(self.blanks * len(classes)) % len(classes)
        picks = np.insert(picks, places if self.scattered else 0 * places, -1)
        if self.order == "shuffled":
            return np.random.default_rng(0).permutation(picks)
        return picks[np.argsort(classes[picks], kind="stable")] if self.order == "sorted" else picks

    def rows(self, X, classes):
        picks = self.picks(classes)
        rows = X[picks]
        rows[picks < 0] = 0
        return self.values(rows)

    def in_given_order(self, results, classes):
        """The results of `rows`, one for each row of the data."""
        picked, places = np.unique(self.picks(classes), return_index=True)
        return results[places[picked >= 0]]

    def _units(self, X):
        return self.unit * self.spread ** np.linspace(-1, 1, X.shape[-1])


def _strided(X):
    return np.repeat(X[::-1], 2, axis=-1)[::-1, ..., ::2]


def _unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)  # And read-only.


PLAIN, STREAM, PEDESTAL = Change(), Change(cuts=()), 30_000

# For each property: a presentation, and those that are compared with it.
PROPERTIES = {
    "units": (PLAIN, [Change(unit=1e-7), Change(unit=1e7)]),
    "feature_units": (PLAIN, [Change(spread=100)]),
    "offset": (PLAIN, [Change(offset=-128), Change(offset=PEDESTAL)]),
    "dtype": (PLAIN, [Change(dtype="u1"), Change(dtype=">i2"), Change(dtype="f2")]),
    "precision": (PLAIN, [Change(dtype="f8")]),
    "precision_on_pedestal": (Change(offset=PEDESTAL, dtype="f8"), [Change(offset=PEDESTAL)]),
    "layout": (PLAIN, [Change(layout=layout) for layout in (np.asfortranarray, _strided, _unaligned)]),
    "row_order": (PLAIN, [Change(order="shuffled"), Change(order="sorted")]),
    "blank_rows": (PLAIN, [Change(blanks=1), Change(blanks=3, scattered=True)]),
    "repeated_rows": (PLAIN, [Change(repeats=2)]),
    "label_names": (PLAIN, [Change(names=tuple("ABCabcdeéü")), Change(names=tuple(range(-7, 993, 100)))]),
    "label_order": (PLAIN, [Change(names=(7, 2, 0, 9, 4, 1, 8, 3, 6, 5))]),
    "cuts": (STREAM, [Change(cuts=(1, 2, 3, 70)), Change(cuts=tuple(range(13, 2000, 13)))]),
    "sorted_stream": (STREAM, [Change(cuts=(), order="sorted")]),
}
