"""MNIST, CIFAR-10 and small NORB.

Every function returns ``(X_train, y_train, X_test, y_test)``: uint8 images and int64 labels.
"""

from ._load import Dataset, load_cifar10, load_mnist, load_norb

__all__ = ["Dataset", "load_cifar10", "load_mnist", "load_norb"]
