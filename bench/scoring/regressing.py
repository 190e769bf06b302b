"""The deep regressor. A problem is a split."""

from functools import partial

import numpy as np
from scipy.ndimage import rotate
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fewatoms as fa

from . import sources
from .case import Case
from .sources import flat, split_at


def judge(model, split):
    return {"R²": clone(model).fit(split.X_train, split.y_train).score(split.X_test, split.y_test)}


def pitches(_):
    rng = np.random.default_rng(0)
    pitch = rng.uniform(0.3, 1.0, 600)
    tones = np.sin(pitch[:, None] * np.arange(64) + rng.uniform(0, 2 * np.pi, (600, 1)))
    return split_at(200, rng.normal(tones, 0.5), pitch)


def mixtures(data):
    """Noisy mixtures of the library's first, middle and last spectra, and the share of each."""
    rng = np.random.default_rng(0)
    library = sources.spectra(data)[1]
    shares = rng.dirichlet(np.ones(3), 600)
    return split_at(200, rng.normal(shares @ library[[0, len(library) // 2, -1]], 0.02), shares)


def turned_digits(data):
    digits = sources.images(data, "MNIST", 1000, 0).X_train
    angles = np.random.default_rng(0).uniform(-45, 45, len(digits))
    turned = [rotate(d, angle, reshape=False, order=1) for d, angle in zip(digits, angles, strict=True)]
    return split_at(500, np.array(turned)[:, ::2, ::2], angles)


DEFAULT = partial(judge, fa.DeepSparseRegressor(random_state=0, n_threads=1))
BASELINES = {
    name: partial(judge, make_pipeline(FunctionTransformer(flat), model))
    for name, model in {"ridge": RidgeCV(np.logspace(-3, 9, 13)), "5-NN": KNeighborsRegressor(5)}.items()
}
PROBLEMS = {"pitch of tones": pitches, "shares in mixed spectra": mixtures, "MNIST's angle": turned_digits}
CASES = [Case("DeepSparseRegressor", data, load, DEFAULT, BASELINES) for data, load in PROBLEMS.items()]
