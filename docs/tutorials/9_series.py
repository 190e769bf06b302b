"""
Classifying series
==================

Tell from a smartwatch which of seven shoulder exercises its wearer is doing. The recordings, of ten people,
are by Burns, Leung, Hardisty, Whyne, Henry and McLachlin, and come with the package seglearn.
"""

# %%
# The recordings
# --------------
# Each is an array of shape (time, channels). It has three channels of acceleration and three of rotation,
# which we thin to 10 readings a second. The lengths differ, and that needs no padding: pass a list.

import matplotlib.pyplot as plt
import numpy as np
from seglearn.datasets import load_watch
from sklearn.metrics import ConfusionMatrixDisplay

import fewatoms as fa

watch = load_watch()
X = [recording[::5] for recording in watch["X"]]
names = {"ABD": "abduction", "FEL": "forward elevation", "ER": "external rotation", "IR": "internal rotation"}
names |= {"PEN": "pendulum", "ROW": "upright row", "TRAP": "trapezius extension"}
y = np.array([names[watch["y_labels"][number]] for number in watch["y"]])
print(len(X), "recordings of", min(map(len, X)), "to", max(map(len, X)), "steps")

exercises, firsts = np.unique(y, return_index=True)
figure, ax = plt.subplots(figsize=(9, 5), layout="constrained")
fa.plot.curves([X[first][:150, :3] for first in firsts], np.arange(150) / 10, labels=exercises, ax=ax)
ax.set(title="the acceleration in one recording of each exercise", xlabel="seconds")
figure.legend(ax.get_legend_handles_labels()[0], "xyz", loc="outside right center", frameon=False)

# %%
# Train on some people, test on others
# ------------------------------------
# :class:`~fewatoms.DeepSparseClassifier` learns atoms from short windows, at several time scales. How much a
# recording uses each atom then decides its class.

is_new = watch["subject"] > 5
X_train, X_test = ([X[number] for number in np.flatnonzero(part)] for part in (~is_new, is_new))
model = fa.DeepSparseClassifier(random_state=0).fit(X_train, y[~is_new])

_, ax = plt.subplots(figsize=(5.6, 5.4), layout="constrained")
ConfusionMatrixDisplay.from_predictions(y[is_new], model.predict(X_test), cmap="Blues", colorbar=False, ax=ax)
ax.set_title(f"{model.score(X_test, y[is_new]):.0%} right on five new people")
plt.xticks(rotation=45, ha="right", rotation_mode="anchor")

# %%
# What the atoms respond to
# -------------------------
# Each row shows the pieces of the new people's recordings that excite one atom most. The layer is one whose
# windows take every fourth step, and so span about one repetition.

layer = [step.dilation for step in model.layers_].index(4)
figure, ax = plt.subplots(figsize=(10, 5.5), layout="constrained")
fa.plot.layer_examples(model, X_test, layer, n_atoms=4, n_examples=4, ax=ax).set_xlabel("steps")
channels = [f"{kind} {axis}" for kind in ("acceleration", "rotation") for axis in "xyz"]
figure.legend(ax.get_legend_handles_labels()[0], channels, loc="outside right center", frameon=False)
plt.show()
