"""Sparse coding with a C++ core: coders, dictionary learning and sparse-coded classifiers."""

import importlib
from typing import TYPE_CHECKING, Any

from ._runtime.calls import get_config, show_config

# The rest loads on first use: scikit-learn takes a second to import, and `fa.omp` does not need it.
if TYPE_CHECKING:
    from . import datasets, patches, plot, reference
    from . import torch as torch
    from ._coding.coders import LassoCoder, NNLSCoder, OMPCoder
    from ._coding.encoder import SparseEncoder
    from ._coding.functions import lasso, lasso_path, nnls, omp
    from ._io.model_file import load, save
    from ._learning.learner import DictionaryLearner
    from ._networks.bidirectional import BidirectionalClassifier, WinnerTakeAllMap
    from ._networks.deep import DeepSparseClassifier, DeepSparseEncoder, DeepSparseRegressor, Layer
    from ._preprocessing.whitener import Whitener
    from ._restoration.denoise import denoise
    from ._restoration.inpaint import inpaint

__version__: str = get_config()["version"]

__all__ = [
    "BidirectionalClassifier",
    "DeepSparseClassifier",
    "DeepSparseEncoder",
    "DeepSparseRegressor",
    "DictionaryLearner",
    "LassoCoder",
    "Layer",
    "NNLSCoder",
    "OMPCoder",
    "SparseEncoder",
    "Whitener",
    "WinnerTakeAllMap",
    "datasets",
    "denoise",
    "get_config",
    "inpaint",
    "lasso",
    "lasso_path",
    "load",
    "nnls",
    "omp",
    "patches",
    "plot",
    "reference",
    "save",
    "show_config",
]

# `torch` is left out of __all__, so that `import *` neither needs PyTorch nor hides it.
_SUBMODULES = ("datasets", "patches", "plot", "reference", "torch")
_NAMES_BY_MODULE = {
    "_networks.bidirectional": ("BidirectionalClassifier", "WinnerTakeAllMap"),
    "_coding.coders": ("LassoCoder", "NNLSCoder", "OMPCoder"),
    "_coding.functions": ("lasso", "lasso_path", "nnls", "omp"),
    "_networks.deep": ("DeepSparseClassifier", "DeepSparseEncoder", "DeepSparseRegressor", "Layer"),
    "_restoration.denoise": ("denoise",),
    "_restoration.inpaint": ("inpaint",),
    "_learning.learner": ("DictionaryLearner",),
    "_io.model_file": ("load", "save"),
    "_coding.encoder": ("SparseEncoder",),
    "_preprocessing.whitener": ("Whitener",),
}


def _load(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            value = globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # A visible __getattr__ would hide misspelt names from type checkers.
    __getattr__ = _load


def __dir__() -> list[str]:
    return list(__all__)
