"""Small data sets in the published binary layouts. Each writer returns what a reader should find."""

import gzip
import struct

import numpy as np


def idx_bytes(array):
    code = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}[array.dtype.str[1:]]
    header = struct.pack(f">4B{array.ndim}I", 0, 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def norb_bytes(array):
    sizes = [*array.shape, *[1] * (3 - array.ndim)]
    magic = 0x1E3D4C55 if array.dtype == np.uint8 else 0x1E3D4C54
    return struct.pack(f"<{2 + len(sizes)}i", magic, array.ndim, *sizes) + array.tobytes()


def _split(count, *shape):
    """Noise in which the row with the label's number is bright."""
    images = np.random.default_rng(count).integers(0, 60, (count, *shape), np.uint8)
    labels = np.arange(count, dtype=np.int64) % 3
    images[np.arange(count), labels] += 190
    return images, labels


def write_mnist(folder):
    train, test = _split(60, 8, 9), _split(12, 8, 9)
    for name, (images, labels) in {"train": train, "t10k": test}.items():
        (folder / f"{name}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx_bytes(images)))
        (folder / f"{name}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx_bytes(labels.astype("u1"))))
    return *train, *test


def write_cifar10(folder):
    def records(images, labels):
        return b"".join(
            bytes([y]) + x.transpose(2, 0, 1).tobytes() for x, y in zip(images, labels, strict=True)
        )

    train, test = _split(30, 32, 32, 3), _split(6, 32, 32, 3)
    for i in range(5):
        (folder / f"data_batch_{i + 1}.bin").write_bytes(records(*(a[6 * i : 6 * i + 6] for a in train)))
    (folder / "test_batch.bin").write_bytes(records(*test))
    return *train, *test


def write_norb(folder):
    train, test = _split(30, 8, 9, 2), _split(6, 8, 9, 2)
    for name, (images, labels) in {
        "5x46789x9x18x6x2x96x96-training": train,
        "5x01235x9x18x6x2x96x96-testing": test,
    }.items():
        for part, array in {"dat": images.transpose(0, 3, 1, 2), "cat": labels.astype("<i4")}.items():
            (folder / f"smallnorb-{name}-{part}.mat.gz").write_bytes(gzip.compress(norb_bytes(array)))
    return *train, *test
