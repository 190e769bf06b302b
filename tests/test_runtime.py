"""Threads, processes and Ctrl-C, for every long call."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

import fewatoms as fa

X, y = (part[:300] for part in load_digits(return_X_y=True))
IMAGES = X.reshape(-1, 8, 8)
SMALL_LAYERS = (fa.Layer(window=(4, 4), n_atoms=16, coder=fa.LassoCoder(0.1), pool=(2, 2)),)
FOREVER = 10**6


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


def endless(rows):
    """More rows than any test waits for, in no memory."""
    return np.broadcast_to(rows[0], (10**7, *rows.shape[1:]))


def answers(model):
    method = getattr(model, "predict_proba", None) or model.transform
    result = method(IMAGES if isinstance(model, fa.DeepSparseClassifier) else X)
    return result.toarray() if hasattr(result, "toarray") else result


@pytest.fixture(scope="module")
def models():
    return {
        "encoder": fa.SparseEncoder(X[:100], fa.LassoCoder(50.0)).fit(X),
        "learner": fa.DictionaryLearner(n_atoms=32, n_epochs=1, random_state=0).fit(X),
        "whitener": fa.Whitener().fit(X),
        "map": fa.WinnerTakeAllMap(grid=(6, 6), random_state=0).fit(X),
        "network": fa.BidirectionalClassifier(grids=[(8, 8)], n_epochs=1, random_state=0).fit(X, y),
        "deep": fa.DeepSparseClassifier(layers=SMALL_LAYERS, random_state=0).fit(IMAGES, y),
    }


def test_show_config_names_the_level(capsys):
    fa.show_config()
    assert (
        f"simd: {os.environ.get('FEWATOMS_SIMD') or fa.get_config()['simd_available'][-1]}\n"
        in capsys.readouterr().out
    )


def test_the_environment_forces_level_and_threads():
    forced = run_python(
        "import fewatoms; fewatoms.show_config()", FEWATOMS_SIMD="baseline", OMP_NUM_THREADS="1"
    )
    assert "simd: baseline\n" in forced.stdout
    assert "default_threads: 1\n" in forced.stdout
    assert "FEWATOMS_SIMD is 'mmx'" in run_python("import fewatoms", FEWATOMS_SIMD="mmx").stderr


def test_threadpoolctl_limits_the_default():
    with threadpool_limits(1):
        assert fa.get_config()["default_threads"] == 1


def test_the_functions_do_not_import_scikit_learn():
    calls = "fa.omp([[1]], [[1]]); fa.patches.sample([[1]], 1, 1); fa.denoise([[1]])"
    result = run_python(f"import sys, fewatoms as fa; {calls}; print('sklearn' in sys.modules)")
    assert result.stdout == "False\n"


def test_random_state_is_read_as_scikit_learn_reads_it():
    def draw(random_state):
        return fa.patches.sample(IMAGES, 2, 20, random_state=random_state)

    assert_array_equal(draw(np.int8(5)), draw(np.random.RandomState(5)))
    np.random.seed(5)  # noqa: NPY002
    assert_array_equal(draw(None), draw(5))
    for bad in (-1, 2**32, 1.5, "5"):
        with pytest.raises(ValueError, match="random_state must be"):
            draw(bad)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_parallel_work_does_not_hang():
    result = run_python(
        """
import os, signal, numpy as np, fewatoms as fa
X = np.random.default_rng(0).normal(size=(3000, 40))
codes = fa.omp(X, X[:200], 8, n_threads=2)
if os.fork() == 0:
    signal.alarm(20)
    os._exit((fa.omp(X, X[:200], 8, n_threads=2) != codes).nnz > 0)
print(os.wait()[1])
"""
    )
    assert result.stdout == "0\n"


def test_joblib_workers_give_the_same_answers(models):
    # With max_nbytes=0 they get read-only memory maps.
    calls = [joblib.delayed(models[name].transform)(X) for name in ("encoder", "learner", "map")]
    results = joblib.Parallel(n_jobs=2, max_nbytes=0)(calls)
    for (call, arguments, _), result in zip(calls, results, strict=True):
        assert abs(result - call(*arguments)).max() == 0


@pytest.mark.parametrize("name", ["encoder", "learner", "whitener", "map", "network", "deep"])
def test_python_threads_share_one_fitted_model(models, name):
    fresh = pickle.loads(pickle.dumps(models[name]))  # Nothing prepared on first use exists yet.
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(answers, [fresh] * 12))
    for result in results:
        assert_array_equal(result, answers(models[name]))


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


WIDE = noise(1500, 1500)
LONG_CALLS = {
    "omp": (None, lambda _: fa.omp(endless(WIDE), WIDE, 1)),
    "one hard lasso": (None, lambda _: fa.lasso(WIDE[:2] + WIDE[2:4].cumsum(1), WIDE[4:], 0, l2=1e-9)),
    "lasso_path": (None, lambda _: fa.lasso_path(WIDE[0], WIDE[1:])),
    "denoise": (None, lambda _: fa.denoise(np.tile(WIDE, (2, 2)), sigma=0.5)),
    "inpaint": (None, lambda _: fa.inpaint(WIDE, WIDE > 0)),
    "encoder": ("encoder", lambda m: m.transform(endless(X + 1))),
    "learner fit": ("learner", lambda m: m.set_params(n_atoms=1000, n_epochs=FOREVER, tol=0).fit(WIDE)),
    "whitener fit": ("whitener", lambda m: m.fit(endless(WIDE))),
    "map fit": ("map", lambda m: m.set_params(n_epochs=FOREVER).fit(X)),
    "network fit": ("network", lambda m: m.set_params(n_epochs=FOREVER).fit(X, y)),
    "network predict": ("network", lambda m: m.predict(endless(X))),
    "deep fit": ("deep", lambda m: m.fit(WIDE.reshape(25, 300, 300)[np.arange(200) % 25], y[:200])),
    "deep finetune": ("deep", lambda m: m.finetune(IMAGES, y, n_epochs=FOREVER)),
    "deep predict": ("deep", lambda m: m.predict(endless(IMAGES)[: 10**6])),
}


@pytest.mark.parametrize("case", LONG_CALLS)
def test_ctrl_c_stops_the_call_and_leaves_the_model_as_it_was(models, case):
    name, call = LONG_CALLS[case]
    model = pickle.loads(pickle.dumps(models.get(name)))
    pressed = []

    def press():
        pressed.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    timer = threading.Timer(0.25, press)  # It can only run because the call has released the GIL.
    timer.start()
    try:
        with threadpool_limits(2), pytest.raises(KeyboardInterrupt):
            call(model)
    finally:
        timer.cancel()
    # Processor time, of two threads, so that a busy machine does not fail the test.
    assert time.process_time() - pressed[0] < 2
    if model is not None:
        assert_array_equal(answers(model), answers(models[name]))
