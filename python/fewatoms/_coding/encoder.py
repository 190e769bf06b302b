"""A fixed dictionary as a scikit-learn transformer."""

from dataclasses import dataclass, field
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .._core.coding import SparseEncoder32, SparseEncoder64
from .._dask.blocks import blockwise
from .._estimators.conventions import Description, Transformer, checked_rows, with_default_coder
from .._estimators.snapshots import trains
from .._input.options import options_from
from .._input.validation import (
    Array,
    Samples,
    as_flag,
    as_rows,
    as_samples,
    masked_as_nan,
    needs_float64,
    stored_values,
)
from .._runtime.calls import run_on
from .coders import Coder, OMPCoder, coder_from, coder_options
from .codes import decode, to_csr
from .functions import as_mask


@dataclass
class _Prepared:
    """The core's encoders for one dictionary and one setting of the coder, by whether they use float64."""

    source: object
    setting: object
    atoms: Array
    encoders: dict[bool, SparseEncoder32 | SparseEncoder64] = field(default_factory=dict)


# Outside the estimators, because `transform` may neither change them nor add to what is saved.
_prepared: "WeakKeyDictionary[SparseEncoder, _Prepared]" = WeakKeyDictionary()


def _require_finite(rows: Samples, name: str) -> None:
    if rows.size == 0:
        raise ValueError(f"{name} is empty")
    values = stored_values(rows)
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise ValueError(f"{name} contains NaN or infinity")


class SparseEncoder(Transformer):
    """Code signals against a fixed dictionary, which is prepared once.

    There is nothing to learn, so `fit` is optional. The dictionary is copied on first use; after changing its
    values in place, call `fit`.

    Parameters
    ----------
    dictionary : array of shape (n_atoms, n_features)
    coder : OMPCoder or LassoCoder, optional
        By default ``OMPCoder()``.
    sparse_output : bool
        Whether `transform` returns a ``csr_array`` or a dense array.
    n_threads : int, optional
        By default, all processors that the process may use.

    Examples
    --------
    >>> import fewatoms as fa
    >>> encoder = fa.SparseEncoder([[1, 0], [0, 2]], fa.OMPCoder(n_nonzero=1))
    >>> codes = encoder.transform([[1, 4]])
    >>> codes.toarray()
    array([[0., 2.]])
    >>> encoder.inverse_transform(codes)
    array([[0., 4.]])
    """

    _takes_sparse = True
    _cores = SparseEncoder32, SparseEncoder64

    def __init__(
        self,
        dictionary: ArrayLike,
        coder: Coder | None = None,
        *,
        sparse_output: bool = True,
        n_threads: int | None = None,
    ) -> None:
        self.dictionary = dictionary
        self.coder = coder
        self.sparse_output = sparse_output
        self.n_threads = n_threads

    def fit(self, X: ArrayLike | None = None, y: object = None, known: ArrayLike | None = None) -> Self:
        """Prepare the dictionary. `X`, if given, is only checked."""
        _prepared.pop(self, None)
        return self._fit(self, X, known)

    @trains
    def _fit(self, owner: "SparseEncoder", X: ArrayLike | None, known: ArrayLike | None) -> Self:
        """`self` is a draft here, and the preparation belongs to its `owner`."""
        atoms = owner._preparation().atoms
        if X is not None and known is not None:
            X = masked_as_nan(X, "X")
        signals = atoms if X is None else checked_rows(self, X, reset=True)
        if X is not None and known is None:  # With a mask, transform checks the observed values.
            _require_finite(signals, "X")
        self._model = owner._encoder_for(signals)
        self.n_features_in_ = atoms.shape[1]
        return self

    def fit_transform(
        self, X: ArrayLike, y: object = None, known: ArrayLike | None = None
    ) -> csr_array | Array:
        """`fit`, then `transform`."""
        return self.fit(X, known=known).transform(X, known=known)

    def set_params(self, **params: Any) -> Self:
        self.__dict__.pop("_model", None)  # A saved file must not give C++ the old dictionary or coder.
        super().set_params(**with_default_coder(self, params, OMPCoder()))
        return self

    @blockwise
    def transform(self, X: ArrayLike, known: ArrayLike | None = None) -> csr_array | Array:
        """Code the rows of `X`.

        Parameters
        ----------
        X : array of shape (n_samples, n_features)
        known : bool array of shape (n_samples, n_features) or (n_features,), optional
            True where a value was observed. The other entries of `X` are ignored: NaN, NA or masked will do.

        Returns
        -------
        csr_array or array of shape (n_samples, n_atoms)
        """
        signals = checked_rows(self, X, reset=False) if "n_features_in_" in vars(self) else as_samples(X, "X")
        codes = to_csr(
            self._encoder_for(signals).encode(signals, as_mask(known, signals), run_on(self.n_threads), {})
        )
        return codes if as_flag(self.sparse_output, "sparse_output") else codes.toarray()

    def inverse_transform(self, codes: csr_array | ArrayLike) -> Array:
        """The signals ``codes @ dictionary``, of shape (n_samples, n_features)."""
        return decode(codes, self._preparation().atoms)

    @property
    def components_(self) -> Array:
        """A read-only copy of the dictionary, of shape (n_atoms, n_features)."""
        return self._preparation().atoms

    @property
    def _n_features_out(self) -> int:
        return len(self._preparation().atoms)

    def _preparation(self) -> _Prepared:
        setting = (type(self.coder), getattr(self.coder, "__dict__", {}).copy())
        found = _prepared.get(self)
        if found is None or found.source is not self.dictionary or found.setting != setting:
            atoms = as_rows(self.dictionary, "dictionary").copy()
            _require_finite(atoms, "dictionary")
            atoms.flags.writeable = False
            found = _prepared[self] = _Prepared(self.dictionary, setting, atoms)
        return found

    def _encoder_for(self, signals: Array) -> SparseEncoder32 | SparseEncoder64:
        prepared = self._preparation()
        width = prepared.atoms.shape[1]
        if signals.shape[1] != width:
            raise ValueError(f"X has {signals.shape[1]} features, but the dictionary has {width}")
        wide = needs_float64(signals, prepared.atoms)
        if wide not in prepared.encoders:
            options = coder_options(OMPCoder() if self.coder is None else self.coder)
            kind = SparseEncoder64 if wide else SparseEncoder32
            prepared.encoders[wide] = kind(prepared.atoms, options, run_on(self.n_threads))
        return prepared.encoders[wide]

    @classmethod
    def _describe_core(cls, core: Any, state: dict[str, Any]) -> Description:
        params = {"dictionary": state["dictionary"], "coder": coder_from(options_from(state, "coder."))}
        return params, {"n_features": state["dictionary"].shape[1]}

    def _depends_on_scale(self) -> bool:
        return False  # It has no training data to compare with.

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float64"]  # The dictionary's type counts too.
        return tags
