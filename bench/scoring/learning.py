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


def binary_table(_):
    rng = np.random.default_rng(0)
    X = (rng.random((6000, 32)) < 0.1) | (rng.random((6000, 1)) < 0.42)
    return X[1000:].astype(np.float32), X[:1000].astype(np.float32)


def digits_by_class(data):
    X, y, held_out, _ = sources.images(data, "MNIST", 10_000, 500, step=2)
    return [sources.flat(part).astype(np.float32) for part in (X[np.argsort(y, kind="stable")], held_out)]


def topics_in_turn(_):
    """Four topics of 16 atoms each."""
    rng = np.random.default_rng(0)
    D = normalize(rng.normal(size=(64, PLANTED_FEATURES)))
    chosen = 16 * np.arange(4).repeat(5000)[:, None] + rng.integers(16, size=(20_000, 3))
    X = rng.normal((rng.normal(size=(20_000, 3, 1)) * D[chosen]).sum(axis=1), 0.02).astype(np.float32)
    return np.delete(X, np.s_[::20], axis=0), X[::20]


def streamed(X, n_atoms, **options):
    learner = fa.DictionaryLearner(n_atoms, random_state=0, n_threads=1, **options)
    for block in np.array_split(X, 40):
        learner.partial_fit(block)
    return learner.components_


def shuffled_and_streamed(X, n_atoms):
    return streamed(np.random.default_rng(0).permutation(X), n_atoms)


def stream_case(data, load, n_atoms):
    learners = {
        "shuffled": shuffled_and_streamed,
        "no forgetting": partial(streamed, forgetting=0, replace_atoms=False),
    }
    controls = {name: partial(held_out_error, learn, n_atoms) for name, learn in learners.items()}
    return Case(
        "DictionaryLearner", data, load, partial(held_out_error, streamed, n_atoms), controls=controls
    )


def planted(_, repeats=(), unit=1.0, decades=0):
    """Noisy sums of three atoms, which is what the default coder takes. Loudness spans the `decades`.

    Copies of the `repeats` make 96% of the rows. Each that is not zero is one more atom to find.
    """
    rng = np.random.default_rng(0)
    D = normalize(rng.normal(size=(N_PLANTED, PLANTED_FEATURES)))
    X = (rng.normal(size=(4000, 3, 1)) * D[rng.integers(N_PLANTED, size=(4000, 3))]).sum(axis=1)
    X = rng.normal(X, 0.02) * unit * 10 ** rng.uniform(0, decades, (len(X), 1))
    if len(repeats):
        X = np.vstack([X, np.repeat(repeats, 96_000 // len(repeats), axis=0)])
        D = np.vstack([D, normalize(repeats)[repeats.any(axis=1)]])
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
    real_case("binary table, 42% rows of ones", binary_table, 32),
    stream_case("MNIST, a stream sorted by class", digits_by_class, 128),
    stream_case("planted, a stream sorted by topic", topics_in_turn, 96),
    planted_case("planted atoms"),
    planted_case("planted, 96% blank rows", repeats=np.zeros((1, PLANTED_FEATURES))),
    planted_case("planted, 96% constant rows", repeats=np.ones((1, PLANTED_FEATURES))),
    planted_case(
        "planted, 96% copies of twenty rows",
        repeats=np.random.default_rng(1).normal(0, 0.3, (20, PLANTED_FEATURES)),
    ),
    planted_case("planted, in units of 1e-6", unit=1e-6),
    planted_case("planted, rows in units from 1 to 100", decades=2),
]
