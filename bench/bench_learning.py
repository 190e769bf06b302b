"""Dictionary learning and nonnegative factorization."""

import bisect

import numpy as np
import pytest
from patch_sets import ATOMS, alpha_for, lasso_objective, unit_patches
from peers import sklearn_learning, spams_learning
from scipy.optimize import nnls
from scipy.sparse import csr_array
from sklearn.decomposition import MiniBatchNMF
from word_counts import N_TOPICS, word_counts

import fewatoms as fa

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SPAMS_BATCHES = 200
_spams_objectives = {}
_nmf_objectives = {}


def online(side, X, D, alpha, batch_size):
    """One pass over X, from the atoms D."""
    batches = np.split(X, len(X) // batch_size)
    if side == "fewatoms":
        learner = fa.DictionaryLearner(coder=fa.LassoCoder(alpha), init=D, batch_size=batch_size, n_threads=1)
        for batch in batches:
            learner.partial_fit(batch)
        return learner.components_
    if side == "SPAMS":
        return spams_learning.train_in_steps(batches, D, alpha)
    if side == "scikit-learn":
        return sklearn_learning.train(batches, D, alpha)
    return fa.reference.online_dictionary(batches, D, lambda X, D: fa.reference.lasso(X, D, alpha=alpha))


@pytest.mark.parametrize("side", ["SPAMS", "fewatoms"])
@pytest.mark.parametrize(("n_features", "threads"), [(64, 1), (108, 1), (64, 2)])
def test_time_to_objective(measure, data, n_features, threads, side):
    """scikit-learn and the reference would take minutes: the next table compares them per sample."""
    X, held_out = unit_patches(data, n_features)
    n_atoms, alpha = ATOMS[n_features], alpha_for(n_features)
    row = f"{n_features} × {n_atoms}, {threads} thread{'s' * (threads > 1)}"
    labels = {
        "table": "Learning to the objective of 200 SPAMS batches, runs per minute",
        "row": row,
        "side": side,
    }
    if side == "SPAMS":
        D, notes = measure(
            lambda: spams_learning.train(X, n_atoms, alpha, SPAMS_BATCHES, threads),
            **labels,
            items=60,
            threads=threads,
            rounds=1,
        )
        _spams_objectives[row] = lasso_objective(held_out, D, alpha)
        assert _spams_objectives[row] < lasso_objective(held_out, X[:n_atoms], alpha)
    else:
        if row not in _spams_objectives:
            pytest.skip("needs the SPAMS side")

        def train(n_batches):
            options = {"max_batches": n_batches, "random_state": 0, "n_threads": threads}
            return fa.DictionaryLearner(n_atoms, fa.LassoCoder(alpha), **options).fit(X).components_

        def reaches(D):
            return lasso_objective(held_out, D, alpha) <= _spams_objectives[row]

        counts = range(20, 320, 20)
        n_batches = counts[bisect.bisect(counts, False, key=lambda count: reaches(train(count)))]
        D, notes = measure(lambda: train(n_batches), **labels, items=60, threads=threads)
        assert reaches(D)
    notes["objective"] = f"{lasso_objective(held_out, D, alpha):.4f}"


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS", "scikit-learn", "reference"])
@pytest.mark.parametrize(("n_features", "batch_size"), [(64, 512), (108, 512), (64, 1)])
def test_online(measure, data, n_features, batch_size, side):
    X = unit_patches(data, n_features)[0]
    start, alpha = X[-ATOMS[n_features] :], alpha_for(n_features)
    slow = side in ("scikit-learn", "reference")
    rows = X[: (50 if batch_size == 1 else batch_size) * (1 if slow else 8)]
    row = f"online, {n_features} × {len(start)}, batches of {batch_size}"
    D, _ = measure(
        lambda: online(side, rows, start, alpha, batch_size),
        table="Learning, samples per second",
        row=row,
        side=side,
        items=len(rows),
        rounds=1 if slow else None,
    )
    assert lasso_objective(rows, D, alpha) < lasso_objective(rows, start, alpha)


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS", "reference"])
@pytest.mark.parametrize("n_features", ATOMS)
def test_ksvd(measure, data, n_features, side):
    """No peer has K-SVD, so the SPAMS side is the reference's sweep around spams.omp."""
    X = unit_patches(data, n_features)[0]
    start, rows = X[-ATOMS[n_features] :], X[: 2000 if side == "reference" else 20_000]
    learner = fa.DictionaryLearner(
        coder=fa.OMPCoder(10), method="ksvd", init=start, n_epochs=1, tol=0, n_threads=1
    )
    calls = {
        "fewatoms": lambda: learner.fit(rows).components_,
        "SPAMS": lambda: fa.reference.ksvd_dictionary(
            rows, start, lambda X, D: spams_learning.omp(X, D, 10).toarray(order="F"), 1
        ),
        "reference": lambda: fa.reference.ksvd_dictionary(
            rows, start, lambda X, D: fa.reference.omp(X, D, 10), 1
        ),
    }
    row = f"K-SVD, {n_features} × {len(start)}, OMP 10"
    D, _ = measure(
        calls[side],
        table="Learning, samples per second",
        row=row,
        side=side,
        items=len(rows),
        rounds=1 if side == "reference" else None,
    )
    before, after = (
        np.square(rows - fa.omp(rows, atoms, n_nonzero=10) @ atoms).sum() for atoms in (start, D)
    )
    assert after < 0.95 * before


def nonnegative_rows(data, name):
    """The rows, and how many parts to find."""
    if name == "word counts":
        return word_counts(), N_TOPICS
    if name == "spectra":
        return np.load(data / "spectra/samson.npz")["X"].astype(np.float32), 3
    return fa.datasets.load_mnist(data / "mnist")[0].reshape(-1, 784) / np.float32(255), 32


def nmf_objective(X, parts):
    """Half the mean squared error of about 5,000 rows, with their best codes as SciPy finds them."""
    X, parts = csr_array(X[:: X.shape[0] // 5000], dtype=float), parts.astype(float)
    factor = np.linalg.cholesky(parts @ parts.T)
    within = np.linalg.solve(factor, (X @ parts.T).T).T
    errors = sum(nnls(factor.T, row)[1] ** 2 for row in within)
    return (np.square(X.data).sum() - np.square(within).sum() + errors) / (2 * X.shape[0])


@pytest.mark.parametrize("side", ["scikit-learn", "fewatoms"])
@pytest.mark.parametrize("name", ["word counts", "MNIST", "spectra"])
def test_factorization(measure, data, name, side):
    """MiniBatchNMF has its defaults, and fewatoms the fewest batches that are as good.

    Where fewatoms never reaches that objective, its whole fit is timed, and must end within its `tol` of it.
    The reference would take minutes, and is compared per sample below.
    """
    X, rank = nonnegative_rows(data, name)
    if side == "scikit-learn":
        model = MiniBatchNMF(rank, random_state=0)
    elif name not in _nmf_objectives:
        pytest.skip("needs the scikit-learn side")
    else:
        model = fa.DictionaryLearner(rank, fa.NNLSCoder(), positive_atoms=True, random_state=0, n_threads=1)

        def reaches(n_batches):
            parts = model.set_params(max_batches=n_batches).fit(X).components_
            return nmf_objective(X, parts) <= _nmf_objectives[name]

        counts = [*range(8, 128, 8), None]
        model.set_params(max_batches=counts[bisect.bisect(counts[:-1], False, key=reaches)])
    parts, notes = measure(
        lambda: model.fit(X).components_,
        table="Nonnegative factorization to the objective of MiniBatchNMF, runs per minute",
        row=f"{name}, {X.shape[0]:,} × {X.shape[1]:,}, {rank} parts",
        side=side,
        items=60,
        rounds=1,
    )
    assert parts.min() >= 0
    objective = nmf_objective(X, parts)
    notes["objective"] = f"{objective:.5g}"
    assert objective <= (1 + model.tol) * _nmf_objectives.setdefault(name, objective)


@pytest.mark.parametrize("side", ["fewatoms", "scikit-learn", "reference"])
def test_factorization_of_a_stream(measure, data, side):
    X, rank = nonnegative_rows(data, "MNIST")
    start = X[-rank:] / np.linalg.norm(X[-rank:], axis=1, keepdims=True)
    batches = np.split(X[: 256 * 40], 40)[: 1 if side == "reference" else None]

    def learn():
        if side == "reference":
            return fa.reference.online_dictionary(batches, start, fa.reference.nnls, positive_atoms=True)
        model = MiniBatchNMF(rank, random_state=0)
        if side == "fewatoms":
            model = fa.DictionaryLearner(rank, fa.NNLSCoder(), init=start, positive_atoms=True, n_threads=1)
        for batch in batches:
            model.partial_fit(batch)
        return model.components_

    row = f"nonnegative, 784 × {rank}, batches of 256"
    parts, _ = measure(
        learn, table="Learning, samples per second", row=row, side=side, items=256 * len(batches), rounds=2
    )
    assert nmf_objective(X, parts) < nmf_objective(X, start)
