"""python tests/make_model_files.py FOLDER: one small saved model of every kind, and their answers.

Run it once for each new format version, into a new folder. The files of a released version must never change:
they prove that it can still be read. The fuzzer starts from version 1's.
"""

import sys
from pathlib import Path

import numpy as np
from fitted_models import LARGE_IMAGES, NAMES, answers, fitted, fitted_on_images

import fewatoms as fa

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
# Both precisions occur.
models = {name: fitted(name, (np.float32, np.float64)[i % 2]) for i, name in enumerate(NAMES)}
on_images = fitted_on_images()
for name, model in (models | on_images).items():
    fa.save(model, folder / f"{name}.safetensors")
np.savez_compressed(
    folder / "answers.npz",
    **{name: answers(model) for name, model in models.items()},
    **{name: model.decision_function(LARGE_IMAGES) for name, model in on_images.items()},
)
