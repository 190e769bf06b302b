"""Pictures of what a model has learned. Each function draws on an optional Matplotlib axis and returns it."""

from ._curves import curves
from ._deep import finetuning_curve, layer_atoms
from ._dictionary import atoms, learning_curve
from ._examples import layer_examples
from ._map import hits, u_matrix
from ._network import cells, class_map, entropy_map, imagined, local_filters

__all__ = [
    "atoms",
    "cells",
    "class_map",
    "curves",
    "entropy_map",
    "finetuning_curve",
    "hits",
    "imagined",
    "layer_atoms",
    "layer_examples",
    "learning_curve",
    "local_filters",
    "u_matrix",
]
