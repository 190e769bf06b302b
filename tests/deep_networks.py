"""Small networks and data for the tests of the deep network."""

import numpy as np

import fewatoms as fa

# The paper's arrangement in small.
PUBLISHED = (
    fa.Layer((3, 3), 14, fa.LassoCoder(0.1), blocks=2, contrast_floor=0.01, whiten="zca", pool=2),
    fa.Layer((1, 1), 18, fa.LassoCoder(0.1), pool=2),
)
GREEDY = (
    fa.Layer((3, 3), 14, fa.OMPCoder(3), blocks=2, contrast_floor=0.01, whiten="zca", pool=2),
    fa.Layer((1, 1), 18, fa.OMPCoder(2), pool=2),
)
# Every other option: three layers, overlaps, uneven cells, and preprocessing above the first layer.
ELABORATE = (
    fa.Layer(
        (2, 3),
        10,
        fa.LassoCoder(0.1, positive=True),
        whiten="zca",
        pooling="bilinear",
        pool=2,
        sqrt=True,
        readout=(2, 3),
    ),
    fa.Layer(
        (2, 2),
        12,
        fa.LassoCoder(0.05, l2=0.1),
        contrast_floor=0.1,
        whiten="pca",
        n_components=9,
        whiten_power=0.25,
        pooling="mean",
        sqrt=True,
        readout=2,
    ),
    fa.Layer((2, 2), 9, fa.OMPCoder(2, positive=True), stride=(2, 1), pool=2),
)
# Layers side by side, one of them under another, and levels.
BRANCHED = (
    fa.Layer((3, 3), 8, fa.LassoCoder(0.1), contrast_floor=0.1, pooling="mean", pool=5, levels=(2, 5)),
    fa.Layer((2, 2), 7, fa.OMPCoder(2), whiten="zca", pool=4, from_input=True),
    fa.Layer((2, 2), 6, fa.LassoCoder(0.1), pool=2),
)
NETWORKS = {"published": PUBLISHED, "greedy": GREEDY, "elaborate": ELABORATE, "branched": BRANCHED}


def gratings(count, seed=0, noise=0.8):
    """Noisy 12 x 12 images of two channels, whose stripes slant in one of three directions."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    angles = (np.pi / 4 * (1 + labels) + rng.normal(0, 0.1, count))[:, None, None]
    down, across = np.mgrid[:12, :12]
    waves = np.sin(1.1 * (down * np.cos(angles) + across * np.sin(angles)) + rng.uniform(0, 7, (count, 1, 1)))
    return waves[..., None] + rng.normal(0, noise, (count, 12, 12, 2)), labels


def classifier(layers=PUBLISHED, **params):
    return fa.DeepSparseClassifier(layers, **{"mirror": False, "random_state": 0, "n_threads": 1} | params)


def same_state(first, second):
    a, b = first._model.state(), second._model.state()
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)
