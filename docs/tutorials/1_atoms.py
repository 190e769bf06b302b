"""
Atoms from a photograph
=======================

Learn a dictionary from the small squares of a photograph, and rebuild each square from three of its atoms.
The photograph is by Lav Varshney, and comes with scikit-image.
"""

# %%
# Cut out patches
# ---------------
# Signals are rows, so a patch of 12 × 12 pixels becomes a row of 144 values. Taking away each patch's mean
# leaves the atoms to describe shapes, and not brightness.

import matplotlib.pyplot as plt
from skimage import data

import fewatoms as fa

photo = data.camera() / 255
X = fa.patches.sample(photo, 12, 30_000, random_state=0)
X -= X.mean(axis=1, keepdims=True)

# %%
# Learn the dictionary
# --------------------
# The *coder* says what a sparse code is: here, a sum of at most three atoms, with positive coefficients. The
# learner looks for the 100 atoms with which such codes fit best. Nobody tells it about edges and bars, but
# those are what it finds.

coder = fa.OMPCoder(n_nonzero=3, positive=True)
learner = fa.DictionaryLearner(100, coder, n_epochs=10, random_state=0).fit(X)
D = learner.components_

_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
fa.plot.atoms(D, ax=left).set_title("the atoms")
fa.plot.learning_curve(learner, ax=right).set_title("the error while learning")

# %%
# Read a code
# -----------
# The codes are a SciPy sparse array, with a row for each patch and a column for each atom. ``codes @ D``
# turns them back into patches. Here are three of them.

codes = learner.transform(X)
approximations = codes @ D
chosen = [26587, 27958, 27156]

figure = plt.figure(figsize=(10, 3.3), layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=[1, 2], wspace=0.04)
fa.plot.atoms(D, ax=left.subplots()).set_title("a dictionary of 100 atoms")
axes = right.subplots(3, 5)
for row, number in zip(axes, chosen, strict=True):
    code = codes[[number]].toarray()[0]
    used = code.argsort()[::-1][:3]
    pictures = [X[number], *D[used], approximations[number]]
    signs = ["", *(f"{sign} {value:.1f} ×" for sign, value in zip("≈++", code[used], strict=True)), "="]
    for ax, picture, sign in zip(row, pictures, signs, strict=True):
        fa.plot.atoms([picture], ax=ax).set_ylabel(sign, rotation=0, ha="right", va="center", size=12)
for ax, title in zip(axes[0], ["a patch", "", "three of the atoms", "", "the sum"], strict=True):
    ax.set_title(title)

# %%
# Rebuild another photograph
# --------------------------
# Edges are everywhere, so the same atoms describe a cat (by Stefan van der Walt).
# :func:`fewatoms.omp` codes on any dictionary, and more atoms give more detail.

cat = data.chelsea().mean(axis=2)[40:280, 100:388] / 255
patches = fa.patches.extract(cat, 12, stride=12)
means = patches.mean(axis=1, keepdims=True)

_, axes = plt.subplots(1, 4, figsize=(11, 2.7), layout="constrained", subplot_kw={"xticks": [], "yticks": []})
for ax, count in zip(axes, (1, 3, 12), strict=False):
    rebuilt = fa.omp(patches - means, D, n_nonzero=count) @ D + means
    ax.imshow(fa.patches.rebuild(rebuilt, cat.shape, 12, stride=12), cmap="gray", vmin=0, vmax=0.8)
    ax.set_title(f"{count} of 100 atoms per patch")
axes[3].imshow(cat, cmap="gray", vmin=0, vmax=0.8)
axes[3].set_title("all 144 pixels")
plt.show()
