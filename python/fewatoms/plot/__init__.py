"""Pictures of what a model has learned. Each function draws on an optional Matplotlib axis and returns it."""

from ._dictionary import atoms, learning_curve

__all__ = ["atoms", "learning_curve"]
