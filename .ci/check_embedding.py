"""check_embedding.py BUILD: the programs built against the installed library must give Python's answers."""

import os
import subprocess
import sys

import numpy as np
from sklearn.datasets import load_digits

import fewatoms as fa
from fewatoms._core.model_file import read_state, write_state
from fewatoms._runtime.calls import run_on


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def check_predictions():
    digits = load_digits()
    images = digits.images.astype(np.uint8)
    labels = np.array([f"chiffre n° {digit}" for digit in digits.target])
    images[600:].tofile("pixels")
    for kind in (fa.BidirectionalClassifier, fa.DeepSparseClassifier):
        for dtype in (np.uint8, np.float64):
            model = kind(random_state=0).fit(images[:600].astype(dtype), labels[:600])
            fa.save(model, "model.safetensors")
            found = run("example/predict", "model.safetensors", "pixels").splitlines()
            np.testing.assert_array_equal(found, model.predict(images[600:]))
            print(f"{kind.__name__} trained on {dtype.__name__}: the same {len(found)} predictions")


def check_omp():
    random = np.random.default_rng(0)
    X, D = (random.standard_normal((rows, 64), np.float32) for rows in (2000, 256))
    write_state({"X": X, "D": D, "n_nonzero": np.int64(10)}, "omp", run_on(1))
    run("embedder/code_with_omp", "omp")
    found = read_state("omp", run_on(1))
    assert found["simd"] == fa.get_config()["simd"], found["simd"]
    np.testing.assert_array_equal(found["values"], fa.omp(X, D, n_nonzero=10).data)
    print(f"OMP: the same bits on the {found['simd']} path")


os.chdir(sys.argv[1])
assert run("manual/app") == "5 times atom 2\n"
print(run("example/tour"), end="")
check_predictions()
check_omp()
