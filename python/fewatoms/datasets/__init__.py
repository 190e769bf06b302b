"""MNIST, CIFAR-10 and small NORB.

Every function returns ``(X_train, y_train, X_test, y_test)``: uint8 images and int64 labels. ``load_*`` read
a folder; only ``fetch_*`` use the network.
"""

from ._fetch import fetch_cifar10, fetch_mnist, fetch_norb
from ._load import Dataset, load_cifar10, load_mnist, load_norb

__all__ = ["Dataset", "fetch_cifar10", "fetch_mnist", "fetch_norb", "load_cifar10", "load_mnist", "load_norb"]
