"""The deep sparse-coded network of Gwon, Cha and Kung."""

from .encoder import DeepSparseEncoder
from .layer import Layer
from .predictors import DeepSparseClassifier, DeepSparseRegressor

__all__ = ["DeepSparseClassifier", "DeepSparseEncoder", "DeepSparseRegressor", "Layer"]
