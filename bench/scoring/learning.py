"""Dictionary learning. A side is a way from training rows to atoms, and scikit-learn's OMP judges them."""

from functools import partial

import numpy as np
from sklearn.decomposition import MiniBatchDictionaryLearning
from sklearn.linear_model import orthogonal_mp
from sklearn.preprocessing import normalize

import fewatoms as fa

from . import sources
from .case import Case

N_PLANTED, PLANTED_FEATURES = 64, 32


def default(X, n_atoms):
    return fa.DictionaryLearner(n_atoms, random_state=0, n_threads=1).fit(X).components_


def sampled(X, n_atoms):
    return np.random.default_rng(0).choice(X, n_atoms, replace=False)


def scikit_learn(X, n_atoms):
    """One pass over rows of unit length, at the alpha that Mairal et al. chose for those."""
    alpha = 1.2 / np.sqrt(X.shape[1])
    learner = MiniBatchDictionaryLearning(
        n_atoms, alpha=alpha, max_iter=1, fit_algorithm="cd", random_state=0
    )
    return learner.fit(normalize(X.astype(float))).components_


def held_out_error(learn, n_atoms, problem):
    """With as many nonzeros as the default coder takes."""
    X, held_out = problem
    D = normalize(learn(X, n_atoms).astype(float))
    codes = orthogonal_mp(D.T, held_out.T.astype(float), n_nonzero_coefs=X.shape[1] // 10, precompute=True).T
    return {"squared error": np.square(held_out - codes @ D).sum(axis=1).mean()}


def centred_patches(folder, size, data):
    """The held-out patches come from other photographs."""
    pictures = sources.photographs(data, folder)
    parts = sources.patches(pictures[2:], size, 10_000), sources.patches(pictures[:2], size, 1000)
    return [part - part.mean(axis=1, keepdims=True) for part in parts]


def spectra(data):
    X = np.random.default_rng(0).permutation(sources.spectra(data)[0])
    return X[1000:], X[:1000]


def real_case(data, load, n_atoms):
    learners = {"scikit-learn": scikit_learn, "sampled rows": sampled}
    baselines = {name: partial(held_out_error, learn, n_atoms) for name, learn in learners.items()}
    return Case("DictionaryLearner", data, load, partial(held_out_error, default, n_atoms), baselines)


def planted(_, blank_rows=0, blank=0.0, unit=1.0, decades=0):
    """Noisy sums of three atoms, which is what the default coder takes. Loudness spans the `decades`."""
    rng = np.random.default_rng(0)
    D = normalize(rng.normal(size=(N_PLANTED, PLANTED_FEATURES)))
    X = (rng.normal(size=(4000, 3, 1)) * D[rng.integers(N_PLANTED, size=(4000, 3))]).sum(axis=1)
    X = rng.normal(X, 0.02) * unit * 10 ** rng.uniform(0, decades, (len(X), 1))
    X = np.pad(X, ((0, blank_rows), (0, 0)), constant_values=blank)
    return rng.permutation(X).astype(np.float32), D


def atoms_found(problem):
    X, D = problem
    return {"atoms found": np.mean(abs(default(X, len(D)) @ D.T).max(axis=0) > 0.97)}


def all_atoms(_):
    return {"atoms found": 1}


def planted_case(data, **changes):
    return Case("DictionaryLearner", data, partial(planted, **changes), atoms_found, {"the truth": all_atoms})


CASES = [
    real_case("natural images, 8 × 8 patches", partial(centred_patches, "natural-images", 8), 128),
    real_case("colour, 6 × 6 patches", partial(centred_patches, "colour", 6), 128),
    real_case("spectra", spectra, 32),
    planted_case("planted atoms"),
    planted_case("planted, 96% blank rows", blank_rows=96_000),
    planted_case("planted, 96% constant rows", blank_rows=96_000, blank=1.0),
    planted_case("planted, in units of 1e-6", unit=1e-6),
    planted_case("planted, rows in units from 1 to 100", decades=2),
]
