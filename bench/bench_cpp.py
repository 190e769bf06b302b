"""The C++ interface, beside the same call from Python, the fastest peer and the reference.

The first run builds the library and cpp/run_jobs.cpp in the folder build-bench, which takes a few minutes.
"""

import functools
import subprocess
import sysconfig
import timeit
from pathlib import Path

import numpy as np
import pytest
from bench_deep import distance, pipeline
from bench_deep import problem as deep_problem
from bench_learning import online
from coding_problems import alpha_giving, objective, signals_and_atoms, unit
from patch_sets import alpha_for, lasso_objective, unit_patches
from peers import minisom_network, spams_coding
from sklearn.base import clone
from sklearn.decomposition import PCA

import fewatoms as fa
from fewatoms._core.model_file import read_state, write_state
from fewatoms._runtime.calls import run_on

TABLE = "From C++, float32, one thread, samples per second"
BENCH = Path(__file__).parent


def sides(peer):
    return pytest.mark.parametrize("side", ["fewatoms", peer, "reference"])


@functools.cache
def program():
    build = BENCH.parent / "build-bench"
    options = [
        "-GNinja",
        "-DCMAKE_BUILD_TYPE=Release",
        f"-DCMAKE_PREFIX_PATH={sysconfig.get_path('purelib')}",
    ]
    subprocess.run(["cmake", "-S", BENCH / "cpp", "-B", build, *options], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return build / "run_jobs"


@pytest.fixture
def timed(measure, side):
    return functools.partial(measure, table=TABLE, side=side)


@pytest.fixture
def from_cpp(timed, tmp_path, request):
    """Time the C++ `job`, and `call`, which does it from Python with `model`. Their bits must agree."""

    def run(job, row, call, model, **arrays):
        rounds = request.config.getoption("--rounds") + 1  # A new process has no memory to reuse at first.
        expected = call()
        files = [tmp_path / name for name in ("input", "model", "answer")]
        write_state(arrays, files[0], run_on(1))
        fa.save(model, files[1])
        with subprocess.Popen(
            [program(), job, *files], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as child:

            def once():
                child.stdin.write(b"\n")
                child.stdin.flush()
                assert child.stdout.readline() == b"ready\n"

            child.stdout.readline()
            _, notes = timed(once, row=row, items=len(arrays["X"]), rounds=rounds)
            child.communicate()
        np.testing.assert_array_equal(read_state(files[2], run_on(1))["result"].ravel(), expected.ravel())
        notes["from Python"] = float(
            f"{len(arrays['X']) / min(timeit.repeat(call, number=1, repeat=rounds)):.3g}"
        )
        return expected

    return run


@sides("SPAMS")
@pytest.mark.parametrize("solver", ["omp", "lasso"])
def test_coding(timed, from_cpp, data, solver, side):
    X, D = signals_and_atoms(data, 64, 256)
    row, coder, options = {
        "omp": ("OMP, 64 × 256, 10 nonzeros", fa.OMPCoder, {"n_nonzero": 10}),
        "lasso": ("Lasso, 64 × 256, 15 nonzeros", fa.LassoCoder, {"alpha": alpha_giving(data, 64, 256, 15)}),
    }[solver]
    ours = functools.partial(getattr(fa, solver), D=D, n_threads=1, **options)
    if side == "fewatoms":
        from_cpp("coding", row, lambda: ours(X).data, fa.SparseEncoder(D, coder(**options)).fit(), X=X)
        return
    X = X[: 10_000 if side == "SPAMS" else 100]
    solve = getattr(spams_coding if side == "SPAMS" else fa.reference, solver)
    threads = [1] if side == "SPAMS" else []
    codes, _ = timed(lambda: solve(X, D, *threads, **options), row=row, items=len(X))
    # SPAMS's OMP uses the residual rule, which does a little better.
    assert objective(X, D, codes, **options) == pytest.approx(objective(X, D, ours(X), **options), rel=0.1)


@sides("SPAMS")
def test_learning(timed, from_cpp, data, side):
    patches, alpha = unit_patches(data, 64)[0], alpha_for(64)
    X, start = patches[: 512 if side == "reference" else 8192], patches[-256:]
    row = "Online learning, 64 × 256, batches of 512"
    if side == "fewatoms":
        learner = fa.DictionaryLearner(coder=fa.LassoCoder(alpha), init=start, batch_size=512, n_threads=1)
        D = from_cpp(
            "learning",
            row,
            lambda: clone(learner).partial_fit(X).components_,
            clone(learner).partial_fit(X),
            X=X,
            D=start,
        )
    else:
        D, _ = timed(lambda: online(side, X, start, alpha, 512), row=row, items=len(X))
    assert lasso_objective(X, D, alpha) < lasso_objective(X, start, alpha)


@sides("scikit-learn")
def test_whitening(timed, from_cpp, data, side):
    X = unit_patches(data, 108)[0]
    row = f"Whitening, fit and transform, {len(X):,} × 108"

    def with_reference():
        mean, matrix = fa.reference.whitening(X, "pca")
        return (X - mean) @ matrix

    if side == "fewatoms":
        whitener = fa.Whitener("pca", n_threads=1)
        white = from_cpp("whitening", row, lambda: whitener.fit_transform(X), whitener, X=X)
    else:
        pca = PCA(whiten=True, svd_solver="covariance_eigh")
        call = with_reference if side == "reference" else lambda: pca.fit_transform(X)
        white, _ = timed(call, row=row, items=len(X), rounds=6)
    np.testing.assert_allclose(np.cov(white[:, :8].T), np.eye(8), atol=0.01)


@functools.cache
def mnist_rows(data):
    return fa.datasets.load_mnist(data / "mnist").X_train[:20_000].reshape(-1, 784) / np.float32(255)


@sides("MiniSom")
def test_map(timed, from_cpp, data, side):
    """The first rows only seed the cells. That is quick, and a short run of a slow side leaves it out."""
    X, grid = mnist_rows(data), (20, 20)
    seeds, rest = X[:400], X[400:]
    row = "Winner-take-all learning, MNIST, 20×20"
    if side == "fewatoms":
        model = fa.WinnerTakeAllMap.paper(grid, n_epochs=1, n_threads=1, random_state=0)
        weights = from_cpp("map", row, lambda: model.fit(X).components_, model, X=X)
    elif side == "MiniSom":
        som = minisom_network.prepare(grid, seeds)
        weights, _ = timed(lambda: minisom_network.train(som, rest[:300]), row=row, items=300)
    else:
        network = fa.reference.BidirectionalNetwork([grid], 784, top_down=0, dtype=np.float32)
        network.partial_fit(seeds, None)
        timed(lambda: network.partial_fit(rest[:2000]), row=row, items=2000)
        weights = network.layers[0].bottom_up
    before, after = ((unit(X[-500:]) @ unit(cells).T).max(axis=1).mean() for cells in (seeds, weights))
    assert after > 0.9 * before
    assert not np.allclose(unit(weights), unit(seeds))


@sides("SPAMS")
def test_deep(timed, from_cpp, data, side):
    model, images, _ = deep_problem(data, "lars")
    model.set_params(n_threads=1)
    images = images[: {"fewatoms": 100, "SPAMS": 16, "reference": 1}[side]]
    row = "Deep network, forward pass, LARS preset"
    if side == "fewatoms":
        from_cpp("deep", row, lambda: model.features(images), model, X=images.reshape(len(images), -1))
        return
    layers = pipeline(model, side)
    features, _ = timed(lambda: fa.reference.deep_features(images, layers), row=row, items=len(images))
    assert distance(features, model.features(images)) < 1e-3
