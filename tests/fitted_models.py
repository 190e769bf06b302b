"""Small data, and one small model of every kind, for the tests of model files and of Dask."""

import numpy as np
from sklearn.base import is_regressor

import fewatoms as fa

_random = np.random.RandomState(0)  # Its stream is frozen, which the saved files in data/ rely on.
CLASSES = np.arange(96) % 3
IMAGES = _random.randint(0, 60, (96, 6, 6)).astype(np.uint8)
IMAGES[np.arange(96), 2 * CLASSES] += 190
ROWS = IMAGES.reshape(96, -1)
LARGE_IMAGES = IMAGES.repeat(3, axis=1).repeat(3, axis=2)
LABELS = np.array(["zèbre", 'a "b"', "=1+1"])[CLASSES]


def _layers():
    return [
        fa.Layer(
            (3, 3), 6, fa.LassoCoder(0.1), contrast_floor=0.1, whiten="zca", pool=2, readout=1, n_windows=400
        ),
        fa.Layer((1, 1), 4, fa.OMPCoder(2), pooling="mean", sqrt=True, n_windows=200),
    ]


_MODELS = {
    "encoder": lambda: fa.SparseEncoder(ROWS[:8] / np.float32(255), fa.LassoCoder(20.0)),
    "online": lambda: fa.DictionaryLearner(6, fa.LassoCoder(20.0), batch_size=16, n_epochs=2),
    "ksvd": lambda: fa.DictionaryLearner(6, fa.OMPCoder(2), method="ksvd", batch_size=32, n_epochs=2),
    "whitener": lambda: fa.Whitener("pca", n_components=5),
    "map": lambda: fa.WinnerTakeAllMap.paper((3, 4), n_nonzero=2, n_epochs=1),
    "contrastive": lambda: fa.BidirectionalClassifier([(3, 4), (2, 3)], n_epochs=1),
    "paper": lambda: fa.BidirectionalClassifier(
        [(4, 4), (4, 2)], rule="paper", pretrain_grids=[(2, 2), (2, 1)], pretrain_samples=30, n_epochs=1
    ),
    "deep_encoder": lambda: fa.DeepSparseEncoder(_layers(), input_shape=(6, 6)),
    "deep_classifier": lambda: fa.DeepSparseClassifier(_layers(), input_shape=(6, 6)),
    "deep_regressor": lambda: fa.DeepSparseRegressor(_layers(), input_shape=(6, 6)),
    "ordered_map": lambda: fa.WinnerTakeAllMap((3, 4), metric="euclidean"),
}
NAMES = tuple(_MODELS)
VERSION_1_NAMES = tuple(name for name in NAMES if name != "ordered_map")


def unfitted(name):
    model = _MODELS[name]()
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def targets(model):
    return CLASSES * 1.5 if is_regressor(model) else LABELS


def fitted(name, dtype=np.float32):
    model = unfitted(name)
    return model.fit(ROWS[:64].astype(dtype), targets(model)[:64])


def fitted_on_images():
    """The kinds that only large images get. Their answers are for LARGE_IMAGES."""
    layer = fa.Layer((3, 3), 6, fa.OMPCoder(2), pool=3, n_windows=400)
    models = {
        "local": fa.BidirectionalClassifier([(2, 2)], n_epochs=1, random_state=0),
        "convolutions": fa.DeepSparseClassifier([layer], convolutions=True, random_state=0),
    }
    counts = {"local": 6, "convolutions": 64}  # Each sample adds much to the first one's file.
    return {name: models[name].fit(LARGE_IMAGES[:n], LABELS[:n]) for name, n in counts.items()}


def dense(values):
    return values.toarray() if hasattr(values, "toarray") else values


def answers(model):
    """The most telling output that the model has, for all rows."""
    if isinstance(model, fa.WinnerTakeAllMap):
        return dense(model.transform(ROWS))
    method = next(name for name in ("predict_proba", "predict", "transform") if hasattr(model, name))
    return dense(getattr(model, method)(ROWS))
