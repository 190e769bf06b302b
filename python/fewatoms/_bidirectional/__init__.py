"""The bidirectional network of Ji et al., with labels and without."""

from ._classifier import BidirectionalClassifier
from ._map import WinnerTakeAllMap

__all__ = ["BidirectionalClassifier", "WinnerTakeAllMap"]
