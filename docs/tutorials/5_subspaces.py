"""
Clustering by subspaces
=======================

Group handwritten digits without their labels. A digit is best rebuilt from other digits of its own kind, so
the sparse code of each sample on all the others says who belongs together. The digits are Alpaydin and
Kaynak's, and come with scikit-learn.
"""

# %%
# The data is its own dictionary
# ------------------------------
# Every sample would pick itself, so ``exclude`` bars atom *i* for signal *i*. The rows have unit length, so
# ``alpha`` lies between 0 and 1: the larger it is, the fewer and the more alike are the partners.

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

import fewatoms as fa

images, labels = load_digits(return_X_y=True)
X = normalize(images - images.mean(axis=0))
codes = fa.lasso(X, X, alpha=0.5, positive=True, exclude=np.arange(len(X)))
print(f"a digit uses {codes.nnz / len(X):.0f} of the {len(X) - 1:,} others")

# %%
# Each row below shows a digit, and then the others with the largest coefficients in its code.

chosen = np.flatnonzero(np.diff(codes.indptr) >= 4)[:5]
partners = np.argsort(-codes[chosen].toarray(), axis=1)[:, :4]
_, (left, right) = plt.subplots(1, 2, figsize=(4.6, 4.4), layout="constrained", width_ratios=[8, 35])
fa.plot.atoms(images[chosen], n_columns=1, ax=left).set_title("a digit")
fa.plot.atoms(images[partners.ravel()], n_columns=4, ax=right).set_title("what it is made of")

# %%
# Cut the graph
# -------------
# The codes are the edges of a graph, and spectral clustering cuts it where they are fewest. The labels serve
# only to judge the result, by the adjusted Rand index: 0 for chance, and 1 for a perfect match.

clusters = {
    "k-means": KMeans(10, n_init=10, random_state=0).fit_predict(X),
    "neighbours": SpectralClustering(10, affinity="nearest_neighbors", random_state=0).fit_predict(X),
    "sparse codes": SpectralClustering(10, affinity="precomputed", random_state=0).fit_predict(
        codes + codes.T
    ),
}

order = np.argsort(labels, kind="stable")
_, axes = plt.subplots(1, 4, figsize=(12, 3.3), layout="constrained")
axes[0].spy(codes[order][:, order], markersize=0.15, color="black")
axes[0].set(title="the codes, sorted by digit", xlabel="atom", ylabel="signal", xticks=[], yticks=[])
for ax, (method, found) in zip(axes[1:], clusters.items(), strict=True):
    counts = np.histogram2d(labels, found, bins=10)[0]
    _, matched = linear_sum_assignment(counts, maximize=True)
    ax.imshow(counts[:, matched], cmap="Blues", vmax=180)
    ax.set(xlabel="cluster", ylabel="digit", xticks=[], yticks=range(10))
    ax.set_title(f"{method}: index {adjusted_rand_score(labels, found):.2f}")
plt.show()

# %%
# The codes beat k-means, but a plain graph of nearest neighbours does better still, since digits of one kind
# lie close together. Sparse codes are meant for groups that are subspaces and cross each other, such as
# faces under changing light.
