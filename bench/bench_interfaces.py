"""Whole processes: importing, and the command line beside a script that does the same with a peer."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from patch_sets import grey_images, mean_psnr, with_noise
from PIL import Image

import fewatoms as fa

TABLE = "Whole processes, one thread, runs per minute"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

FIRST_CODE = {
    "fewatoms": "import fewatoms as fa; y = fa.omp(X, X, 1).toarray()",
    "SPAMS": "import spams; y = spams.omp(X.T, X.T, L=1, eps=0.0).toarray()",
    "scikit-learn": "from sklearn.linear_model import orthogonal_mp; y = orthogonal_mp(X, X)",
    "reference": "from fewatoms import reference; y = reference.omp(X, X, 1)",
}
TRAIN_MLP = """
import pickle, sys, numpy as np
from sklearn.neural_network import MLPClassifier
arrays = np.load(sys.argv[1])
model = MLPClassifier((256,), max_iter=10, random_state=0).fit(arrays["X"] / np.float32(255), arrays["y"])
pickle.dump(model, open(sys.argv[2], "wb"))
"""
PREDICT_MLP = """
import pickle, sys, numpy as np
model = pickle.load(open(sys.argv[1], "rb"))
print(*model.predict(np.load(sys.argv[2]) / np.float32(255)), sep="\\n")
"""
DENOISE_WITH_SPAMS = """
import sys, numpy as np
from PIL import Image
from peers.spams_learning import denoise
clean = denoise(np.asarray(Image.open(sys.argv[1]), np.float32), 25)
Image.fromarray(clean.clip(0, 255).round().astype(np.uint8)).save(sys.argv[2])
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command,
        cwd=Path(__file__).parent,
        env=os.environ | ONE_THREAD,
        check=True,
        capture_output=True,
        text=True,
    ).stdout


@pytest.mark.parametrize("side", FIRST_CODE)
def test_import_and_first_code(measure, side):
    script = f"import numpy as np; X = np.eye(3); {FIRST_CODE[side]}; print(np.allclose(y, X))"
    printed, _ = measure(
        lambda: python("-c", script), table=TABLE, row="import, and one OMP code", side=side, items=60
    )
    assert printed == "True\n"


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("mnist")
    X, y, X_test, y_test = fa.datasets.load_mnist(data / "mnist")
    np.savez(path / "train.npz", X=X.reshape(len(X), -1), y=y)
    np.save(path / "test.npy", X_test.reshape(len(X_test), -1))
    np.save(path / "labels.npy", y_test)
    return path


@pytest.mark.parametrize("side", ["fewatoms", "scikit-learn"])
def test_train_and_predict(measure, folder, side):
    train, test, model = folder / "train.npz", folder / "test.npy", folder / side

    def both():
        if side == "fewatoms":
            python("-m", "fewatoms", "train", train, "-o", model, "--quiet")
            return python("-m", "fewatoms", "predict", model, test, "--quiet")
        python("-c", TRAIN_MLP, train, model)
        return python("-c", PREDICT_MLP, model, test)

    row = "`train` and `predict` on MNIST (peer: an MLP)"
    printed, notes = measure(both, table=TABLE, row=row, side=side, items=60, rounds=1)
    notes["% test error"] = 100 * np.mean(np.array(printed.split(), int) != np.load(folder / "labels.npy"))
    assert notes["% test error"] < 3


@pytest.mark.parametrize("side", ["fewatoms", "SPAMS"])
def test_denoise_a_file(measure, data, tmp_path, side):
    images = grey_images(data / "set12")[-1:]
    noisy, clean = tmp_path / "noisy.png", tmp_path / "clean.png"
    Image.fromarray(with_noise(images, 25)[0].clip(0, 255).round().astype(np.uint8)).save(noisy)
    arguments = {
        "fewatoms": ["-m", "fewatoms", "denoise", noisy, "-o", clean, "--sigma", 25, "--quiet"],
        "SPAMS": ["-c", DENOISE_WITH_SPAMS, noisy, clean],
    }[side]
    row = "`denoise`, a PNG file of {} × {}".format(*images[0].shape)
    _, notes = measure(lambda: python(*arguments), table=TABLE, row=row, side=side, items=60)
    notes["dB"] = mean_psnr([np.asarray(Image.open(clean))], images)
    assert notes["dB"] > 27
