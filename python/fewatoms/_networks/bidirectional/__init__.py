"""The bidirectional network of Ji et al., with labels and without."""

from .classifier import BidirectionalClassifier
from .map import WinnerTakeAllMap

__all__ = ["BidirectionalClassifier", "WinnerTakeAllMap"]
