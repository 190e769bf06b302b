"""The data folder's contents. `data` is that folder."""

from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.feature_extraction.image import extract_patches_2d

import fewatoms as fa

TABLES = ["dna", "glass", "letter", "pima", "shuttle", "sonar", "vehicle"]
SERIES = ["ACSF1", "ArrowHead", "BasicMotions", "GunPoint", "ItalyPowerDemand", "JapaneseVowels"]


class Split(NamedTuple):
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def split_at(n_train, X, y):
    return Split(X[:n_train], y[:n_train], X[n_train:], y[n_train:])


def flat(X):
    return X.reshape(len(X), -1).astype(float)


def arrays(path, *names):
    with np.load(path) as file:
        return [file[name] for name in names]


def table(data, name):
    return arrays(data / "tables" / f"{name}.npz", "X", "y")


def series(data, name):
    return Split(*arrays(data / "series" / f"{name}.npz", *Split._fields))


def signals(data):
    """Three long signals from 0 to 255, each the training series of one set laid end to end."""
    joined = [series(data, name).X_train.ravel() for name in ("ArrowHead", "GunPoint", "ItalyPowerDemand")]
    return [255 * (signal - signal.min()) / np.ptp(signal) for signal in joined]


def spectra(data):
    """The pixels of a hyperspectral scene, and a library of its materials."""
    return arrays(data / "spectra" / "samson.npz", "X", "library")


def images(data, name, n_train, n_test, step=1):
    """The first images of each part of MNIST or CIFAR-10, at every `step`-th pixel."""
    if name == "MNIST":
        X, y, X_test, y_test = fa.datasets.load_mnist(data / "mnist")
    else:
        X, y, X_test, y_test = fa.datasets.load_cifar10(data / "cifar-10-batches-bin")
    return Split(X[:n_train, ::step, ::step], y[:n_train], X_test[:n_test, ::step, ::step], y_test[:n_test])


def photographs(data, folder):
    mode = "RGB" if folder == "colour" else "L"
    return [np.asarray(Image.open(path).convert(mode)) for path in sorted((data / folder).iterdir())]


def first(count, folder):
    """A function that loads so many of the folder's photographs."""
    return lambda data: photographs(data, folder)[:count]


def patches(pictures, size, count):
    """Float32 rows, drawn evenly from the pictures and shuffled."""
    each = -(-count // len(pictures))
    drawn = [extract_patches_2d(p, (size, size), max_patches=each, random_state=0) for p in pictures]
    return np.random.default_rng(0).permutation(flat(np.vstack(drawn)))[:count].astype(np.float32)
