"""
Learning a stream with a new class
==================================

Train a classifier on samples as they arrive, and let it meet a class that nobody announced. The handwritten
digits are Alpaydin and Kaynak's, and come with scikit-learn.
"""

# %%
# A stream that changes
# ---------------------
# The digits 0 to 8 come first, in random order. Then come the nines, all in a row: the hard case, in which a
# plain neural network learns to answer "nine" to everything.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import fewatoms as fa

X, y = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(X / 16, y, stratify=y, random_state=0)
stream = np.argsort(y == 9, kind="stable")

# %%
# Learn ten samples at a time
# ---------------------------
# :class:`~fewatoms.BidirectionalClassifier` keeps a grid of *cells*, each a typical sample of one class.
# Its ``partial_fit`` needs no list of classes. scikit-learn's network, beside it, must be told them all.

model = fa.BidirectionalClassifier([(12, 12)], random_state=0)
network = MLPClassifier(learning_rate_init=0.01, random_state=0)
seen, right = [], {"BidirectionalClassifier": [], "MLPClassifier": []}
for start in range(0, len(stream), 10):
    batch = stream[start : start + 10]
    model.partial_fit(X[batch], y[batch])
    network.partial_fit(X[batch], y[batch], classes=range(10))
    seen.append(start + len(batch))
    for record, classifier in zip(right.values(), (model, network), strict=True):
        record.append(classifier.predict(X_test) == y_test)

_, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained", sharey=True)
for ax, (name, record) in zip(axes, right.items(), strict=True):
    ax.plot(seen, np.array(record)[:, y_test < 9].mean(axis=1), label="0 to 8")
    ax.plot(seen, np.array(record)[:, y_test == 9].mean(axis=1), label="9")
    ax.axvspan((y < 9).sum(), len(y), color="0.92", label="nines arrive")
    ax.set(title=f"{name}: {record[-1].mean():.0%} right in the end", xlabel="samples seen")
axes[0].set_ylabel("accuracy on held-out digits")
axes[0].legend(loc="center")

# %%
# Look inside
# -----------
# The nines have taken over the cells that the other classes needed least.

_, (cells, classes) = plt.subplots(1, 2, figsize=(9.5, 4.3), layout="constrained")
fa.plot.cells(model, ax=cells).set_title("the cells")
fa.plot.class_map(model, ax=classes).set_title("their classes")
plt.show()

# %%
# ``fa.save(model, path)`` and ``fa.load(path)`` let the stream go on another day, as if it had never stopped.
