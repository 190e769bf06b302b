"""Exits, forks, pickles and progress."""

import ctypes.util
import io
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn
from fitted_models import NAMES, ROWS, answers, fitted
from numpy.testing import assert_array_equal

import fewatoms as fa
from fewatoms._core.learning import StoppingRecord
from fewatoms._runtime.calls import run_with_progress

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)


def run_python(code, folder=Path(__file__).parent):
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=120, cwd=folder
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


SLOW_EXIT = """
import sys, threading, time, types

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)  # During the shutdown, every thread comes to ask for the GIL.

sys.modules["slow"] = types.ModuleType("slow")
sys.modules["slow"].slow = Slow()

def repeat(call):
    while True:
        call()

for call in CALLS:
    threading.Thread(target=repeat, args=[call], daemon=True).start()
time.sleep(0.4)
print("ending")
"""


@pytest.mark.parametrize(
    "calls",
    [
        """
import numpy as np, fewatoms as fa
X = np.random.default_rng(0).normal(size=(300, 300))
CALLS = [
    lambda omp=fa.omp: omp(X[:2], X, 2),
    lambda omp=fa.omp: omp(np.broadcast_to(X[0], (10**7, 300)), X, 1, n_threads=2),
    lambda denoise=fa.denoise: denoise(X, 1),
]""",
        """
import numpy as np, fewatoms._runtime.calls
from fitted_models import *
learner, network, deep = map(fitted, ["online", "contrastive", "deep_classifier"])
fewatoms._runtime.calls._Progress.report = lambda *_: time.sleep(0.6)
CALLS = [
    lambda: learner.set_params(verbose=True, n_threads=2, n_epochs=10**6, tol=0).fit(ROWS),
    lambda: network.partial_fit(ROWS, LABELS),
    lambda: network.predict(ROWS),
    lambda: deep.finetune(ROWS, LABELS, n_epochs=10**6),
]""",
    ],
    ids=["functions", "estimators"],
)
def test_the_program_ends_cleanly_while_daemon_threads_are_in_the_core(calls):
    assert run_python(calls + SLOW_EXIT) == "ending\n"


@pytest.mark.skipif(sys.platform != "linux" or not ctypes.util.find_library("gomp"), reason="needs libgomp")
@pytest.mark.parametrize("parent_used_openmp", [True, False])
def test_a_child_that_imports_fewatoms_after_the_fork_finishes(parent_used_openmp):
    output = run_python(f"""
import ctypes, os, signal
os.environ["OMP_NUM_THREADS"] = "2"
if {parent_used_openmp}:
    ctypes.CDLL("libgomp.so.1").GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
if os.fork() == 0:
    signal.alarm(60)
    import numpy as np, fewatoms as fa
    X = np.random.default_rng(0).normal(size=(3000, 40))
    print(fa.omp(X[200:], X[:200], 8, n_threads=2).nnz, fa.get_config()["default_threads"], flush=True)
    os._exit(0)
assert os.wait()[1] == 0
""")
    n_nonzero, n_threads = map(int, output.split())
    assert n_nonzero == 2800 * 8
    assert parent_used_openmp or n_threads >= min(2, fa.get_config()["default_threads"])


@pytest.mark.parametrize("name", NAMES)
def test_every_pickle_protocol_keeps_the_model(name):
    model = fitted(name)
    for protocol in PROTOCOLS:
        assert_array_equal(answers(pickle.loads(pickle.dumps(model, protocol))), answers(model))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_other_objects_of_the_core_are_pickled_or_refused(protocol):
    for name in ("online", "whitener"):
        assert pickle.loads(pickle.dumps(fitted(name)._statistics(ROWS), protocol)).count == len(ROWS)
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(StoppingRecord(), protocol)


def test_a_file_keeps_the_requests_for_metadata_and_the_kind_of_output(tmp_path):
    with sklearn.config_context(enable_metadata_routing=True):
        models = [
            fitted("online").set_params(sparse_output=False).set_transform_request(known="mask"),
            fitted("whitener").set_output(transform="pandas"),
            fa.SparseEncoder(ROWS).set_fit_request(known=True).set_transform_request(known=False),
            fitted("contrastive")
            .set_score_request(sample_weight=True)
            .set_partial_fit_request(classes="all"),
        ]
    for model in models:
        fa.save(model, tmp_path / "model")
        loaded = fa.load(tmp_path / "model")
        assert str(loaded.get_metadata_routing()) == str(model.get_metadata_routing())
        assert type(answers(loaded)) is type(answers(model))
        assert_array_equal(answers(loaded), answers(model))


def show_five_rounds():
    with run_with_progress(1, True) as run:
        for stage in ["coding", "fine-tuning"] * 5:
            for done in (3, 7, 10):
                run.report(stage, done, 10)


def test_piped_progress_is_a_line_for_each_stage(capsys):
    show_five_rounds()
    assert capsys.readouterr().err == "coding\nfine-tuning\n"


def test_on_a_terminal_each_bar_reaches_its_end_once(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    show_five_rounds()
    finished = re.findall(r"([\w, -]+): 100%[^\r]*\n", sys.stderr.getvalue())
    assert len(finished) == len(set(finished)) == 10
